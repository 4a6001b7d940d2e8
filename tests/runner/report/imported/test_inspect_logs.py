import json

import pytest
from foreign_results import inspect_header, inspect_sample, save

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.report.imported.inspect_files import zipfile


def zipped(path, header, samples, summaries=None, compression=zipfile.ZIP_ZSTANDARD):
    members = {f"samples/{each['id']}_epoch_{each['epoch']}.json": each for each in samples}
    if header["status"] == "started":
        members["_journal/start.json"] = {"eval": header["eval"]}
    else:
        members |= {"header.json": header, "summaries.json": summaries or samples}
    with zipfile.ZipFile(path, "w", compression) as file:
        for name, content in members.items():
            file.writestr(name, json.dumps(content))
    return path


def as_json(path, header, samples):
    return save(path.with_suffix(".json"), header | {"samples": samples})


@pytest.mark.parametrize("write", [zipped, as_json])
def test_scores_errors_and_missing_samples(tmp_path, write):
    cases = [
        ({"value": "C"}, ("pass", 1)),
        ({"value": "P"}, ("fail", 0.5)),
        ({"value": True}, ("pass", 1)),
        ({"value": "0.25"}, ("fail", 0.25)),
        ({"value": "I", "limit": {"type": "token"}}, ("fail", 0)),
        ({"value": None, "error": {"message": "maximum context length"}}, ("fail", 0)),
        ({"value": "I", "error": {"message": "RateLimitExceededError()"}}, ("excluded", None)),
        ({"value": "I", "limit": "operator"}, ("excluded", None)),
        ({"value": float("nan")}, ("excluded", None)),
        ({"value": "unsure"}, ("excluded", None)),
        ({"value": None}, ("excluded", None)),
    ]
    samples = [inspect_sample(number, **given) for number, (given, _) in enumerate(cases)]
    header = inspect_header(list(range(len(cases) + 1)))
    *rows, missing = fairtrial.load(write(tmp_path / "log.eval", header, samples)).rows
    assert [(row.outcome, row.score) for row in rows] == [expected for _, expected in cases]
    assert (missing.task, missing.stage) == ("quiz/11", "missing")
    assert (rows[0].tokens, rows[0].prompt_tokens, rows[0].cost) == (110, 100, 0.5)


def test_a_log_still_being_written_has_its_epochs_as_trials(tmp_path):
    samples = [inspect_sample("a", "C"), inspect_sample("a", "I", epoch=2)]
    log = zipped(tmp_path / "log.eval", inspect_header(["a"], 3, "started"), samples)
    found = [(row.trial, row.stage or row.outcome) for row in fairtrial.load(log).rows]
    assert found == [(1, "pass"), (2, "fail"), (3, "unfinished")]


def test_old_summaries_lack_tokens_so_the_samples_are_read(tmp_path):
    summaries, samples = [{"id": 1, "epoch": 1}], [inspect_sample(1)]
    log = zipped(tmp_path / "a.eval", inspect_header([1]), samples, summaries, zipfile.ZIP_DEFLATED)
    assert fairtrial.load(log).rows[0].tokens == 110


def test_the_headline_decides_and_a_graders_tokens_are_not_the_agents(tmp_path):
    header = inspect_header([1], headline_metric={"scorer": "match", "score": "right"})
    grader = {"grader": {"total_tokens": 30, "output_tokens": 5}}
    sample = inspect_sample(1, {"style": 0.5, "right": "C"}, role_usage=grader)
    [row] = fairtrial.load(as_json(tmp_path / "log", header, [sample])).rows
    assert (row.outcome, row.metrics, row.tokens) == ("pass", {"match.style": 0.5}, 80)


def test_a_folder_pools_a_models_tasks_and_drops_a_log_that_was_retried(tmp_path):
    failed = inspect_header([1], status="error", created="2026-01-01")
    zipped(tmp_path / "z.eval", failed, [inspect_sample(1, None, error="down")])
    zipped(tmp_path / "a.eval", inspect_header([1], created="2026-01-02"), [inspect_sample(1)])
    as_json(tmp_path / "b", inspect_header([1], task="sums", task_id="s"), [inspect_sample(1)])
    save(tmp_path / "logs.json", {"a.eval": failed})
    found = [(row.variant, row.task, row.outcome) for row in fairtrial.load(tmp_path).rows]
    assert found == [("acme/big", "quiz/1", "pass"), ("acme/big", "sums/1", "pass")]


def test_one_id_for_two_questions_is_not_paired(tmp_path):
    for model in "ab":
        as_json(
            tmp_path / model, inspect_header([1], model=model), [inspect_sample(1, input=model)]
        )
    assert fairtrial.report(tmp_path).comparisons[0].tasks == 0


@pytest.mark.parametrize("write", [zipped, as_json])
def test_messages_become_a_trace(tmp_path, write):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "attachment://7"}]},
        {"role": "assistant", "tool_calls": [{"id": "c", "function": "bash", "arguments": {}}]},
        {"role": "tool", "tool_call_id": "c", "content": "", "error": {"message": "too slow"}},
    ]
    sample = inspect_sample("a/b", messages=messages, attachments={"7": "Fix it."})
    results = fairtrial.load(write(tmp_path / "log.eval", inspect_header(["a/b"]), [sample]))
    task, _, tool = results.artifacts(results.rows[0]).trace
    assert task == {"kind": "task", "text": "Fix it."}
    assert (tool["name"], tool["output"], tool["ok"]) == ("bash", "too slow", False)


def test_a_log_that_is_cut_short_is_refused(tmp_path):
    log = zipped(tmp_path / "log.eval", inspect_header([1]), [inspect_sample(1)])
    log.write_bytes(log.read_bytes()[:-40])
    with pytest.raises(InputError, match="not a whole Inspect log"):
        fairtrial.load(log)
