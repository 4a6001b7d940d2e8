import json

import numpy as np
import pytest
from made_runs import changed, one_line, rows_of, write_lines, write_run
from pytest import approx

import fairtrial
from fairtrial.runner.report.figures import figures
from fairtrial.runner.report.page import write_run_page
from fairtrial.runner.store.manifest import Spend, TaskRecord
from fairtrial.suites.task import CaseGroup

BASELINE = "fff pff ppf ppf ppp" + " ppp" * 8
FULL = "ppp ppp ppp ppp ppf" + " ppp" * 8


@pytest.fixture
def report_on(tmp_path):
    def report(rows, **run):
        return fairtrial.load(write_run(tmp_path / "run", rows, **run)).report()

    return report


def test_the_json_has_the_documented_shape_and_known_values(report_on):
    found = json.loads(report_on(rows_of("baseline", BASELINE) + rows_of("full", FULL)).json())
    full, (comparison,) = found["variants"][1], found["comparisons"]
    assert (full["name"], full["tasks"], full["sessions"]) == ("full", 13, 39)
    assert full["pass_rate"]["value"] == approx(38 / 39)
    assert full["pass_k"]["value"] == approx(12 / 13)
    assert comparison["delta"] == approx({"value": 2 / 13, "low": -0.135, "high": 0.401}, abs=1e-3)
    expected = {"wins": 4, "losses": 1, "ties": 8, "p_holm": 0.25, "verdict": "inconclusive"}
    assert {key: comparison[key] for key in expected} == expected
    assert found["detectable_effect"] == approx(0.54, abs=0.005)


def test_the_task_is_the_unit_however_many_trials_it_had(report_on):
    assert report_on(rows_of("a", "pppp f")).variants[0].pass_rate.value == 0.5


def test_the_chance_of_passing_three_trials_out_of_three(report_on):
    (variant,) = report_on(rows_of("a", "ppppp ppppf pppff ppfff")).variants
    assert variant.pass_k.value == approx((1 + 0.4 + 0.1 + 0) / 4)
    assert variant.pass_at_k.value == approx((1 + 1 + 1 + 0.9) / 4)


def test_tasks_short_of_trials_cannot_lift_the_chance_of_passing_all(report_on):
    few, many = report_on(
        rows_of("a", "ppp " * 4 + "ffx") + rows_of("b", "ppp" + " ffx" * 4)
    ).variants
    assert few.pass_k.value == approx(0.8)
    assert many.pass_k is None


def test_what_a_patch_that_got_itself_excluded_spent_is_counted(report_on):
    rows = rows_of("a", "p p x", tokens=100)
    report = report_on(changed(rows, lambda row: row.outcome == "excluded", scope="patch"))
    assert report.variants[0].tokens_per_solved.value == 150


@pytest.mark.parametrize(("tasks", "front"), [(3, [True, True]), (60, [False, True])])
def test_only_a_lead_beyond_chance_takes_a_variant_off_the_front(report_on, tasks, front):
    rows = rows_of("a", "pf " * tasks, tokens=100) + rows_of("b", "pp " * tasks, tokens=90)
    report = report_on(rows)
    assert [variant.pareto for variant in report.variants] == front
    assert ("pareto" in report.text()) == (not front[0])


def test_metrics_follow_the_method(tmp_path):
    rows = [
        row.model_copy(update={"metrics": {"m": n}}) for n, row in enumerate(rows_of("a", "p p p"))
    ]
    results = fairtrial.load(write_lines(tmp_path / "t.jsonl", rows))
    assert results.report().variants[0].metrics["m"].low < 0
    assert results.report(method="bootstrap").variants[0].metrics["m"].low == 0


def test_the_bootstrap_is_scipys(tmp_path):
    from scipy import stats

    table = write_lines(tmp_path / "t.jsonl", rows_of("a", BASELINE) + rows_of("b", FULL))
    report = fairtrial.load(table).report(method="bootstrap", seed=7)
    a, b = (np.array([word.count("p") / 3 for word in own.split()]) for own in (BASELINE, FULL))
    for found, values in ((report.variants[0].pass_rate, a), (report.comparisons[0].delta, b - a)):
        expected = stats.bootstrap((values,), np.mean, method="percentile", rng=7)
        assert (found.low, found.high) == approx(expected.confidence_interval)
    assert report.comparisons[0].p == approx(stats.binomtest(4, 5).pvalue)


def test_costs_guards_and_metrics(report_on):
    usual = {"prompt_tokens": 80, "steps": 4, "seconds": 2.0}
    report = report_on(
        rows_of("a", "pf pp", tokens=100, cost=0.3, metrics={"lines": 10}, **usual)
        + rows_of("b", "pp pp", tokens=100, cost=0.1, cached_tokens=20, **usual)
        + rows_of("c", "ff ff", tokens=100, metrics={"lines": 4}, guards={"loop": 2}, **usual)
    )
    a, b, c = report.variants
    assert (a.tokens_per_solved.value, a.dollars_per_solved.value) == approx((400 / 3, 0.4))
    assert report.comparisons[0].tokens_change.value == approx(-0.25)
    assert [(v.pareto, v.cached_share) for v in (a, b)] == [(True, None), (True, 0.25)]
    assert (c.tokens_per_solved, c.guards, c.steps, c.seconds) == (None, {"loop": 2}, 4, 2)
    assert report.comparisons[1].metrics["lines"].value == -6
    assert (a.tokens_per_session.value, a.dollars_per_session.value) == approx((100, 0.3))


def test_unknown_tokens_are_not_zero(report_on):
    rows = changed(rows_of("a", "pp pp", tokens=100), lambda row: row.trial == 2, tokens=None)
    report = report_on(rows)
    assert report.variants[0].tokens_per_solved.value == 100
    assert "leave out 2 sessions with no token count" in report.text()


