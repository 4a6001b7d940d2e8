import io
import json

import numpy as np
import pytest
import simulation
from made_runs import changed, one_line, rows_of, write_lines, write_run

import fairtrial
from fairtrial.runner.agents.built_in.guards import GUARDS
from fairtrial.runner.agents.built_in.profile import PROFILE_FILE, guards_off
from fairtrial.runner.commands.plan import plan
from fairtrial.runner.commands.report import concluded
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.report.export import write_csv, write_jsonl
from fairtrial.suites.task import CaseGroup


def full(passes, fails=0, excluded=0, variant="full", tokens=100, **fields):
    return rows_of(variant, "p " * passes + "f " * fails + "x " * excluded, tokens=tokens, **fields)


def with_changed_tasks(rows, number):
    return changed(rows, lambda row: row in rows[:number], task_hash="other")


@pytest.fixture
def gate(tmp_path):
    def check(old, new, **options):
        settings = DecisionOptions(gate=write_lines(tmp_path / "old.jsonl", old), **options)
        return concluded(fairtrial.load(write_run(tmp_path / "new", new)), settings).report()

    return check


@pytest.mark.parametrize(
    ("old", "new", "options", "status", "exit_status"),
    [
        (full(13), full(13), {}, "ok", 0),
        (full(13), full(12, 1), {}, "warning", 0),
        (full(30), full(15, 15, tokens=50), {}, "FAIL", 1),
        (full(300), full(285, 15), {}, "ok", 0),
        (full(300), full(285, 15), {"gate_tol": 4.9}, "FAIL", 1),
        (full(13), full(13, tokens=125), {}, "ok", 0),
        (full(13), full(13, tokens=126), {}, "FAIL", 1),
        (full(13), full(13), {"gate_strict": True}, "FAIL", 1),
        (full(100), full(100), {"gate_strict": True}, "ok", 0),
        (full(10), full(8, excluded=2), {}, "ok", 0),
        (full(10), full(7, excluded=3), {}, "ok", 3),
        (full(50), full(41, excluded=9, scope="patch"), {}, "FAIL", 1),
        (full(5, task_hash="a"), full(5, task_hash="b"), {}, "no data", 2),
        (full(5, variant="other"), full(5), {}, "ok", 2),
        (full(4, 9), full(0, 13), {}, "FAIL", 1),
        (full(0, 13), full(0, 13), {}, "ok", 0),
        (full(4, 9), full(3, 10), {}, "warning", 0),
        (full(1, 12), full(0, 13), {}, "warning", 0),
        (full(3), full(0, 3), {}, "warning", 3),
        (full(100), full(49), {}, "ok", 3),
        (full(100), full(90), {"gate_strict": True}, "FAIL", 1),
        (full(10, task_hash="a"), with_changed_tasks(full(10, task_hash="a"), 5), {}, "ok", 0),
        (full(10, task_hash="a"), with_changed_tasks(full(10, task_hash="a"), 6), {}, "ok", 3),
    ],
)
def test_the_gate(gate, old, new, options, status, exit_status):
    report = gate(old, new, **options)
    assert (report.gate.checks[0].status, report.exit_status) == (
        status,
        exit_status,
    )
    assert "regression gate" in report.text()
    assert ("FAIL" in report.text()) == (status == "FAIL")


def test_the_gate_names_what_it_could_not_compare(gate):
    old = full(13, task_hash="a") + full(13, variant="gone")
    new = changed(full(12, 1, task_hash="a"), lambda row: row.outcome == "fail", task_hash="b")
    report = gate(old, new + full(13, variant="fresh"))
    text = one_line(report.text())
    assert report.exit_status == 0
    assert "Only in the saved run: gone" in text
    assert "The saved run lacks this variant" in text
    assert "content changed: t012" in text
    assert "Largest drop that it cannot rule out: 21.8 points" in text


@pytest.mark.parametrize("side", ["old", "new"])
def test_unscreened_cases_never_reach_the_gate_even_through_an_export(tmp_path, side):
    case = CaseGroup(category="c", set="quality-estimate", screened=False)
    for name, rows in {"old": full(30), "new": full(10, 20)}.items():
        groups = {f"t{n:03}": case for n in range(10, 30) if name == side}
        with (tmp_path / f"{name}.jsonl").open("w") as out:
            write_jsonl(fairtrial.load(write_run(tmp_path / name, rows, groups=groups)), out)
    found = concluded(
        fairtrial.load(tmp_path / "new.jsonl"), DecisionOptions(gate=tmp_path / "old.jsonl")
    ).report()
    assert (found.exit_status, found.gate.checks[0].tasks) == (0, 10)


