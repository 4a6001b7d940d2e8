"""Takes a machine through a task's steps, and adds their results up."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean

from pydantic import BaseModel

from fairtrial.errors import TaskError
from fairtrial.runner.config.permissions import Permissions
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.verifiers.harbor.machine import Machine
from fairtrial.runner.verifiers.harbor.place import filled_in
from fairtrial.runner.verifiers.harbor.separate import run_collect_hooks
from fairtrial.runner.verifiers.harbor.testing import overall
from fairtrial.suites.formats.harbor.settings import McpServerTable
from fairtrial.suites.formats.harbor.task import RUN_SOLUTION, HarborTask, Step, network_of
from fairtrial.suites.task import Task, TaskLimits
from fairtrial.text import last_line


class StepResult(BaseModel):
    rewards: dict[str, float] = {}
    # What Harbor would have recorded, or None where it would have had no reward.
    harbors: dict[str, float] | None = None
    seal: str = ""
    reason: str | None = None
    flags: dict[str, str] = {}
    misses: list[str] = []
    # The grader could not fetch what it needs, so there is no verdict on the work.
    starved: bool = False
    timed_out: bool = False
    log: str = ""


Grade = Callable[[Machine, Step], StepResult]


def take_steps(
    machine: Machine, task: HarborTask, grade: Grade, results: list[StepResult], *, solved: bool
) -> Iterator[tuple[Step, Sandbox]]:
    """Yields when it is the agent's turn. With `solved`, the reference solution is in /solution."""
    for step in task.steps:
        try:
            _set_up(machine, step, is_first=not results)
        except TaskError as error:
            if not results:
                raise
            results.append(StepResult(reason=error.reason, log=error.log.decode(errors="replace")))
            return
        env = {}
        if solved and step.solution:
            machine.exec("rm -rf /solution")
            machine.files.upload(step.solution.archive(), "/solution", "chmod +x solve.sh")
            env = {"DEBIAN_FRONTEND": "noninteractive"}
            env |= filled_in(step.agent.env, machine.fleet.allowed)
        yield step, machine.as_user(step.agent.user, env)
        run_collect_hooks(machine, step)
        results.append(result := grade(machine, step))
        if any(result.rewards.get(key, -1e300) < least for key, least in step.min_reward.items()):
            return


def rehearse(machine: Machine, task: HarborTask, grade: Grade, *, solved: bool) -> list[StepResult]:
    """A session of the reference solution, or of doing nothing."""
    results: list[StepResult] = []
    for step, sandbox in take_steps(machine, task, grade, results, solved=solved):
        if solved:
            with machine.online(sandbox, step.agent.network) as online:
                online.exec(
                    RUN_SOLUTION, timeout=step.agent.timeout or machine.fleet.limits.timeout
                )
    return results


def totals(task: HarborTask, results: Sequence[StepResult]) -> dict[str, float]:
    """A step that was never reached counts as 0, so that stopping early cannot raise the mean."""
    rewards = [each.rewards for each in results] + [{}] * (len(task.steps) - len(results))
    counted = rewards[-1:] if task.only_final_step_counts else rewards
    keys = {key: None for each in counted for key in each}
    means = {key: fmean(each.get(key, 0) for each in counted) for key in keys}
    return means | {"reward": fmean(map(overall, counted))}


def harbors_reward(task: HarborTask, results: Sequence[StepResult]) -> float | None:
    counted = results[-1:] if task.only_final_step_counts else results
    rewards = [overall(each.harbors) for each in counted if each.harbors is not None]
    return fmean(rewards) if rewards else None


def as_asked(task: Task, machine: Machine, step: Step) -> Task:
    """What the task offers is also described in the statement, for agents that lack support."""
    table, sections = machine.place.site.table, [step.instruction]
    if table.skills_dir:
        heads = f"grep -H -m1 ^description: {shlex.quote(table.skills_dir)}/*/SKILL.md || :"
        if skills := re.sub(r"(?m)^(.*?):description:\s*", r"- \1: ", machine.query(heads).text):
            sections.append(f"Skills are available. Read a skill's file to use it.\n{skills}")
    if table.mcp_servers:
        sections.append("MCP servers are available.\n")
        for each in table.mcp_servers:
            where = each.url or shlex.join([each.command or "", *each.args])
            sections[-1] += f"- {each.name} ({each.transport}): {where}\n"
    given = {
        "statement": "\n\n".join(sections),
        "network": step.agent.network,
        "limits": TaskLimits(timeout=step.agent.timeout),
        "skills_dir": table.skills_dir,
        "mcp_servers": {
            each.name: mcp_entry(each, machine.fleet.allowed) for each in table.mcp_servers
        },
        "sets_user": True,
    }
    return task.model_copy(update=given)


def mcp_entry(server: McpServerTable, allowed: Permissions) -> dict[str, object]:
    if server.transport == "stdio":
        return {"type": "stdio", "command": server.command, "args": list(server.args)}
    variable = allowed.variable
    headers = {
        name: re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", lambda found: variable(found[1], found[2]), text)
        for name, text in server.headers.items()
    }
    kind = "sse" if server.transport == "sse" else "http"
    return {"type": kind, "url": server.url, "headers": headers}


def _set_up(machine: Machine, step: Step, *, is_first: bool) -> None:
    if not is_first:
        machine.exec("rm -rf /tests; find /logs/verifier -mindepth 1 -delete")
    if step.workdir:
        machine.files.upload(step.workdir.archive(), machine.workdir)
    has_script = bool(step.workdir and "setup.sh" in step.workdir)
    if not (has_script or step.healthcheck):
        return
    baseline = network_of(machine.place.site.table)
    with machine.online(machine.as_user(step.agent.user), baseline) as sandbox:
        script = shlex.quote(f"{machine.workdir}/setup.sh")
        if has_script and (done := sandbox.exec(f"bash {script}")).status:
            reason = f"the setup.sh of the step {step.name} failed: {last_line(done.text)}"
            raise TaskError("setup", reason, done.output)
        if step.healthcheck:
            machine.await_health(step.healthcheck, sandbox)
