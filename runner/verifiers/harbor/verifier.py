"""The verifier of Harbor tasks. The tests run while the agent's sandbox is still alive."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import TypeAdapter

from fairtrial.errors import InfrastructureError, TaskError
from fairtrial.files import write_atomically
from fairtrial.runner.identity import grading_key
from fairtrial.runner.sandbox.protocol import Sandbox, SandboxWrecked
from fairtrial.runner.verifiers.harbor.entry import Harbor
from fairtrial.runner.verifiers.harbor.grader_image import require_sound
from fairtrial.runner.verifiers.harbor.grading import StepGrading, StepPlan
from fairtrial.runner.verifiers.harbor.machine import Machine
from fairtrial.runner.verifiers.harbor.sandboxes import HarborSandboxes
from fairtrial.runner.verifiers.harbor.steps import (
    Grade,
    StepResult,
    as_asked,
    harbors_reward,
    rehearse,
    take_steps,
    totals,
)
from fairtrial.runner.verifiers.protocol import Screening, Turn, Verdict
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.suites.formats.harbor.task import Step
from fairtrial.threads import Once

_RESULTS, _PLANS = TypeAdapter(list[StepResult]), TypeAdapter(dict[str, StepPlan])
_FAILED_TEST = re.compile(r"(?m)^(?:FAILED|ERROR) \S*?([^\s/]+::\S+)")


class HarborVerifier(Harbor):
    sandboxes: HarborSandboxes

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._task = self.sandboxes.harbor
        self._plans = Once[dict[str, StepPlan]](capacity=1)
        self._results = WeakKeyDictionary[Sandbox, list[StepResult]]()

    def turns(self, sandbox: Sandbox, *, with_reference: bool) -> Iterator[Turn]:
        assert isinstance(sandbox, Machine)
        results, grade = self._results.setdefault(sandbox, []), self._grader(self._screened())
        for step, view in take_steps(sandbox, self._task, grade, results, solved=with_reference):
            yield Turn(as_asked(self.problem.task, sandbox, step), view)

    def collect(self, sandbox: Sandbox, start: bytes, output: str) -> Submission:
        if not (results := self._results.pop(sandbox, None)):
            raise SandboxWrecked("the sandbox did not last until its tests")
        return Submission(output=output, collected=_RESULTS.dump_json(results))

    def grade(self, submission: Submission) -> Verdict:
        if not submission.collected:
            raise TaskError("grading", "a Harbor task is graded on a live machine, not on a patch")
        results = _RESULTS.validate_json(submission.collected)
        titled = zip(self._task.steps, results, strict=False)
        several = len(self._task.steps) > 1
        log = "".join(f"\n##### {step.name} #####\n" * several + each.log for step, each in titled)
        misses = [url for each in results for url in each.misses]
        if any(each.starved for each in results):
            reason = f"the grader could not get {misses[0]}"
            raise TaskError("grader", reason, log.encode())
        if any(each.timed_out for each in results):
            self._confirm_the_reference_ends()
        metrics = totals(self._task, results)
        score = metrics.pop("reward")
        metrics["grader_misses"] = len(misses)
        if (harbors := harbors_reward(self._task, results)) is not None:
            metrics["harbor_reward"] = harbors
        why = next((each.reason for each in results if each.reason), f"its reward is {score:g}")
        is_short = score < self._task.pass_mark
        return Verdict(
            score,
            why if is_short else None,
            tuple(dict.fromkeys(_FAILED_TEST.findall(log))) if is_short else (),
            log=log.encode(),
            flags={kind: text for each in results for kind, text in each.flags.items()},
            notes=tuple(f"the grader could not get {url}" for url in misses[:3]),
            pass_mark=self._task.pass_mark,
            metrics=metrics,
            seal="+".join(dict.fromkeys(each.seal for each in results if each.seal)),
        )

    def screen(self) -> Screening:
        if any(plan.seal == "shared" for plan in self._screened().values()):
            shared = "its reference passes only in the agent's own sandbox, where it is graded"
            return Screening(warnings=(f"{self.problem.task.id}: {shared}.",))
        return Screening()

    def _screened(self) -> dict[str, StepPlan]:
        return self._plans.get(None, self._stored_or_new_plans)

    def _stored_or_new_plans(self) -> dict[str, StepPlan]:
        sandboxes, image_id = self.sandboxes, self.sandboxes.environment.image_id
        key = grading_key(
            self.problem, sandboxes.recipe, image_id, sandboxes.limits, self.version()
        )
        file = Path(self.cache.folder, "screens", f"harbor-{key}.json")
        if file.exists() and not self.cache.fresh:
            return _PLANS.validate_json(file.read_bytes())
        for _ in range(self.cache.repeat):
            plans = self._probe()
            with sandboxes.open() as machine:
                idle = rehearse(machine, self._task, self._grader(plans), solved=False)
            require_sound(self._task, idle, solved=False)
        write_atomically(file, _PLANS.dump_json(plans))
        return plans

    def _probe(self) -> dict[str, StepPlan]:
        plans: dict[str, StepPlan] = {}

        def probe(machine: Machine, step: Step) -> StepResult:
            result, plans[step.name] = StepGrading(
                self.sandboxes, machine, step, StepPlan()
            ).probe()
            return result

        if self._task.has_solution:
            with self.sandboxes.open() as machine:
                results = rehearse(machine, self._task, probe, solved=True)
            require_sound(self._task, results, solved=True)
        return plans

    def _grader(self, plans: dict[str, StepPlan]) -> Grade:
        def grade(machine: Machine, step: Step) -> StepResult:
            return StepGrading(
                self.sandboxes, machine, step, plans.get(step.name, StepPlan())
            ).grade()

        return grade

    def _confirm_the_reference_ends(self) -> None:
        """Tests that hang are the work's doing only if this machine can run them in time."""
        if self._task.has_solution:
            with self.sandboxes.open() as machine:
                results = rehearse(machine, self._task, self._grader(self._screened()), solved=True)
            if any(each.timed_out for each in results):
                raise InfrastructureError("the tests time out with the reference solution too")
