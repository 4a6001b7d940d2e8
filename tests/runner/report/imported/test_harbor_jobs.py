from pathlib import Path

import pytest
from foreign_results import AGENT, harbor_job, harbor_trial, save, write_two_jobs

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.report.sessions import describe_session

TIMEOUT, EXIT = "AgentTimeoutError", "NonZeroAgentExitCodeError"
UNUSED = {"n_input_tokens": 0, "n_output_tokens": 0}
OVERRIDDEN = {"exception_type": TIMEOUT, "policy": {"has_valid_reward": False}}


def loaded(tmp_path, trials, **options):
    return fairtrial.load(harbor_job(tmp_path / "job", trials, **options))


@pytest.mark.parametrize(
    ("trial", "expected"),
    [
        (harbor_trial("t", 1, TIMEOUT), ("pass", 1, None)),
        (harbor_trial("t", 0, TIMEOUT), ("fail", 0, None)),
        (harbor_trial("t", 0, EXIT), ("fail", 0, None)),
        (harbor_trial("t", 0, "NewError"), ("fail", 0, None)),
        (harbor_trial("t", 0.667), ("fail", 0.667, None)),
        (harbor_trial("t", {"a": 1, "b": 0}), ("fail", 0.5, None)),
        (harbor_trial("t", {"reward": 1, "style": 0}), ("pass", 1, None)),
        (harbor_trial("t", {"reward": None, "style": 1}), ("excluded", None, "session")),
        (harbor_trial("t", float("nan")), ("excluded", None, "session")),
        (harbor_trial("t", None, TIMEOUT), ("excluded", None, "patch")),
        (harbor_trial("t", None, "VerifierTimeoutError"), ("excluded", None, "patch")),
        (harbor_trial("t", None, "RuntimeError"), ("excluded", None, "session")),
        (harbor_trial("t", 0, "ApiRateLimitError"), ("excluded", None, "session")),
        (harbor_trial("t", 0, EXIT, message="API Error: 529"), ("excluded", None, "session")),
        (harbor_trial("t", 0, EXIT, agent_result=UNUSED), ("excluded", None, "session")),
        (harbor_trial("t", 1, exception_info=OVERRIDDEN), ("excluded", None, "session")),
    ],
)
def test_whose_fault_a_trial_was(tmp_path, trial, expected):
    [row] = loaded(tmp_path, [trial]).rows
    assert (row.outcome, row.score, row.scope) == expected


def test_steps_add_up_and_their_errors_count(tmp_path):
    step = {"step_name": "one", "agent_result": harbor_trial("t")["agent_result"]}
    broken = step | {"exception_info": {"exception_type": "ApiOverloadedError"}}
    [row] = loaded(
        tmp_path, [harbor_trial("t", agent_result=None, step_results=[step, broken])]
    ).rows
    assert (row.tokens, row.prompt_tokens, row.cached_tokens, row.cost) == (220, 200, 80, 1)
    assert row.stage == "model"


def test_attempts_are_numbered_by_their_start(tmp_path):
    late = harbor_trial("t", 0, started_at="2026-05-01T10:30:00Z")
    rows = loaded(tmp_path, [late, harbor_trial("t", 1)]).rows
    assert [(row.task, row.trial, row.outcome) for row in rows] == [
        ("t", 1, "pass"),
        ("t", 2, "fail"),
    ]


def test_agents_that_differ_only_in_options_stay_apart_and_show_no_secret(tmp_path):
    options = [{"effort": "low"}, {"effort": "high"}, {"effort": "high", "api_key": "hunter2"}]
    trials = [harbor_trial("t", agent=AGENT | {"kwargs": kwargs}) for kwargs in options]
    low, high, keyed = loaded(tmp_path, trials).variants
    assert (low, high) == ("terminus-2+acme/big+effort=low", "terminus-2+acme/big+effort=high")
    assert "hunter2" not in keyed


def test_jobs_on_other_tasks_are_pooled_only_if_their_agents_are_alike(tmp_path):
    first, second = (harbor_job(tmp_path / task, [harbor_trial(task)]) for task in "ab")
    third = harbor_job(tmp_path / "c", [harbor_trial("c", agent=AGENT | {"skills": ["s"]})])
    assert len(fairtrial.load(first, second).variants) == 1
    assert len(fairtrial.load(first, third).variants) == 2


def test_namesakes_in_two_datasets_stay_apart(tmp_path):
    rows = loaded(tmp_path, [harbor_trial("t", source=name) for name in "xy"]).rows
    assert [row.task for row in rows] == ["x/org/t", "y/org/t"]


def test_an_unfinished_job_names_what_it_lacks(tmp_path):
    a, b, c = map(harbor_trial, "abc")
    other = harbor_trial("a", agent=AGENT | {"name": "codex"})
    results = loaded(tmp_path, [a], running=[b], waiting=[c, a, other], finished=False)
    lacking = [(row.task, row.trial) for row in results.rows if row.stage == "unfinished"]
    assert lacking == [("b", 1), ("c", 1), ("a", 2), ("a", 1)]
    assert results.variants == ("terminus-2+acme/big", "codex+acme/big")
    assert results.finished(results.variants[0]) == 1 / 4
    assert "has not finished" in " ".join(results.report().caveats)


