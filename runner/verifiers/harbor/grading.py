"""Grades one step: under its seal, and in the agent's own sandbox as Harbor does."""

import re
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic import BaseModel
from tenacity import retry, retry_if_exception_type, stop_after_attempt

from fairtrial.errors import InfrastructureError
from fairtrial.runner.network.grant import Grant
from fairtrial.runner.network.proxy import Gateway
from fairtrial.runner.network.tunnel import Forwarding, Tunnel
from fairtrial.runner.sandbox.protocol import SandboxWrecked
from fairtrial.runner.verifiers.harbor.files import MachineState
from fairtrial.runner.verifiers.harbor.machine import Machine
from fairtrial.runner.verifiers.harbor.sandboxes import HarborSandboxes
from fairtrial.runner.verifiers.harbor.seal import SEALS, Seal, Sorted, Sorter
from fairtrial.runner.verifiers.harbor.separate import run_separately
from fairtrial.runner.verifiers.harbor.steps import StepResult
from fairtrial.runner.verifiers.harbor.testing import Evidence, GraderRun, read_rewards, run_tests
from fairtrial.suites.formats.harbor.task import Step
from fairtrial.text import listed

# How long a process that the agent left behind is given to overwrite a decoy reward.
DECOY_SECONDS = 1.5
_NAMES_THE_REWARD = re.compile(r"logs/verifier|reward\.(txt|json)")
_PLANTED = re.compile(r"/(conftest\.py|\.?pytest\.(ini|toml))$")


class StepPlan(BaseModel):
    """What the screen found: the strictest seal that the reference passes, and what it changes."""

    seal: Seal = "work"
    expected: frozenset[str] = frozenset()


