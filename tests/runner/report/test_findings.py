"""What a report says beyond its verdicts, and the verdicts that it holds back."""

import json

import pytest
from made_runs import changed, one_line, rows_of, write_lines, write_run
from pytest import approx

import fairtrial
from fairtrial.runner.report.export import write_csv
from fairtrial.suites.task import CaseGroup


@pytest.fixture
def table(tmp_path):
    return lambda rows: fairtrial.load(write_lines(tmp_path / "t.jsonl", rows))


def test_rows_that_only_one_side_has_are_exclusions(table):
    report = table(rows_of("base", "pf " * 8) + rows_of("new", "p " * 8)).report()
    (comparison,) = report.comparisons
    assert (comparison.verdict, comparison.provisional, comparison.excluded) == (
        "inconclusive",
        None,
        8,
    )
    assert "on one side only" in report.caveats[0]


def test_sessions_that_a_run_never_planned_are_not_exclusions(tmp_path):
    runs = {"old": rows_of("base", "pfff " * 40), "new": rows_of("new", "p " * 12)}
    results = fairtrial.load(*(write_run(tmp_path / name, rows) for name, rows in runs.items()))
    (comparison,) = results.report().comparisons
    assert (comparison.verdict, comparison.excluded) == ("better", 0)


def test_an_official_reports_incomplete_instances_are_exclusions(tmp_path):
    lists = {"resolved_ids": ["a"], "unresolved_ids": [], "incomplete_ids": ["b"]}
    (tmp_path / "r.json").write_text(json.dumps(lists))
    assert [entry.task for entry in fairtrial.load(tmp_path / "r.json").report().excluded] == ["b"]


def test_a_provisional_verdict_comes_with_the_command_that_settles_it(tmp_path):
    rows = rows_of("a", "f " * 12 + "x " * 10) + rows_of("b", "p " * 12 + "x " * 10)
    rows = changed(rows, lambda row: row.outcome == "excluded", scope="patch")
    report = fairtrial.load(write_run(tmp_path / "my run", rows)).report()
    (comparison,) = json.loads(report.json())["comparisons"]
    assert (comparison["verdict"], comparison["provisional"]) == ("inconclusive", "better")
    assert "b is better, unless 14 of the 20 excluded sessions" in one_line(report.text())
    assert report.retry_commands == [f"fairtrial run --out '{tmp_path}/my run' --retry-excluded"]


def test_weights_apply_to_the_difference_as_to_the_rate(tmp_path):
    def case(number):
        category, share = ("main", 0.9) if number < 20 else ("rare", 0.1)
        return CaseGroup(category=category, set="quality-estimate", share=share, screened=True)

    rows = rows_of("old", "p " * 40 + "f " * 40) + rows_of("new", "p " * 10 + "f " * 10 + "p " * 60)
    groups = {f"t{number:03}": case(number) for number in range(80)}
    report = fairtrial.load(write_run(tmp_path, rows, groups=groups)).report()
    old, new = (variant.pass_rate.value for variant in report.variants)
    assert report.comparisons[0].delta.value == approx(new - old)
    assert report.comparisons[0].verdict == "worse"


@pytest.mark.parametrize(("wins", "verdict"), [(8, "inconclusive"), (20, "better")])
def test_an_unfinished_run_needs_a_stricter_boundary(tmp_path, wins, verdict):
    rows = rows_of("a", "f " * 20) + rows_of("b", "p " * wins + "f " * (20 - wins))
    (comparison,) = fairtrial.load(write_run(tmp_path, rows, trials=2)).report().comparisons
    assert comparison.p < 0.01
    assert comparison.verdict == verdict


