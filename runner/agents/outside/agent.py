"""Runs an outside agent's command in the sandbox, once for the task and once for each follow-up."""

import re
import secrets
import shlex
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from fairtrial.errors import InfrastructureError
from fairtrial.runner.agents.ablation.applied import AppliedChanges
from fairtrial.runner.agents.ablation.changes import FileChanges
from fairtrial.runner.agents.ablation.files import shell_path
from fairtrial.runner.agents.ablation.mcp import McpServer
from fairtrial.runner.agents.built_in.guards.chaos import RateLimits
from fairtrial.runner.agents.outside.definition import AgentDefinition
from fairtrial.runner.agents.outside.routing import Routing
from fairtrial.runner.agents.protocol import Agent, Briefing, Ending
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.clock import LONGEST_WAITING
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.suites.task import Task
from fairtrial.text import last_line

MAX_AGENT_OUTPUT = 256 * 2**10
MAX_CLOSING_MESSAGE = 16 * 2**10
MAX_KEPT_FILE = 8 * 2**20

_SCRIPTS = Path(__file__).parent / "in_sandbox"
_LAUNCH = (_SCRIPTS / "launch.sh").read_text()
_OWN_HOME = 'export HOME="$FAIRTRIAL_SCRATCH/home"\n'
_TAKES_ARGUMENTS = re.compile(r"\$\{?@")
# How Claude Code, Codex, Aider, LiteLLM and others say that they do not know a model.
_UNKNOWN_MODEL = re.compile(
    r"(doesn't|does not) recogni[sz]e the model|model metadata for .* not found"
    r"|unknown (model|context window)|model isn't mapped",
    re.IGNORECASE,
)


