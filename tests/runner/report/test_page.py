import json
import re

import pytest
from browser import chromium, visit  # noqa: F401
from made_runs import changed, rows_of, write_lines, write_run

import fairtrial
from fairtrial.runner.report import page as pages
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.store.rows import Artifacts

# ruff: noqa: F811

MARKUP = "</script></title><!--<script><img src=//x.invalid/ id=planted onerror=alert(1)>\"'"
PATCH = b"--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old line\n+new line\n"
TRACE = (
    {"kind": "task", "text": "Mend it."},
    {"kind": "tool", "name": "shell", "arguments": {"command": "ls"}, "output": "a.py", "ok": True},
    {"kind": "guard", "name": "loop", "text": "You did that already."},
)


@pytest.fixture
def run(tmp_path):
    rows = rows_of("baseline", "pp ff pf", tokens=900) + rows_of("full", "pp pp px", tokens=700)
    rows = changed(rows, lambda row: row.outcome == "fail", failed_tests=("test_sum",))
    left = {row.key: Artifacts(PATCH, TRACE, f"log of {row.variant}".encode()) for row in rows}
    return write_run(tmp_path / "run", rows, left, settings={"max_steps": 17})


def written(run, interim=False):
    pages.write_run_page(run, interim)
    return run / "report.html"


def tasks_shown(page):
    return page.locator("#grid tbody th").all_inner_texts()


def test_filter_sort_and_read_two_sessions_side_by_side(run, visit):
    page = visit(written(run))
    assert "Inconclusive whether full differs from baseline" in page.inner_text("h1")
    assert page.locator("figure svg").count() == 2
    page.check("#disagree")
    assert tasks_shown(page) == ["t001", "t002"]
    page.uncheck("#disagree")
    page.click("#grid thead button:text('baseline')")
    assert tasks_shown(page) == ["t001", "t002", "t000"]
    page.fill("#find", "T001")
    assert tasks_shown(page) == ["t001"]

    page.click("#grid button.fail")
    left, right = (pane.locator(".trial[open]") for pane in page.locator(".pane").all())
    assert left.locator(".added").inner_text() == "+new line"
    assert left.locator(".step.guard").inner_text() == "guard loop"
    assert all(text in left.inner_text() for text in ("test_sum", "$ ls", "log of baseline"))
    assert "log of full" in right.inner_text()


def test_the_keyboard_is_enough_and_the_dark_is_dark(run, visit):
    page = visit(written(run), color_scheme="dark")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 27)"
    page.locator("#grid thead button").last.focus()
    for key in ("Tab", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#task") == "t002"
    assert "Trial 2: excluded" in page.locator(".pane").first.inner_text()
    page.keyboard.press("Escape")
    assert page.locator(":focus").inner_text() == "1/1!"


def test_planted_markup_stays_text(tmp_path, visit):
    hostile = {name: {MARKUP: 1} for name in ("guards", "metrics")} | {"flags": {MARKUP: MARKUP}}
    hostile |= {"reason": MARKUP, "stop": MARKUP, "stage": MARKUP, "failed_tests": (MARKUP,)}
    rows = rows_of(MARKUP, "px", tokens=5, **hostile) + rows_of("<b>", "pf", tokens=6, **hostile)
    rows = changed(rows, bool, task=MARKUP)
    event = dict.fromkeys(("kind", "name", "text"), MARKUP + "\ud800\0")
    left = {
        row.key: Artifacts(MARKUP.encode() + b"\xff", (event,), MARKUP.encode()) for row in rows
    }
    leak = TaskRecord(task=MARKUP, leaks=(MARKUP,))
    page = visit(written(write_run(tmp_path, rows, left, [leak], settings={MARKUP: MARKUP})))
    page.locator("#grid tbody button").first.click()
    assert page.inner_text("#task") == MARKUP
    assert page.locator("img, #planted").count() == 0
    assert page.locator("script").count() == 3
    assert "<img" not in fairtrial.load(tmp_path).report()._repr_html_()


def test_an_interim_page_has_no_verdict_and_keeps_its_place(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(pages, "REFRESH_SECONDS", 2)
    run = write_run(tmp_path, rows_of("a", "f " * 12) + rows_of("b", "p " * 12))
    page = visit(written(run, interim=True))
    assert "Interim" in page.inner_text("h1")
    assert "better" not in page.inner_text("main")
    page.fill("#find", "t011")
    written(run)
    page.locator("h1:has-text('b is better than a')").wait_for()
    page.wait_for_load_state()
    assert tasks_shown(page) == ["t011"]
    assert page.locator("meta[http-equiv=refresh]").count() == 0


def test_a_table_has_a_page_too(tmp_path, visit):
    results = fairtrial.load(write_lines(tmp_path / "t.jsonl", rows_of("a", "p f", tokens=77)))
    (tmp_path / "t.html").write_text(pages.render_page(results, results.report()))
    page = visit(tmp_path / "t.html")
    page.click("#grid button.fail")
    assert "77" in page.inner_text("dialog dl")


def test_the_page_is_rewritten_only_when_the_run_has_changed(run):
    first = written(run).stat().st_ino
    assert written(run).stat().st_ino == first
    with (run / "rows.jsonl").open("a") as rows:
        rows.write(rows_of("full", "f")[0].model_dump_json() + "\n")
    assert "8 passed" not in written(run).read_text()


def test_a_full_page_keeps_the_telling_traces_and_says_what_it_left(run, monkeypatch):
    monkeypatch.setattr(pages, "EXPLORER_BYTES", 1000)
    html = written(run).read_text()
    data = re.findall(r'application/json" id="\w+">(.*?)</script>', html)
    (tasks, _, sessions, *_), details = map(json.loads, data)
    assert sum(map(len, data)) < 1010
    assert {tasks[sessions[int(position)][0]] for position in details} == {"t001", "t002"}
    assert f"details of {12 - len(details)} sessions were left in the run" in html


def test_a_line_of_why_opens_on_its_sessions_and_the_grid_has_first_lines(tmp_path, visit):
    rows = rows_of("old", "pp pp", stop="finished") + rows_of("new", "pp ff", stop="steps")
    labels = {"first_line": "Mend <b>add</b>."}
    tasks = {name: {"hash": "h", "grader": "g", "labels": labels} for name in ("t000", "t001")}
    page = visit(written(write_run(tmp_path, rows, tasks=tasks)))
    assert page.locator("#grid small").all_inner_texts() == ["Mend <b>add</b>."] * 2
    page.click(".links summary:has-text('ended: steps')")
    page.click(".links button:text('t001/new/2')")
    left, right = (pane.locator(".trial[open] > summary") for pane in page.locator(".pane").all())
    assert (left.inner_text(), right.inner_text()) == ("Trial 2: fail", "Trial 1: pass")