def test_without_a_lock_missing_trials_are_still_counted(tmp_path):
    job = harbor_job(tmp_path, [harbor_trial("a")], waiting=[harbor_trial("b")])
    (job / "lock.json").unlink()
    assert fairtrial.load(job).report().totals.not_run == 1


def test_a_result_that_is_cut_short_is_in_the_ledger(tmp_path):
    job = harbor_job(tmp_path, [harbor_trial("a"), harbor_trial("b")])
    (job / "trial__1/result.json").write_text('{"task_name": ')
    assert "trial__1/result.json: Invalid JSON" in fairtrial.load(job).rows[1].reason


def test_a_wrong_value_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match=r"trial__0/result.json: verifier_result.rewards.reward"):
        loaded(tmp_path, [harbor_trial("a", "good")])


def test_deleting_failures_does_not_buy_a_firm_verdict(tmp_path):
    trials = [harbor_trial(f"t{number}", int(number >= 8)) for number in range(30)]
    harbor_job(tmp_path / "a", trials[:8] + [harbor_trial(f"t{n}") for n in range(8, 30)])
    passes = [harbor_trial(f"t{number}") for number in range(8)]
    harbor_job(tmp_path / "b", passes, waiting=trials[8:])
    report = fairtrial.load(tmp_path).report()
    assert report.totals.excluded == 22
    assert report.comparisons[0].verdict != "better"


def test_two_jobs_get_a_verdict_a_gate_and_a_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_two_jobs()
    [comparison] = fairtrial.report("jobs/before", "jobs/after").comparisons
    assert (comparison.variant, comparison.verdict) == ("after/terminus-2+acme/big", "better")
    assert fairtrial.report("jobs/before", gate="jobs/after").exit_status == 1
    assert fairtrial.report("jobs/after/result.json", gate="jobs/before").exit_status == 0
    assert "pilot" in str(fairtrial.plan(model="sim", pilot="jobs"))


def test_the_gate_pairs_lone_variants_and_states_unlike_limits(tmp_path):
    tasks = [f"t{number}" for number in range(8)]
    old = harbor_job(tmp_path / "old", list(map(harbor_trial, tasks)), timeout_multiplier=2)
    small = AGENT | {"model_name": "small"}
    new = harbor_job(tmp_path / "new", [harbor_trial(task, 0, agent=small) for task in tasks])
    report = fairtrial.report(new, gate=old)
    assert report.exit_status == 1
    assert "differ in timeout_multiplier" in report.gate.notes[0]


def test_content_is_compared_within_one_tool_only(tmp_path):
    job = harbor_job(tmp_path / "a", [harbor_trial("t")])
    edited = harbor_job(tmp_path / "b", [harbor_trial("t", task_checksum="other")])
    ours = {"task": "t", "variant": "v", "trial": 1, "outcome": "pass", "task_hash": "0123"}
    assert fairtrial.report(job, edited).comparisons[0].tasks == 0
    assert fairtrial.report(job, save(tmp_path / "ours.json", ours)).comparisons[0].tasks == 1


def test_a_trace_is_followed_into_its_next_file_and_never_out_of_the_trial(tmp_path):
    job = harbor_job(tmp_path / "job", [harbor_trial("t")])
    logs = job / "trial__0/agent"
    call = {"tool_call_id": "c", "function_name": "bash", "arguments": '{"command": "ls"}'}
    seen = {"results": [{"source_call_id": "c", "content": [{"type": "text", "text": "a.py"}]}]}
    step = {"source": "agent", "message": "Look.", "tool_calls": [call], "observation": seen}
    save(logs / "trajectory.json", {"steps": [step], "continued_trajectory_ref": "next.json"})
    secret = save(tmp_path / "secret.json", {"steps": [{"source": "user", "message": "private"}]})
    later = [step | {"is_copied_context": True}, {"source": "agent", "message": "Done."}]
    save(logs / "next.json", {"steps": later, "continued_trajectory_ref": str(secret)})
    (job / "trial__0/exception.txt").symlink_to(secret)
    results = fairtrial.load(job)
    shown = describe_session(results.rows[0], results.artifacts(results.rows[0]))
    assert '[tool] bash {"command": "ls"}\n    a.py\n[model]\n    Done.' in shown
    assert "private" not in shown
    fairtrial.report(job, html=tmp_path / "page.html")
    assert "Done." in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_an_export_reads_back_the_same(tmp_path, format):
    trials = [harbor_trial("a", {"reward": 0.5, "style": 1}), harbor_trial("b", 0, TIMEOUT)]
    job = harbor_job(tmp_path / "job", trials, waiting=[harbor_trial("c")])
    with Path(tmp_path, f"rows.{format}").open("w") as file:
        fairtrial.export(job, to=file, format=format)
    assert fairtrial.load(file.name).rows == fairtrial.load(job).rows