def test_an_ablation_gives_a_profile_that_the_agent_reads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = full(150, 50, guards={"loop": 1})
    rows += full(100, 100, variant="full-loop") + full(200, variant="full-index")
    rows += full(150, 50, variant="full-ledger", tokens=70) + full(150, 50, variant="full-taint")
    rows += full(144, 56, variant="full-stuck", tokens=50)
    rows += full(200, variant="full-nudge+review") + full(200, variant="full-rewrite")
    results = fairtrial.load(write_run(tmp_path / "run", rows, settings={"model": "openai/m"}))
    concluded(
        results.only(["full", "full-loop"]),
        DecisionOptions(profile_out=PROFILE_FILE, profile_model="*"),
    ).report()
    found = concluded(
        results, DecisionOptions(profile_out=PROFILE_FILE, baseline="full-loop")
    ).report()
    assert {guard.guard: guard.verdict for guard in found.profile.guards} == {
        "loop": "KEEP",
        "index": "remove",
        "ledger": "remove",
        "taint": "keep?",
        "stuck": "keep?",
    }
    assert "never fired" in found.text()
    assert len(json.loads(PROFILE_FILE.read_text())["profiles"]) == 2
    assert guards_off("openai/m", ["index", "ledger"]) == {"index", "ledger"}
    assert guards_off("openai/other", ["index", "ledger"]) == set()


def test_the_tolerance_is_a_budget_for_all_the_removals_together(tmp_path):
    rows = rows_of("full", "p " * 500 + "f " * 500, tokens=100)
    for guard in GUARDS:
        # It loses 100 tasks and wins 78: 2.2 points, which alone are within the tolerance.
        outcomes = "f " * 100 + "p " * 478 + "f " * 422
        rows += rows_of(f"full-{guard}", outcomes, tokens=50)
    options = DecisionOptions(profile_out=tmp_path / "p.json", profile_model="m")
    profile = concluded(fairtrial.load(write_run(tmp_path / "run", rows)), options).report().profile
    assert len(profile.off) == 1
    assert sum("with the other removals" in guard.note for guard in profile.guards) == 10


@pytest.mark.parametrize(("tasks", "caught"), [(13, 0.6), (30, 0.9)])
def test_the_gate_seldom_fails_an_unchanged_agent_and_catches_a_large_drop(tasks, caught):
    rng = np.random.default_rng(0)

    def failures(drop):
        runs = (simulation.outcomes(rng, tasks, 3, [-drop]) for _ in range(150))
        return np.mean([simulation.gate_fails(rng, run) for run in runs])

    assert failures(0) <= 0.09
    assert failures(0.2) >= caught


def test_bad_decisions_are_refused_before_the_run(tmp_path):
    precious = tmp_path / "notes.json"
    precious.write_text('{"mine": true}')
    for options, message in [
        ({"gate": tmp_path / "missing"}, "missing"),
        ({"gate": tmp_path, "out": tmp_path}, "own folder"),
        ({"gate_strict": True}, "needs --gate"),
        ({"profile_out": tmp_path / "p.json"}, "--variants ablate"),
        ({"profile_out": precious, "variants": ("ablate",)}, "notes.json:1"),
    ]:
        with pytest.raises(fairtrial.InputError, match=message):
            fairtrial.run(**options)


def test_the_plan_sizes_a_run_without_a_model_or_key():
    text = one_line(plan(detect=10))
    assert "13 tasks x 2 variants x 3 trials = 78 sessions" in text
    assert "Smallest detectable effect: 54 points" in text
    assert "no number of trials will do" in text
    assert "With 3 trials it takes 125 tasks" in text


def test_a_pilot_gives_the_plan_its_cost_and_noise(tmp_path):
    rows = rows_of("baseline", "pp ff " * 6, tokens=100, cost=0.5)
    rows += rows_of("full", "ff pp " * 6, tokens=300, cost=1.5)
    text = one_line(plan(model="sim", pilot=write_run(tmp_path, rows)))
    assert "going by the pilot: 15,600 tokens; $78.00" in text
    assert "Smallest detectable effect: 91 points" in text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (full(1, excluded=99), full(1, 99)),
        (
            full(50) + full(500, variant="other"),
            full(1, excluded=49) + full(500, variant="other"),
        ),
    ],
)
def test_a_gate_that_exclusions_left_little_to_compare_does_not_pass(gate, old, new):
    assert gate(old, new).exit_status == 3


@pytest.mark.parametrize(
    "new", [full(13, tokens=None), full(13, tokens=0), full(10) + full(13, tokens=None)[10:]]
)
def test_a_cost_that_cannot_be_compared_is_said(gate, new):
    (check,) = gate(full(13), new).gate.checks
    assert (check.status, "cost was not compared" in check.note) == ("warning", True)


