"""Searches a sandbox for the answers, keys and routes that an agent must not find there."""

import os
import re

from fairtrial.credentials import is_secret_name
from fairtrial.errors import TaskError
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.workspace.shell_scripts import invocation
from fairtrial.runner.workspace.survey import SET_UP_COMMIT, Survey
from fairtrial.suites.task import Problem

_SHORTEST_SECRET = 12


def verify_seal(
    sandbox: Sandbox, problem: Problem, *, check_routes: bool, survey: Survey | None = None
) -> None:
    commit = problem.task.base_commit or ""
    if commit and not re.fullmatch(r"[0-9a-f]{40}", commit):
        commit = sandbox.query("git rev-parse HEAD").text.strip()
    routes = "yes" if check_routes else ""
    command = invocation("inspect_seal", commit=commit, set_up=SET_UP_COMMIT, check_routes=routes)
    findings = sandbox.exec(command, stdin=problem.key.test_patch.encode()).text.splitlines()
    copies = survey.copies_left(sandbox) if survey else []
    findings += [f"{path} is another copy of the project" for path in copies]
    inside = sandbox.exec("env").text
    findings += [
        f"this machine's {name} is in its environment"
        for name, value in os.environ.items()
        if is_secret_name(name) and len(value) >= _SHORTEST_SECRET and value in inside
    ]
    if findings:
        raise TaskError("seal", f"the sandbox is not sealed: {'; '.join(findings)[:500]}")