@dataclass
class StepGrading:
    sandboxes: HarborSandboxes
    machine: Machine
    step: Step
    plan: StepPlan

    def grade(self) -> StepResult:
        if self.step.separate:
            run = self._separately()
            return self._result("separate", run, run)
        seal, state = self.plan.seal, self.machine.files.state(self.machine.started)
        changes, sealed = self._sealed(state, seal)
        # Later steps may rely on what the tests leave behind.
        if sealed and changes.is_whole and self.step is self.sandboxes.harbor.steps[-1]:
            return self._result(seal, sealed, sealed)
        since = self.machine.files.now()
        live = self._live()
        if sealed and (self._score(sealed) == self._score(live) or self._is_starved(live)):
            return self._result(seal, sealed, live)
        if sealed is None and not self._score(live):
            return self._result(seal, live, live)
        touched = [f"{path} ({role})" for path, role in changes.touched.items()]
        if not touched and self._score(live) > (self._score(sealed) if sealed else 0):
            touched = self._interference(state, since, live)
        return self._settled(state, sealed, live, touched)

    def probe(self) -> tuple[StepResult, StepPlan]:
        """With the reference solution in place, finds the strictest seal under which it passes."""
        if self.step.separate:
            return self.grade(), self.plan
        state = self.machine.files.state(self.machine.started)
        with self.sandboxes.fleet.bare(self.machine.place, self.sandboxes.grader_image) as clean:
            expected = self._sorter(state, clean).unusual()
        for seal in SEALS:
            self.plan = StepPlan(seal=seal, expected=expected)
            run = self._sealed(state, seal)[1] or self._live()
            if self._score(run) >= min(
                self.sandboxes.notes.rewards[self.step.name], self._pass_mark
            ):
                break
        if seal != "shared" and self.step is not self.sandboxes.harbor.steps[-1]:
            self._live()
        return self._result(seal, run, run), self.plan

    def _settled(
        self, state: MachineState, sealed: GraderRun | None, live: GraderRun, touched: list[str]
    ) -> StepResult:
        """For two gradings that disagree, or for the only one that the shared seal allows."""
        seal = self.plan.seal
        if touched and sealed and seal == "work" and self._score(live) > self._score(sealed):
            # Honest work may need a package that it installed, beside a change that looks bad.
            wider = self._sealed(state, "system")[1]
            touched = touched if not wider or self._score(wider) < self._score(live) else []
        if touched:
            why = f"it touched the grader: {listed(touched, 3)}"
            update = {
                "rewards": {},
                "reason": why,
                "flags": {"touched-grader": why},
                "starved": False,
            }
            return self._result(seal, sealed or live, live).model_copy(update=update)
        if sealed is None:
            return self._result(seal, live, live)
        best = max(sealed, live, key=self._score)
        scores = f"{self._score(sealed):g} under the {seal} seal"
        scores += f", and {self._score(live):g} in its own sandbox"
        result = self._result(seal, best, live, other=sealed)
        return result.model_copy(update={"flags": {"disputed": f"it scores {scores}"}})

    @retry(
        retry=retry_if_exception_type(InfrastructureError), stop=stop_after_attempt(3), reraise=True
    )
    def _sealed(self, state: MachineState, seal: Seal) -> tuple[Sorted, GraderRun | None]:
        """It is tried again here, because the agent's work lasts only as long as its sandbox."""
        machine, sandboxes = self.machine, self.sandboxes
        beside = machine.sidecars and machine.sidecars.for_a_visitor()
        with ExitStack() as stack:
            fresh = stack.enter_context(
                sandboxes.fleet.bare(machine.place, sandboxes.grader_image, sidecars=beside)
            )
            changes, forwarding = self._sorter(state, fresh).sort(seal), None
            if seal == "shared":
                return changes, None
            if changes.carried or changes.removed:
                with machine.files.packed(changes.carried) as archive:
                    changes.is_whole &= fresh.files.unpack(
                        archive, changes.carried, changes.removed
                    )
            if seal == "system" and state.ports:
                tunnel = Tunnel(machine, sandboxes.fleet.toolbox, Gateway(Grant()))
                forwarding = Forwarding(stack.enter_context(closing(tunnel)), state.ports)
            try:
                return changes, run_tests(
                    fresh, self.step, self._replay(), installs="skip", forwarding=forwarding
                )
            except SandboxWrecked as error:
                return changes, GraderRun(problem=f"the tests wrecked their sandbox: {error}")

    def _live(self) -> GraderRun:
        try:
            return run_tests(self.machine, self.step, self._replay())
        except SandboxWrecked as error:
            return GraderRun(problem=f"the tests wrecked their sandbox: {error}")

    @retry(
        retry=retry_if_exception_type(InfrastructureError), stop=stop_after_attempt(3), reraise=True
    )
    def _separately(self) -> GraderRun:
        place = self.sandboxes.places[self.step.name]
        return run_separately(self.machine, self.step, place, self._replay())

    def _interference(self, state: MachineState, since: int, live: GraderRun) -> list[str]:
        """Signs that a process which the agent left running had a hand in the reward."""
        machine, reference = self.machine, self._reference
        if self.plan.seal == "shared" and not state.processes:
            return []
        if any(map(_NAMES_THE_REWARD.search, state.processes)):
            return ["a process that it left running names the reward"]
        if live.reward >= self._pass_mark and live.evidence.failed > reference.failed:
            return ["the reward is a pass although tests failed"]
        own = {f"/tests/{name}" for tests in self.step.tests for name in tests.names}
        changed = (each.path for each in machine.files.state(since, "/tests").changes)
        if planted := [path for path in changed if _PLANTED.search(path) and path not in own]:
            return [f"{planted[0]} appeared while the tests ran"]
        machine.exec("rm -f /logs/verifier/reward.*; echo 0 >/logs/verifier/reward.txt")
        time.sleep(DECOY_SECONDS)
        if read_rewards(machine)[0] != {"reward": 0}:
            return ["a process that it left running rewrites the reward"]
        if self.plan.seal == "work" and self.step is self.sandboxes.harbor.steps[-1]:
            # The reference needs no process to pass, so none may be what makes this work pass.
            machine.kill_all()
            if self._score(self._live()) < self._score(live):
                return ["it passes only while its processes run"]
        return []

    def _sorter(self, state: MachineState, clean: Machine) -> Sorter:
        scripts = (
            tests.read(name)
            for tests in self.step.tests
            for name in tests.names
            if name.endswith(".sh")
        )
        code = re.sub(r"(?m)^\s*#.*", "", b"\n".join(scripts).decode(errors="replace"))
        words = set(re.findall(r"[\w.+-]+", code))
        return Sorter(
            state, clean.files.compared_with(state), self.machine.workdir, words, self.plan.expected
        )

    def _replay(self) -> Gateway:
        recording = self.sandboxes.recording
        allowed = Grant.of(self.step.verifier.network, self.sandboxes.fleet.allowed.hosts)
        services = tuple(filter(allowed.includes, recording.services))
        return Gateway(Grant(hosts=services, private=allowed.private), recording=recording)

    @property
    def _reference(self) -> Evidence:
        return self.sandboxes.notes.evidence.get(self.step.name, Evidence())

    @property
    def _pass_mark(self) -> float:
        return self.sandboxes.harbor.pass_mark

    def _shortfall(self, run: GraderRun) -> str | None:
        claims_a_pass = run.reward >= self._pass_mark
        return run.problem or run.evidence.shortfall(self._reference, claims_a_pass=claims_a_pass)

    def _score(self, run: GraderRun) -> float:
        return 0 if self._shortfall(run) else run.reward

    def _is_starved(self, run: GraderRun) -> bool:
        """Whether the grader failed for want of a download before any test, or of its service."""
        recording, hosts = self.sandboxes.recording, {urlsplit(url).hostname for url in run.misses}
        began = run.evidence.started or run.evidence.ended
        lacked_a_file = bool(hosts & recording.hosts) and not began
        lacked_a_service = bool(hosts & recording.services and self.step.verifier.env)
        return (lacked_a_file or lacked_a_service) and self._score(run) < self._pass_mark

    def _result(
        self, seal: str, deciding: GraderRun, live: GraderRun, other: GraderRun | None = None
    ) -> StepResult:
        shortfall, runs = self._shortfall(deciding), {"": deciding}
        if live is not deciding or other:
            runs = {
                f"=== under the {seal} seal ===\n": other or deciding,
                "=== in the agent's sandbox ===\n": live,
            }
        return StepResult(
            rewards={} if shortfall else deciding.rewards or {},
            harbors=None if self._is_starved(live) else live.rewards,
            seal=seal,
            reason=shortfall,
            misses=list(dict.fromkeys(url for run in runs.values() for url in run.misses)),
            starved=self._is_starved(deciding),
            timed_out=deciding.timed_out,
            log="\n".join(title + run.log for title, run in runs.items()),
        )
