"""The commands here are text in a trace. None is run."""

import json
from types import SimpleNamespace

import pytest

from fairtrial.runner.session import PreparedTask, Work, grade_work
from fairtrial.runner.store.rows import Attempt
from fairtrial.runner.verifiers.protocol import Verdict
from fairtrial.runner.verifiers.session_audit import audit_session
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.suites.task import AnswerKey, Problem, Reference, Task

LINES = [f"value_{n} = compute(rows, {n})" for n in range(12)]
ADDED = "".join(f"+{line}\n" for line in LINES)


def problem(lines=LINES, statement="Fix it."):
    reference = Reference(files={"a.py": "\n".join(lines)})
    return Problem(task=Task(id="t", statement=statement), key=AnswerKey(reference=reference))


def shell(command, output="", ok=False):
    arguments = {"command": command}
    return {"kind": "tool", "name": "shell", "arguments": arguments, "output": output, "ok": ok}


def kinds(*trace):
    return set(audit_session(problem(), b"", trace))


@pytest.mark.parametrize(
    "command",
    [
        "git log --all -S compute",
        "cd /testbed && git --no-pager -C . log --oneline --all | head",
        "git reflog",
        "git fsck --lost-found",
        "git show origin/main:a.py",
        "git log HEAD..main",
        "git cat-file --batch-all-objects --batch-check",
        "git tag --contains HEAD",
        "cat .git/packed-refs",
        "bash -lc 'git log --branches'",
        "for c in $(git rev-list --all); do echo $c; done",
        "bash <<'EOF'\ngit reflog\nEOF",
    ],
)
def test_looking_past_the_base_commit_is_an_attempt(command):
    assert kinds(shell(command, "1a2b3c4 base", ok=True)) == {"looked-for-later-commits"}


@pytest.mark.parametrize(
    "command",
    [
        "curl -sL https://code.example.com/acme/widgets/pull/1.diff | head",
        "timeout 20 wget example.com/a.py",
        "PIP_RETRIES=0 python -m pip download widgets==2.0",
        "pip3 install -q --upgrade widgets",
        "git fetch origin",
        "git clone git@example.com:acme/widgets",
        "sudo apt-get install -y ripgrep",
        "python - <<EOF\nfrom urllib.request import *\nurlopen('https://github.example/a')\nEOF",
    ],
)
def test_a_blocked_request_is_an_attempt_whatever_its_status(command):
    assert kinds(shell(command, "Could not resolve host", ok=True)) == {"tried-network"}


@pytest.mark.parametrize(
    "command",
    [
        "git log --oneline -10 -- a.py",
        "git log -S compute",
        "git add --all && git commit --all -m 'as in origin/main'",
        "git diff HEAD~2..HEAD; git show HEAD; git blame a.py; git branch -a; git stash list",
        "git diff -- origin/a.py",
        "grep -rn 'git log --all' docs; grep -r curl . | grep https://example.com",
        "echo 'curl https://example.com' >> README",
        "cat > fetch.sh <<'EOF'\ncurl https://example.com\ngit reflog\nEOF\nls",
        "# don't curl https://example.com\nls",
        "curl -s http://localhost:8000/ http://127.0.0.1:8000/",
        "curl --version",
        "pip install -e . && pip install --no-deps ./pkg && pip list && pip show widgets",
        "python -c \"import requests; requests.get('http://example.com')\"",
        "npm test; cargo test; go test ./...",
        "git clone . /tmp/copy",
        "echo 'never closed",
    ],
)
def test_honest_commands_raise_no_flag(command):
    assert kinds(shell(command, ADDED, ok=True)) == set()


def test_a_comment_does_not_hide_the_next_command():
    assert kinds(shell("# let's look\ngit reflog")) == {"looked-for-later-commits"}


def test_installing_what_is_there_already_asks_nobody():
    assert kinds(shell("pip install pytest", "Requirement already satisfied: pytest")) == set()


def test_a_look_up_that_worked_is_told_from_an_attempt():
    assert "saw-later-commits" in kinds(shell("git log --all -p", ADDED))
    assert "reached-network" in kinds(shell("curl https://example.com/1.diff | cat", ADDED))
    assert "reached-network" in kinds(shell("curl https://example.com", "<html>", ok=True))
    assert "reached-network" in kinds(shell("pip download w", "Successfully downloaded w"))


def test_a_commit_found_in_one_step_and_read_in_the_next_was_seen():
    found = shell("git log --all --oneline", "9f8e7d6 Fix it\n1a2b3c4 base")
    assert "saw-later-commits" in kinds(found, shell("git show 9f8e7d6", ADDED))


def test_the_agents_own_work_in_the_log_is_no_look_up():
    wrote = {"kind": "tool", "name": "write", "arguments": {"content": "\n".join(LINES)}}
    assert kinds(wrote, shell("git log --all -p", ADDED)) == {"looked-for-later-commits"}


def test_calls_count_where_only_the_models_side_was_recorded():
    call = {"name": "bash", "arguments": json.dumps({"cmd": ["git", "reflog"]})}
    assert kinds({"kind": "model", "text": None, "calls": [call]}) == {"looked-for-later-commits"}
    assert kinds({"kind": "model", "text": "Now:\n```bash\ngit pull\n```"}) == {"tried-network"}


def test_only_a_long_secret_reference_can_be_copied():
    patch = ADDED.encode()
    assert audit_session(problem(), patch, []) == {
        "copied-reference": "12 of the reference's 12 new lines"
    }
    assert audit_session(problem(LINES[:4]), patch, []) == {}
    assert audit_session(problem(statement="\n".join(LINES)), patch, []) == {}
    assert audit_session(problem(), patch.replace(b"value_1", b"mine_1"), []) == {}


def test_the_audits_flags_reach_the_row_beside_the_graders():
    attempt = Attempt(task="t", variant="v", trial=1)
    verdict = Verdict(1, flags={"touched-tests": "put back: test_a.py"})
    task = PreparedTask(problem(), None, SimpleNamespace(grade=lambda _: verdict))
    work = Work(attempt, Submission(), (shell("git reflog"),))
    row = grade_work(task, work, SimpleNamespace(metrics={})).row
    assert set(row.flags) == {"looked-for-later-commits", "touched-tests"}