def test_an_export_of_an_unfinished_run_does_not_pass_the_gate(tmp_path):
    saved = write_lines(tmp_path / "old.jsonl", full(13))
    with (tmp_path / "new.jsonl").open("w") as out:
        write_jsonl(fairtrial.load(write_run(tmp_path / "new", full(13), trials=3)), out)
    assert (
        concluded(fairtrial.load(tmp_path / "new.jsonl"), DecisionOptions(gate=saved))
        .report()
        .exit_status
        == 3
    )
    with pytest.raises(fairtrial.InputError, match="being gated"):
        concluded(fairtrial.load(saved), DecisionOptions(gate=saved)).report()


def test_early_stopping_gives_no_verdict_on_a_pair_that_it_did_not_watch(tmp_path):
    stop = {"baseline": "a", "reason": "better", "boundary": 3.0, "rounds": 1, "next_round": []}
    rows = full(0, 30, variant="a") + full(30, variant="b")
    run = write_run(tmp_path / "run", rows, stopped={"b": stop | {"sessions": 30, "saved": 60}})
    verdicts = [fairtrial.load(run).report(name).comparisons[0].verdict for name in "ab"]
    assert verdicts == ["better", "inconclusive"]
    options = {"variants": ("all",), "stop_early": True, "profile_out": tmp_path / "p.json"}
    with pytest.raises(fairtrial.InputError, match="--baseline full"):
        fairtrial.run(**options)


def test_a_variant_named_after_its_source_is_still_gated(tmp_path):
    saved = write_lines(tmp_path / "old.jsonl", full(30))
    runs = write_run(tmp_path / "a", full(0, 30)), write_run(tmp_path / "b", full(1))
    gate = concluded(fairtrial.load(*runs), DecisionOptions(gate=saved)).report().gate
    assert [(each.variant, each.status) for each in gate.checks] == [
        ("a/full", "FAIL"),
        ("b/full", "ok"),
    ]
    assert not any("Only in the saved run" in note for note in gate.notes)


@pytest.mark.parametrize("chosen", [(), ("a",)])
def test_sessions_that_ended_after_an_early_stop_do_not_trouble_the_gate(tmp_path, chosen):
    first = [f"t{n:03}" for n in range(10)]
    stop = {"baseline": "a", "reason": "better", "boundary": 3.0, "rounds": 0, "next_round": first}
    rows = full(0, 14, variant="a") + full(14, variant="b")
    stopped = {"b": stop | {"sessions": 10, "saved": 60}}
    run = write_run(tmp_path / "run", rows, stopped=stopped, trials=5)
    saved = write_lines(tmp_path / "old.jsonl", rows)
    report = concluded(fairtrial.load(run).only(chosen), DecisionOptions(gate=saved)).report()
    assert (report.exit_status, report.totals.saved) == (0, report.totals.not_run)


def test_an_export_cannot_lose_a_variant_that_has_not_run(tmp_path):
    planned = {name: {"definition": {}} for name in ("full", "waiting")}
    results = fairtrial.load(write_run(tmp_path / "run", full(3), variants=planned))
    for write in (write_jsonl, write_csv):
        with pytest.raises(fairtrial.InputError, match="waiting has no session"):
            write(results, io.StringIO())


def test_no_formula_starts_inside_a_nested_cell(tmp_path):
    rows = full(0, 1, failed_tests=("t[a;=2+2]",))
    with (tmp_path / "t.csv").open("w") as out:
        write_csv(fairtrial.load(write_run(tmp_path / "run", rows)), out)
    assert ";" not in (tmp_path / "t.csv").read_text()
    assert fairtrial.load(tmp_path / "t.csv").rows[0].failed_tests == ("t[a;=2+2]",)


def table_with(folder, **fields):
    (folder / "t.json").write_text(json.dumps([row.model_dump() | fields for row in full(2)]))
    return folder / "t.json"


def test_a_negative_share_is_named(tmp_path):
    group = {"category": "c", "set": "quality-estimate", "share": -1}
    with pytest.raises(fairtrial.InputError, match="case_group"):
        fairtrial.load(table_with(tmp_path, case_group=group))


@pytest.mark.parametrize(("size", "shown"), [(2, True), (1, False)])
def test_more_tasks_than_a_benchmark_has_give_no_leaderboard_figure(tmp_path, size, shown):
    (variant,) = fairtrial.load(table_with(tmp_path, benchmark_size=size)).report().variants
    assert bool(variant.leaderboard) == shown


def test_a_pilot_with_nothing_graded_is_refused(tmp_path):
    with pytest.raises(fairtrial.InputError, match="no graded session"):
        plan(pilot=write_run(tmp_path / "run", full(0, excluded=5)))


def test_a_note_on_another_models_profile_is_kept(tmp_path):
    other = {"model": "other", "off": ["index"], "why": "it never helped"}
    (path := tmp_path / "p.json").write_text(json.dumps({"format": 1, "profiles": [other]}))
    run = write_run(tmp_path / "run", full(5) + full(5, variant="full-index"))
    concluded(fairtrial.load(run), DecisionOptions(profile_out=path, profile_model="mine")).report()
    assert other in json.loads(path.read_text())["profiles"]
