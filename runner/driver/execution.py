"""Carries a planned run out in its folder: the part that `run` and `grade` share."""

import contextlib
import resource
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from fairtrial.errors import FairtrialError, InfrastructureError
from fairtrial.images.recipes import Recipes
from fairtrial.runner.agents.protocol import Lineup
from fairtrial.runner.config.options import Settings
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.driver.driver import Driver
from fairtrial.runner.driver.interim_page import refreshing_page
from fairtrial.runner.driver.progress import Progress, Watcher
from fairtrial.runner.driver.recorder import Recorder
from fairtrial.runner.driver.resume import extended
from fairtrial.runner.driver.schedule import Schedule
from fairtrial.runner.driver.work_left import WorkLeft, work_left
from fairtrial.runner.executors.protocol import Executor
from fairtrial.runner.store import folder
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.manifest import Manifest, Spend
from fairtrial.runner.store.rows import Outcome, Row, SessionKey
from fairtrial.runner.store.writer import RunWriter
from fairtrial.runner.worker.jobs import Assignment, Finished
from fairtrial.suites.task import Problem

if TYPE_CHECKING:
    from fairtrial.runner.driver.early_stop import EarlyStop


class Incomplete(FairtrialError):
    """The run stopped short. What it finished is kept, and the same options resume it."""

    def __init__(self, reason: str, path: Path) -> None:
        super().__init__(f"the run is incomplete: {reason}. To resume it, pass --out {path}")
        self.path = path


@dataclass(frozen=True)
class Plan:
    settings: Settings
    problems: Mapping[str, Problem]
    lineup: Lineup
    recipes: Recipes
    sandbox: str
    manifest: Manifest
    order: Sequence[SessionKey]
    early_stop: "EarlyStop | None" = None
    # For `grade`: the work to be graded, in place of agents.
    predictions: Mapping[SessionKey, Finished] = field(default_factory=dict)
    screen: bool = True

    @cached_property
    def judged(self) -> list[Problem]:
        return [problem for problem in self.problems.values() if problem.key.judges]

    @cached_property
    def judge_calls(self) -> Mapping[tuple[str, int], int]:
        """For the whole run, counted by model and longest prompt."""
        if not self.judged:
            return {}
        from fairtrial.runner.authoring.spending import judge_calls

        return judge_calls((self.problems[key.task] for key in self.order), self.settings)

    @property
    def paid_models(self) -> list[str]:
        return sorted(self.lineup.paid_models | {model for model, _ in self.judge_calls})


def default_folder() -> Path:
    return folder.RUNS_DIR / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def carry_out(
    plan: Plan,
    path: Path,
    watcher: contextlib.AbstractContextManager[Watcher],
    confirm: Callable[[int], None],
) -> None:
    """`confirm` is told how many sessions need an agent or a judge, and may raise to stop there."""
    settings = plan.settings
    if not (path / folder.MANIFEST).exists():
        confirm(len(plan.order))
    with closing(RunWriter(path)) as writer:
        manifest, earlier = plan.manifest, None
        if writer.resuming:
            earlier = RunFolder(path)
            manifest = extended(earlier.manifest, manifest, str(path), regrade=settings.regrade)
            writer.recover()
        left = work_left(plan.order, earlier, settings, plan.early_stop)
        if earlier:
            # Stored work needs no agent, but its judges are asked anew.
            free = () if plan.judge_calls else left.ungraded
            confirm(len(set(left.sessions).difference(free)))

        work, stopped_short = _Work(plan, manifest, earlier), None
        # First, so that an interrupted regrade leaves no old verdict beside the new ones.
        writer.add_ungraded(left.regraded)
        writer.add_lost(left.given_up)
        work.save_manifest(writer)
        if left.sessions:
            with watcher as watching:
                stopped_short = work.drive(left, writer, watching)
        from fairtrial.runner.report.page import write_run_page

        write_run_page(path, interim=stopped_short is not None)
    if stopped_short:
        raise Incomplete(stopped_short, path)


@dataclass
class _Work:
    plan: Plan
    manifest: Manifest
    earlier: RunFolder | None

    def drive(self, left: WorkLeft, writer: RunWriter, watcher: Watcher) -> str | None:
        todo, kept = left.sessions, left.kept
        plan, settings, early_stop = self.plan, self.plan.settings, self.plan.early_stop
        account = RunAccount(settings.requests_per_minute, settings.max_cost)
        spent: Iterable[Row | Spend] = (
            *kept,
            *left.ungraded.values(),
            *RunFolder(writer.path).lost,
        )
        for each in spent:
            account.carry_over(each.tokens, each.cost)
        outcomes = [row.outcome for row in kept]
        passed, failed, excluded = (outcomes.count(each) for each in get_args(Outcome))
        recorder = Recorder(
            writer,
            account,
            watcher,
            start=Progress(len(kept) + len(todo), passed, failed, excluded, resumed=len(kept)),
            known_tasks=self.earlier.tasks if self.earlier else {},
            ungraded=left.ungraded,
            on_row=early_stop.observe if early_stop else lambda _: None,
        )
        with ExitStack() as stack:
            stack.callback(self.save_manifest, writer)
            executor = self._executor(account)
            stack.callback(_close_quietly, executor, watcher)
            self.manifest = self.manifest.model_copy(update={"sandbox": dict(executor.describe())})
            self.save_manifest(writer)
            stack.enter_context(refreshing_page(writer.path))
            schedule = Schedule(todo, early_stop.wanted if early_stop else lambda _: True)
            driver = Driver(
                plan.problems,
                schedule,
                executor,
                recorder,
                writer,
                account,
                watcher,
                predictions=plan.predictions,
                keep_order=early_stop is not None,
            )
            return driver.drive()

    def _executor(self, account: RunAccount) -> Executor:
        plan = self.plan
        _allow_many_connections()
        assignment = Assignment(
            secrets.token_hex(6),
            plan.settings,
            plan.sandbox,
            plan.recipes,
            plan.lineup,
            plan.screen,
        )
        if plan.settings.ray:
            from fairtrial.runner.executors.ray.executor import OnRay

            return OnRay(assignment, account)
        from fairtrial.runner.executors.threads import InProcess

        return InProcess(assignment, account)

    def save_manifest(self, writer: RunWriter) -> None:
        stopped = self.plan.early_stop.stopped if self.plan.early_stop else {}
        writer.save_manifest(self.manifest.model_copy(update={"stopped": stopped}))


def _allow_many_connections() -> None:
    # Each running session holds several, and some systems allow a process only 256.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 8192), hard))


def _close_quietly(executor: Executor, watcher: Watcher) -> None:
    try:
        executor.close()
    except InfrastructureError as error:
        watcher.say(f"Some sandboxes may be left until the next run: {error}")