class OutsideAgent(Agent):
    def __init__(
        self,
        briefing: Briefing,
        setup: AgentDefinition,
        changes: FileChanges,
        routing: Routing | None,
        rate_limits: bool,
    ) -> None:
        super().__init__(briefing)
        self._setup, self._changes, self._routing = setup, changes, routing
        self._rate_limits = rate_limits
        self._prelude = _OWN_HOME if setup.non_root else ""

    def run(self, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
        self._accept_offers(task, sandbox)
        changes = AppliedChanges(self._changes, task, sandbox, self._prelude)
        with changes.in_place():
            if self._setup.non_root:
                self._check_user(sandbox)
            with ExitStack() as stack:
                env, proxy = dict(self._setup.env), None
                if self._routing:
                    from fairtrial.runner.agents.outside.proxy import Proxy

                    chaos = RateLimits(self.briefing, budget) if self._rate_limits else None
                    proxy = Proxy(self._routing, budget, self.trace, changes.watch, chaos)
                    env |= stack.enter_context(proxy).serve(sandbox, self._python)
                ending = self._turn(task, 1, sandbox, budget, env)
                for turn, followup in enumerate(task.followups, 2):
                    if ending.stop != "finished" or (proxy and proxy.stopped):
                        break
                    self.trace.record("task", text=followup)
                    ending = self._turn(task, turn, sandbox, budget, env)
            self._keep_files(sandbox)
            if proxy:
                ending = replace(
                    ending,
                    stop=proxy.stop_reason or ending.stop,
                    fault=proxy.fault,
                    worked_alone=not budget.usages and self._worked_alone(sandbox),
                    warnings=self._warnings(),
                )
        # Without a proxy, what the agent's model was shown cannot be known.
        tools = [event["name"] for event in self.trace.events if event["kind"] == "tool"]
        return replace(ending, effects=changes.effects(tools, prompts_seen=bool(proxy)))

    def _accept_offers(self, task: Task, sandbox: Sandbox) -> None:
        """The task's user, skills and MCP servers. The variant's own replace those of one name."""
        setup, changes = self._setup, self._changes
        if task.sets_user and setup.non_root:
            # With this variable, Claude Code agrees to skip its prompts as root.
            env = {"IS_SANDBOX": "1"} | setup.env
            self._setup, self._prelude = (
                setup.model_copy(update={"non_root": False, "env": env}),
                "",
            )
        if task.skills_dir and changes.locations.skills:
            folder = shell_path(changes.locations.skills)
            sandbox.exec(f"mkdir -p {folder} && cp -R {shlex.quote(task.skills_dir)}/. {folder}")
        if task.mcp_servers and changes.locations.mcp:
            offered = [McpServer(name, entry) for name, entry in task.mcp_servers.items()]
            self._changes = replace(changes, offered_servers=offered)

    @property
    def _python(self) -> str:
        runtime = self.briefing.runtime
        return f"{runtime.path}/bin/python" if runtime else "python3"

    @property
    def _as_user(self) -> str:
        return shlex.join([self._python, "-I", "-c", (_SCRIPTS / "as_user.py").read_text()])

    def _check_user(self, sandbox: Sandbox) -> None:
        """Tried before the agent starts, when a failure cannot yet be its doing."""
        if (done := sandbox.exec(f"{_OWN_HOME}{self._as_user} true")).status:
            last = last_line(done.text)
            raise InfrastructureError(f"this sandbox cannot run a user other than root: {last}")

    def _turn(
        self, task: Task, turn: int, sandbox: Sandbox, budget: Budget, env: Mapping[str, str]
    ) -> Ending:
        runtime = self.briefing.runtime
        *earlier, request = [task.statement, *task.followups][:turn]
        if earlier and not self._setup.remembers:
            request = "\n\n".join(["Asked earlier:", *earlier, "Asked now:", request])
        env = {
            **env,
            "FAIRTRIAL_TURN": str(turn),
            "FAIRTRIAL_VERIFY": task.verify or "",
            "FAIRTRIAL_RUNTIME": runtime.path if runtime else "",
        }
        separator = secrets.token_hex(16)
        done = sandbox.exec(
            self._launch_script(separator),
            # With a proxy, that keeps the time, since it knows how long the agent was held up.
            timeout=budget.seconds_left + (LONGEST_WAITING if self._routing else 0),
            stdin=request.encode(errors="replace"),
            env=env,
            max_output=MAX_AGENT_OUTPUT,
        )
        printed, _, rest = done.text.partition(separator)
        closing = rest.partition(separator)[0]
        self.trace.record("output", text=printed, status=done.status)
        if done.timed_out and self._routing:
            raise InfrastructureError("its sandbox expired while the session was waiting")
        stop = "time" if done.timed_out else f"exit {done.status}" if done.status else "finished"
        # What an agent prints tends to include its prompt and its tools' output.
        said = [event["text"] for event in self.trace.events if event["kind"] == "model"]
        fallback = next(filter(None, reversed(said)), printed)[-MAX_CLOSING_MESSAGE:]
        return Ending(stop, (closing or fallback).strip(), detail=_last_words(printed + closing))

    def _launch_script(self, separator: str) -> str:
        setup, locations = self._setup, self._changes.locations
        script = setup.command
        if setup.args and not _TAKES_ARGUMENTS.search(script):
            script += ' "$@"'
        command = shlex.join(["sh", "-c", script, "sh", *setup.args])
        if setup.non_root:
            command = f"{self._as_user} {command}"
        paths = {
            "FAIRTRIAL_SKILLS": locations.skills,
            "FAIRTRIAL_MCP_FILE": locations.mcp if self._changes.all_servers else None,
        }
        exports = "".join(f"export {k}={shell_path(v)}\n" for k, v in paths.items() if v)
        arguments = f"separator={separator} most={MAX_CLOSING_MESSAGE}; set -- {command}\n"
        return self._prelude + exports + arguments + _LAUNCH

    def _worked_alone(self, sandbox: Sandbox) -> bool:
        """A script that is offered `--model` and changes the workspace without it has still run."""
        if self._routing and self._routing.required:
            return False
        newer = 'find . -name .git -prune -o -cnewer "$FAIRTRIAL_SCRATCH/relay-started" -print'
        return bool(sandbox.exec(f"{newer} 2>/dev/null | head -1").output)

    def _keep_files(self, sandbox: Sandbox) -> None:
        for path in self._setup.keep:
            file = shell_path(path)
            script = f"{self._prelude}[ -f {file} ] && head -c {MAX_KEPT_FILE} -- {file}"
            if not (done := sandbox.exec(script, max_output=MAX_KEPT_FILE)).status:
                self.trace.record("file", name=path, text=done.text)

    def _warnings(self) -> tuple[str, ...]:
        """Only a line that names the model counts, since the output also quotes tools and files."""
        model = self._routing.main.id if self._routing else ""
        printed = next(event["text"] for event in self.trace.events if event["kind"] == "output")
        lines = (line.strip()[:300] for line in printed.splitlines())
        return tuple(line for line in lines if model in line and _UNKNOWN_MODEL.search(line))[:1]


def _last_words(printed: str) -> str:
    """The last line that names an error, since an error is often followed by a hint."""
    lines = [line.strip() for line in printed[-2000:].splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"(?i)error|not found|denied", line)]
    return (errors or lines or [""])[-1][:300]
