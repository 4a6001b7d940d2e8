import json
from pathlib import Path

import pytest
from projects import write_lines

from fairtrial.errors import InputError
from fairtrial.runner.commands.traces import grade_traces
from fairtrial.runner.plugins.loading import BUILT_IN

SAMPLE = Path(__file__).parents[2] / "support" / "sample_plugin.py"


def tool(name, ok=True, **arguments):
    return {"kind": "tool", "name": name, "arguments": arguments, "output": "", "ok": ok}


def end(stop):
    return {"kind": "end", "stop": stop, "text": ""}


EDIT, LOOK = tool("edit", path="a"), tool("shell", command="cat test_a.py")
TEST = tool("shell", command="cd src && python3 -m pytest -q | tail")


@pytest.mark.parametrize(
    ("grader", "trace", "score"),
    [
        ("finished", [end("finished")], 1),
        ("finished", [end("steps")], 0),
        ("no-rejections", [tool("shell", ok=False), tool("finish")], 1),
        ("no-rejections", [tool("finish", ok=False), tool("finish")], 0),
        ("tool-errors", [EDIT, LOOK, LOOK, tool("read", ok=False), tool("finish")], 0.75),
        ("tool-errors", [tool("finish")], None),
        ("no-loops", [LOOK, TEST, LOOK, TEST, LOOK], 0),
        ("no-loops", [TEST, TEST, EDIT, TEST], 1),
        ("no-loops", [{"kind": "guard", "name": "loop"}], 0),
        ("verified-edits", [EDIT, TEST, LOOK], 1),
        ("verified-edits", [TEST, EDIT, LOOK], 0),
        ("verified-edits", [TEST], None),
    ],
)
def test_graders(grader, trace, score):
    assert BUILT_IN.graders[grader](trace) == score


@pytest.fixture
def recorded(tmp_path):
    traces = {f"late{n}": [LOOK, end("steps")] for n in range(7)}
    traces |= {"good": [LOOK, end("finished")], "empty": [end("finished")]}
    traces |= {"talk": [{"kind": "model", "text": "", "calls": []}, end("finished")]}
    for name, events in traces.items():
        (tmp_path / name).mkdir()
        lines = map(json.dumps, [{"kind": "task", "text": f"Do\n{name}\x1b[2J"}, *events])
        (tmp_path / name / "trace.jsonl").write_text("\n".join(lines))
    return tmp_path


def test_the_command_prints_the_mean_and_the_five_lowest_sessions(cli, recorded):
    lines = cli(
        "traces", recorded, recorded / "good", "--grader", "finished,no-loops"
    ).stdout.splitlines()
    assert lines[0] == "finished: mean 0.22 over 9 sessions"
    assert lines[2].strip() == r"Do late0\x1b[2J"
    assert lines[11:] == ["no-loops: mean 1.00 over 9 sessions"]


def test_a_grader_that_raises_is_skipped_for_that_session(recorded):
    scores = grade_traces([recorded], ["picky"], plugin=SAMPLE)["picky"]
    assert len(scores.sessions) == 8 and list(scores.skipped) == [str(recorded / "talk")]


def test_wrong_names_and_paths_are_refused(recorded):
    with pytest.raises(InputError, match="did you mean 'no-loops'"):
        grade_traces([recorded], ["no_loops"])
    with pytest.raises(InputError, match="no such file"):
        grade_traces([recorded / "absent"])


def test_a_trace_written_by_other_means_scores_as_it_reads(tmp_path):
    events = [{"Kind": "Tool ", "Name": "read", "OK": "false"}, LOOK, {"kind": "my-own"}]
    file = write_lines(tmp_path / "t.jsonl", events)
    assert grade_traces([file], ["tool-errors"])["tool-errors"].mean == 0.5
    with pytest.raises(InputError, match=r"t\.jsonl:2: kind: .*did you mean 'tool'"):
        grade_traces([write_lines(file, [LOOK, LOOK | {"kind": "tools"}])])