def test_an_extended_run_needs_a_smaller_p_even_through_an_export(tmp_path):
    rows = rows_of("a", "f " * 20) + rows_of("b", "p " * 7 + "f " * 13)
    designs = {name: {"earlier_looks": [{"tasks": 10, "trials": 1}]} for name in "ab"}
    with (tmp_path / "e.csv").open("w") as out:
        write_csv(fairtrial.load(write_run(tmp_path / "run", rows, designs=designs)), out)
    report = fairtrial.load(tmp_path / "e.csv").report()
    assert (report.comparisons[0].verdict, report.comparisons[0].looks) == ("inconclusive", 2)
    assert "Extended after results had been seen, at 10 tasks x 1 trial" in report.caveats[0]
    assert "extended 1 time" in report.latex()


def test_no_worse_than_the_margin_is_a_finding(table):
    results = table(rows_of("a", "p f " * 50) + rows_of("b", "p f " * 50))
    assert "b is no worse than a within 5 points" in results.report().text()
    assert not results.report(margin=1).comparisons[0].no_worse


def test_why_names_the_tasks_and_the_largest_differences_in_failures(table):
    old = rows_of("old", "pp ff pf pp pp", stop="finished")
    new = rows_of("new", "ff pp pp ff pp", stop="steps")
    new = changed(
        new, lambda row: row.task == "t003", reason="the patch is empty: no", failed_tests=("t",)
    )
    why = table(old + new).report().comparisons[0].why
    assert (why.broken, why.fixed, why.flaky) == (["t000", "t003"], ["t001"], ["t002"])
    assert [(kind.kind, kind.share, kind.baseline_share) for kind in why.failures] == [
        ("ended: steps", 0.4, 0),
        ("ended: finished", 0, 0.3),
        ("empty patch", 0.2, 0),
        ("test failed: t", 0.2, 0),
    ]


def test_ranks_are_corrected_over_all_pairs(table):
    passes = {"low": 10, "top": 60, "close": 57, "middle": 35}
    rows = [row for v, n in passes.items() for row in rows_of(v, "p " * n + "f " * (70 - n))]
    ranking = table(rows).report(rank=True).ranking
    assert [(r.variant, r.best, r.worst, r.tie_group) for r in ranking] == [
        ("top", 1, 2, 1),
        ("close", 1, 2, 1),
        ("middle", 3, 3, 2),
        ("low", 4, 4, 3),
    ]


def test_by_repository_from_names_and_by_tag_from_a_column(tmp_path):
    lines = [
        f'{variant},{repo}__{repo}-{n},1,{int(repo == "easy" or variant == "b")},"{repo}, all"\n'
        for variant in "ab"
        for repo in ("easy", "hard")
        for n in range(10)
    ]
    (tmp_path / "t.csv").write_text("variant,task,trial,passed,tags\n" + "".join(lines))
    results = fairtrial.load(tmp_path / "t.csv")
    report = results.report(by="repository")
    difference = report.breakdown[-1]
    assert [(g.group, g.value.value) for g in difference.groups] == [
        ("easy/easy", 0),
        ("hard/hard", 1),
    ]
    assert difference.p < 0.01
    assert difference.across_groups.low < 0 < report.comparisons[0].delta.low
    assert "this mix of 2 repositories" in one_line(report.text())
    tags = results.report(by="tag").breakdown[0].groups
    assert [(g.group, g.tasks) for g in tags] == [("all", 20), ("easy", 10), ("hard", 10)]
    with pytest.raises(fairtrial.InputError, match="no task a category"):
        results.report(by="category")


def test_latex_keeps_names_as_text_and_records_exclusions(tmp_path, cli):
    write_lines(tmp_path / "t.jsonl", rows_of("a_b", "p x") + rows_of(r"[\input{x}%", "p f"))
    latex = cli("report", "t.jsonl", "--latex", "--rank").stdout
    assert r"a\_b & " in latex
    assert r"{[}\textbackslash{}input\{x\}\% & " in latex
    assert "We excluded 1 session" in latex
    assert latex.count(r"\begin{tabular}") == latex.count(r"\end{tabular}") == 3
