import io
import json
from xml.etree import ElementTree

from made_runs import changed, rows_of, write_run
from markdown_it import MarkdownIt
from rich.console import Console

import fairtrial
from fairtrial.runner.cli.live import LiveView
from fairtrial.runner.driver.progress import Progress
from fairtrial.runner.report.sessions import list_sessions
from fairtrial.runner.store.rows import Artifacts

HOSTILE = "\x1b[2J[red]x[/red] | <img src=x> ![a](http://x.invalid) `c` **b** _e_ @team\n# h"


def test_hostile_text_stays_text_in_markdown_and_the_terminal(tmp_path):
    rows = rows_of(HOSTILE, "p x", reason=HOSTILE, metrics={HOSTILE: 1}) + rows_of("a_b", "f f")
    report = fairtrial.load(write_run(tmp_path, rows)).report()
    assert "\x1b" not in report.text() + report.markdown() + report.json()
    assert "[red]x[/red]" in report.text()
    assert "@team" not in report.markdown()
    tokens = MarkdownIt("js-default", {"html": True}).parse(report.markdown())
    inline = [child for token in tokens[3:] for child in token.children or ()]
    assert {child.type for child in inline} == {"text"}
    assert any("| <img src=x> ![a](http://x.invalid) `c`" in child.content for child in inline)
    assert "h1" not in {token.tag for token in tokens}


def test_sessions_are_listed_and_filtered(tmp_path):
    results = fairtrial.load(write_run(tmp_path, rows_of("a", "pf fx") + rows_of("b", "ff pp")))
    listed = list_sessions(results.only(["a"]), ["t001"], "fail")
    assert listed.split() == ["t001/a/1", "fail"]


def test_show_prints_a_sessions_trace_patch_and_log(tmp_path, cli):
    rows = rows_of("model:openai/m", "f", failed_tests=("test_sum",))
    left = Artifacts(b"+new\n", ({"kind": "model", "text": HOSTILE, "calls": []},), b"boom \xe2")
    write_run(tmp_path / "run", rows, {rows[0].key: left})
    shown = cli("show", "run", "t000/model:openai/m/1").stdout
    assert all(text in shown for text in ("test_sum", "\\x1b[2J[red]", "+new", "boom"))


def test_report_writes_its_files_and_exits_as_the_gate_says(tmp_path, cli):
    old = rows_of("a", "p " * 12, tokens=5) + rows_of("<b>\uffff", "p " * 12, tokens=9)
    write_run(tmp_path / "old", old)
    write_run(tmp_path / "new", changed(old, lambda r: r.key < ("t010",), outcome="fail"))
    (tmp_path / "old.jsonl").write_text(cli("export", "old").stdout)
    done = cli("report", "new", "--gate", "old.jsonl", "--json", "--html=r.html", "--plots=plots")
    assert (done.returncode, json.loads(done.stdout)["gate"]["checks"][0]["status"]) == (1, "FAIL")
    assert "Regression gate" in (tmp_path / "r.html").read_text()
    for name in ("forest", "cost"):
        assert "<b>" in "".join(
            ElementTree.parse(tmp_path / f"plots/{name}.svg").getroot().itertext()
        )
        assert (tmp_path / f"plots/{name}.png").read_bytes().startswith(b"\x89PNG")


def test_without_a_terminal_progress_is_a_plain_line_now_and_then():
    out, now = io.StringIO(), [0]
    with LiveView(Console(file=out, force_terminal=False), lambda: now[0]) as view:
        for now[0] in range(21):
            view.update(Progress(100, passed=50 + now[0], resumed=50, running=2, cost=1.5))
        view.say(HOSTILE)
    progress, remark, _ = out.getvalue().splitlines()
    assert progress == (
        "65/100 sessions: 65 passed, 0 failed, 0 excluded, 2 running; $1.50, about 0:00:35 left"
    )
    assert remark.startswith("\\x1b[2J[red]x[/red]")


def test_a_terminal_gets_a_live_picture():
    out = io.StringIO()
    console = Console(file=out, force_terminal=True, force_interactive=True, _environ={})
    with LiveView(console) as view:
        view.update(Progress(10, passed=3, excluded=1, preparing=2, tokens=1234))
    assert "4/10 sessions" in out.getvalue()
    assert "preparing 2 images, 1,234 tokens" in out.getvalue()
    assert out.getvalue().count("\x1b[?25h") == 1
