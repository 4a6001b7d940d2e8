import json

import pytest
from foreign_results import save

import fairtrial
from fairtrial.errors import InputError

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "cache_read_tokens": 40}


def output(task, **more):
    return {
        "instance_id": task,
        "test_result": {"git_patch": "diff"},
        "metadata": {"llm": {"model": "acme/big"}},
        "metrics": {"accumulated_cost": 0.5, "accumulated_token_usage": USAGE},
    } | more


def write(path, *outputs):
    path.write_text("".join(json.dumps(each) + "\n" for each in outputs))
    return path


def test_an_index_file_is_named_for_its_model(tmp_path):
    entries = {
        "a": {"resolved": True, "cost": 2},
        "b": {"resolved": False},
        "c": {"resolved": None},
    }
    results = fairtrial.load(save(tmp_path / "big/instance_results/swe-bench.json", entries))
    assert results.variants == ("big",)
    found = [(row.outcome, row.cost) for row in results.rows]
    assert found == [("pass", 2), ("fail", None), ("excluded", None)]


def test_an_evaluation_takes_its_report_and_its_errors_from_beside_it(tmp_path):
    write(tmp_path / "output.jsonl", output("a"), output("b"), output("ungraded"))
    errors = {"a": "it was retried", "down": "Connection refused", "loop": "Conversation got stuck"}
    write(tmp_path / "output_errors.jsonl", *(output(t, error=e) for t, e in errors.items()))
    report = {"resolved_ids": ["a"], "unresolved_ids": ["b"], "incomplete_ids": ["loop", "lost"]}
    save(tmp_path / "output.report.json", report)
    rows = {row.task: row for row in fairtrial.load(tmp_path).rows}
    assert {task: row.outcome for task, row in rows.items()} == {
        "a": "pass",
        **dict.fromkeys(["b", "loop"], "fail"),
        **dict.fromkeys(["down", "ungraded", "lost"], "excluded"),
    }
    assert (rows["a"].variant, rows["a"].tokens, rows["a"].cost) == ("acme/big", 110, 0.5)


def test_ungraded_sessions_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"not graded; .* output.report.json"):
        fairtrial.load(write(tmp_path / "output.jsonl", output("a")))


@pytest.mark.parametrize(
    "history",
    [
        [
            {"id": 3, "source": "agent", "action": "run", "args": {"command": "ls"}},
            {"source": "agent", "observation": "run", "cause": 3, "content": "a.py"},
        ],
        [
            {"kind": "ActionEvent", "tool_call_id": "c", "action": {"command": "ls"}},
            {
                "kind": "ObservationEvent",
                "tool_call_id": "c",
                "observation": {"content": [{"type": "text", "text": "a.py"}]},
            },
        ],
    ],
)
def test_both_forms_of_history_become_a_trace(tmp_path, history):
    graded = output("a", history=history, report={"resolved": True})
    results = fairtrial.load(write(tmp_path / "output.jsonl", graded))
    artifacts = results.artifacts(results.rows[0])
    assert artifacts.patch == b"diff"
    assert artifacts.trace[1]["arguments"] == {"command": "ls"}
    assert artifacts.trace[1]["output"] == "a.py"
