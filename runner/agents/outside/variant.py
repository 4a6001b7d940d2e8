"""`agent:NAME`: runs a command in the sandbox, with a proxy to its model if it has one."""

import hashlib
import secrets
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairtrial.errors import InfrastructureError, InputError
from fairtrial.hashing import code_digest
from fairtrial.images.environment import RuntimeRecipe
from fairtrial.runner import identity
from fairtrial.runner.agents.built_in.guards.chaos import RateLimits
from fairtrial.runner.agents.outside.definition import (
    AgentDefinition,
    agent_definition,
    read_files,
    where_defined,
)
from fairtrial.runner.agents.protocol import Agent, Briefing, Ending
from fairtrial.runner.config.options import ModelOptions, VariantOptions
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.clock import STARVED
from fairtrial.runner.models.spec import SIMULATED, ModelSpec, model_spec
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.suites.task import Task
from fairtrial.text import last_line

MAX_AGENT_OUTPUT = 256 * 2**10
MAX_CLOSING_MESSAGE = 16 * 2**10

_SCRIPTS = Path(__file__).parent / "in_sandbox"
_LAUNCH = (_SCRIPTS / "launch.sh").read_text()
_OWN_HOME = 'export HOME="$FAIRTRIAL_SCRATCH/home"\n'


@dataclass(frozen=True)
class OutsideVariant:
    name: str
    setup: AgentDefinition
    files: Mapping[str, bytes]
    model: ModelSpec | None
    rate_limits: bool = False
    simulated = False
    needs_reference = False

    @property
    def definition(self) -> Mapping[str, Any]:
        plain = self.setup.model_dump(
            mode="json", exclude={"extends", "env", "files", "model"}, exclude_defaults=True
        )
        return plain | {
            "kind": "outside",
            "model": self.model and self.model.name,
            # People put secrets in variables, so the run's record gets none of the values.
            "env": identity.variables(self.setup.env),
            "files": {path: hashlib.sha256(data).hexdigest() for path, data in self.files.items()},
            "rate_limits": self.rate_limits,
        }

    @property
    def code(self) -> str:
        return code_digest(_SCRIPTS / "launch.sh")

    @property
    def models(self) -> Sequence[ModelSpec]:
        return [self.model] if self.model else []

    @property
    def runtime(self) -> RuntimeRecipe | None:
        """The relay and the change of user run on the runtime's Python too."""
        setup = self.setup
        if setup.install or setup.conda or setup.non_root or self.model:
            return RuntimeRecipe(setup.install, setup.python, setup.conda)
        return None

    def agent(self, briefing: Briefing) -> "OutsideAgent":
        return OutsideAgent(self, briefing)


def outside_variant(
    name: str, agent: str, model: str | None, options: VariantOptions, models: ModelOptions
) -> OutsideVariant:
    setup = agent_definition(agent, options)
    if not setup.command:
        raise InputError(f"{where_defined(agent, options)}: command: missing")
    model = model or setup.model or models.model
    spec = None if not model or model in ("none", SIMULATED) else model_spec(model, models)
    if setup.needs_model and not spec:
        raise InputError(f"{name} needs a real model: pass --model openai/NAME or anthropic/NAME")
    return OutsideVariant(name, setup, read_files(agent, setup, options), spec)


class OutsideAgent(Agent):
    def __init__(self, variant: OutsideVariant, briefing: Briefing) -> None:
        super().__init__(briefing)
        self.variant = variant

    def run(self, task: Task, sandbox: Sandbox, budget: Budget) -> Ending:
        variant = self.variant
        with self._files_in_place(sandbox), ExitStack() as stack:
            env, proxy = dict(variant.setup.env), None
            if variant.setup.non_root:
                self._check_user(sandbox)
            if variant.model:
                from fairtrial.runner.agents.outside.proxy import Proxy

                chaos = RateLimits(self.briefing, budget) if variant.rate_limits else None
                proxy = stack.enter_context(Proxy(variant.model, budget, self.trace, chaos))
                env |= proxy.serve(sandbox, self._python)
            ending = self._turn(task, 1, sandbox, budget, env)
            for turn, followup in enumerate(task.followups, 2):
                if ending.stop != "finished" or (proxy and proxy.stopped):
                    break
                self.trace.record("task", text=followup)
                ending = self._turn(task, turn, sandbox, budget, env)
        return Ending((proxy and proxy.stop_reason) or ending.stop, ending.output)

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
        setup, runtime = self.variant.setup, self.briefing.runtime
        *earlier, request = [task.statement, *task.followups][:turn]
        if earlier and not setup.remembers:
            request = "\n\n".join(["Asked earlier:", *earlier, "Asked now:", request])
        env = {
            **env,
            "FAIRTRIAL_TURN": str(turn),
            "FAIRTRIAL_VERIFY": task.verify or "",
            "FAIRTRIAL_RUNTIME": runtime.path if runtime else "",
        }
        command, prelude = f"sh -c {shlex.quote(setup.command)}", ""
        if setup.non_root:
            command, prelude = f"{self._as_user} {command}", _OWN_HOME
        separator = secrets.token_hex(16)
        arguments = f"separator={separator} most={MAX_CLOSING_MESSAGE}; set -- {command}\n"
        done = sandbox.exec(
            prelude + arguments + _LAUNCH,
            timeout=budget.seconds_left,
            stdin=request.encode(errors="replace"),
            env=env,
            max_output=MAX_AGENT_OUTPUT,
        )
        printed, _, rest = done.text.partition(separator)
        closing = rest.partition(separator)[0]
        self.trace.record("output", text=printed, status=done.status)
        # A running command's deadline cannot be moved to give back the time lost to waiting.
        if done.timed_out and budget.seconds_left > budget.timeout / 10:
            raise InfrastructureError(STARVED)
        stop = "time" if done.timed_out else f"exit {done.status}" if done.status else "finished"
        # What an agent prints tends to include its prompt and its tools' output.
        said = [event["text"] for event in self.trace.events if event["kind"] == "model"]
        fallback = next(filter(None, reversed(said)), printed)[-MAX_CLOSING_MESSAGE:]
        return Ending(stop, (closing or fallback).strip())

    @contextmanager
    def _files_in_place(self, sandbox: Sandbox) -> Iterator[None]:
        """Files put in the workspace are taken out again, so that they are no part of the patch."""
        prelude = _OWN_HOME if self.variant.setup.non_root else ""
        undo = []
        for number, (path, data) in enumerate(self.variant.files.items()):
            path = path.removeprefix(sandbox.workdir + "/")
            target = '"$HOME"/' + shlex.quote(path[2:]) if path[:2] == "~/" else shlex.quote(path)
            script = f'mkdir -p -- "$(dirname -- {target})" && cat >{target}'
            if not path.startswith(("/", "~/")):
                kept = f'"$FAIRTRIAL_SCRATCH/displaced{number}"'
                script = f"[ ! -e {target} ] || mv -- {target} {kept}; {script}"
                undo.append(f"rm -f -- {target}; [ ! -e {kept} ] || mv -- {kept} {target}")
            if (done := sandbox.exec(prelude + script, stdin=data)).status:
                raise InfrastructureError(f"the agent's file {path}: {done.text.strip()}")
        yield
        if undo:
            sandbox.kill_all()
            sandbox.exec("\n".join(undo))