def test_the_ledger_adds_up_and_shows_a_bad_task_once(report_on, tmp_path):
    rows = rows_of("a", "xx pf px") + rows_of("b", "xx pp f")
    rows = changed(rows, lambda r: r.task == "t000", scope="task", stage="install", reason="no gcc")
    rows = changed(rows, lambda r: r.task == "t000", log="tasks/t000/build.log")
    report = report_on(rows, lost=[Spend(task="t001", variant="a", trial=1, tokens=70, cost=0.5)])
    assert [(e.task, e.variant, e.trial, e.stage) for e in report.excluded] == [
        ("t000", None, None, "install"),
        ("t002", "a", 2, None),
    ]
    assert [variant.tasks for variant in report.variants] == [2, 2]
    text = one_line(report.text())
    assert "12 planned = 4 passed + 2 failed + 5 excluded + 1 not yet run" in text
    assert f"no gcc (log: {tmp_path}/run/tasks/t000/build.log)" in text
    assert "Uneven exclusions" in text
    assert "interrupted attempts: 70 tokens, $0.50" in text


@pytest.mark.parametrize(("scope", "verdict"), [("task", "better"), ("patch", "inconclusive")])
def test_only_a_bad_task_is_simply_left_out(report_on, scope, verdict):
    rows = rows_of("a", "f " * 10 + "x " * 10) + rows_of("b", "p " * 10 + "x " * 10)
    report = report_on(changed(rows, lambda row: row.outcome == "excluded", scope=scope))
    assert report.comparisons[0].verdict == verdict
    assert ("better, unless" in one_line(report.text())) == (scope == "patch")


def test_flags_and_leaks_give_a_rate_without_their_tasks(report_on):
    rows = rows_of("a", "f f f p") + rows_of("b", "p p f p")
    rows = changed(rows, lambda row: row.key == ("t000", "b", 1), flags={"network": "curl"})
    report = report_on(rows, records=[TaskRecord(task="t001", leaks=("the statement has it",))])
    b = report.variants[1]
    assert (b.flags, b.pass_rate.value, b.pass_rate_unflagged.value) == ({"network": 1}, 0.75, 0.5)
    assert "leak t001: the statement has it" in report.text()
    assert any("may leak" in caveat for caveat in report.caveats)


def test_the_leaderboards_figure_is_out_of_all_instances(report_on):
    report = report_on(rows_of("a", "p p f x"), benchmark_size=10)
    assert (report.variants[0].pass_rate.value, report.variants[0].leaderboard.rate) == (2 / 3, 0.2)
    assert "2 of 10" in report.text()


def test_a_simulated_model_is_labelled_in_every_form(report_on):
    report = report_on(rows_of("a", "p", simulated=True) + rows_of("gold", "p"))
    for form in (report.text(), report.markdown(), report.json(), report._repr_html_()):
        assert "SIMULATED MODEL" in form


def test_only_screened_quality_cases_make_the_pass_rate(report_on):
    def case(category, share, kind="quality-estimate", screened=True):
        return CaseGroup(category=category, set=kind, share=share, screened=screened)

    cases = [case("common", 0.9), case("rare", 0.1), case("rare", 0.1)]
    cases += [case("rare", 0.1, "error-finding"), case("common", 0.9, screened=False)]
    report = report_on(
        rows_of("a", "p f f f f"), groups={f"t00{n}": c for n, c in enumerate(cases)}
    )
    assert (report.variants[0].tasks, report.variants[0].pass_rate.value) == (3, approx(0.9))
    assert [(c.set, c.failed) for c in report.apart] == [("error-finding", 1), ("unscreened", 1)]
    assert "weighted by share of traffic" in report.text()


def test_an_unknown_baseline_falls_back_and_says_so(tmp_path):
    results = fairtrial.load(write_run(tmp_path, rows_of("a", "p") + rows_of("full", "f")))
    assert results.report(baseline="full").comparisons[0].variant == "a"
    assert "did you mean 'full'?), so the baseline is a" in results.report("ful").caveats[0]
    with pytest.raises(fairtrial.InputError, match="no variant 'ful'"):
        results.report(variants=["ful"])


def test_any_small_run_reports_in_80_columns_whatever_its_rows_order(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(40):
        rows = []
        for name in ("a", "a-rather-long-name-" * 3, "c")[: rng.integers(1, 4)]:
            words = ["".join(rng.choice(list("pfx"), rng.integers(1, 3))) for _ in range(3)]
            guards = {f"guard-{number}": 1 for number in range(rng.integers(14))}
            extras = {"tokens": [None, 0, 10**7][rng.integers(3)], "metrics": {"m": rng.random()}}
            rows += rows_of(name, " ".join(words[: rng.integers(1, 4)]), guards=guards, **extras)
        results = fairtrial.load(write_run(tmp_path, rows))
        report = results.report()
        assert "nan" not in "".join(figures(report).values())
        assert max(map(len, report.text().splitlines())) <= 80
        assert "NaN" not in report.json() and "Infinity" not in report.json()
        write_lines(tmp_path / "rows.jsonl", rows[::-1])
        assert fairtrial.load(tmp_path).report().json() == report.json()


def test_a_run_with_no_rows_yet(report_on, tmp_path):
    plan = {
        "tasks": {"t": {"hash": "h", "grader": "g1"}},
        "variants": {n: {"definition": {}} for n in "ab"},
    }
    assert "2 planned = 0 passed" in report_on([], baseline="a", **plan).text()
    write_run_page(tmp_path / "run", interim=True)
    assert "No session has finished yet" in (tmp_path / "run" / "report.html").read_text()
