"""Carries a planned run out in its folder: the part that `run` and `grade` share."""

import contextlib
import resource
import secrets
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from fairtrial.errors import FairtrialError, InfrastructureError
from fairtrial.runner.driver import resume
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.driver.driver import Driver, Inbox
from fairtrial.runner.driver.interim_page import refreshing_page
from fairtrial.runner.driver.plan import Plan
from fairtrial.runner.driver.progress import Watcher
from fairtrial.runner.driver.recorder import Recorder
from fairtrial.runner.driver.repricing import Repricing, prices_changed
from fairtrial.runner.driver.work_left import WorkLeft, work_left
from fairtrial.runner.executors.protocol import Executor, ExecutorSetup
from fairtrial.runner.executors.threads import ThreadExecutor
from fairtrial.runner.store import folder
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.manifest import Spend
from fairtrial.runner.store.under_way import UnderWay
from fairtrial.runner.store.writer import RunWriter
from fairtrial.text import count


class Incomplete(FairtrialError):
    """The run stopped short. What it finished is kept, and the same options resume it."""

    def __init__(self, reason: str, path: Path) -> None:
        super().__init__(f"the run is incomplete: {reason}. To resume it, pass --out {path}")
        self.path = path


def default_folder() -> Path:
    return folder.RUNS_DIR / f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"


def carry_out(plan: Plan, path: Path, watcher: Watcher, confirm: Callable[[int], None]) -> None:
    """`confirm` is told how many sessions need an agent or a judge, and may raise to stop there."""
    if not (path / folder.MANIFEST).exists():
        confirm(len(plan.order) - (len(plan.borrowed.rows) if plan.borrowed else 0))
    with closing(RunWriter(path)) as writer:
        if writer.resuming:
            plan, left = _resume(plan, writer, watcher, confirm)
        else:
            left = work_left(plan, None, resume.Changes())
        _save_manifest(plan, writer)
        if plan.borrowed:
            plan.borrowed.copy(left.borrowed, writer)
        try:
            stopped_short = _drive(plan, left, writer, watcher) if left.sessions else None
        except KeyboardInterrupt:
            watcher.say(f"Interrupted. To resume, pass --out {path}")
            raise
        from fairtrial.runner.report.page import write_run_page

        write_run_page(path, interim=stopped_short is not None)
    if stopped_short:
        raise Incomplete(stopped_short, path)


def _resume(
    plan: Plan, writer: RunWriter, watcher: Watcher, confirm: Callable[[int], None]
) -> tuple[Plan, WorkLeft]:
    earlier = RunFolder(writer.path)
    changes = resume.accepted_changes(earlier, plan.manifest, plan.run)
    writer.recover()
    left = work_left(plan, earlier, changes)
    with_agent = [key for key in left.sessions if key not in left.ungraded]
    judges_asked = plan.judge_calls and (plan.run.regrade or len(left.ungraded) > len(left.redone))
    if paid := len(left.sessions if judges_asked else with_agent):
        confirm(paid)
    if changes.regraded and not plan.run.regrade:
        tasks = count(len(changes.regraded), "task")
        watcher.say(f"The grader has changed, so the stored work on {tasks} is graded again.")
    manifest = resume.extended(earlier.manifest, plan.manifest, {key.variant for key in with_agent})
    # This comes first, so that an interrupted regrade leaves no old verdict beside new ones.
    writer.add_ungraded(left.ungraded[row.key] for row in left.redone if row.key in left.ungraded)
    writer.add_lost(
        Spend(**row.key._asdict(), tokens=row.tokens or 0, cost=row.cost)
        for row in left.redone
        if row.key not in left.ungraded
    )
    if prices_changed(earlier.manifest, plan.manifest):
        watcher.say("A price has changed, so the stored sessions are priced again.")
        pricing = Repricing(earlier, plan.assignment.models)
        rows, attempts = pricing.changed(left.kept), pricing.changed(left.ungraded.values())
        writer.add_rows(list(rows.values()))
        writer.add_ungraded(attempts.values())
        kept = [rows.get(row.key, row) for row in left.kept]
        left = replace(left, kept=kept, ungraded=left.ungraded | attempts)
        caveats = dict.fromkeys((*manifest.caveats, *pricing.caveats))
        manifest = manifest.model_copy(update={"caveats": tuple(caveats)})
    return replace(plan, manifest=manifest), left


def _drive(plan: Plan, left: WorkLeft, writer: RunWriter, watcher: Watcher) -> str | None:
    journal = UnderWay(writer.path) if plan.paid_models else None
    account = RunAccount(plan.spending, journal, watcher.say)
    on_row = plan.early_stop.observe if plan.early_stop else lambda _: None
    recorder, inbox = Recorder(writer, account, watcher, left, on_row), Inbox()
    with ExitStack() as stack:
        if journal:
            stack.callback(journal.close)
        executor = _executor(plan, account, inbox)
        stack.callback(_close_quietly, executor, watcher)
        manifest = plan.manifest.model_copy(update={"sandbox": dict(executor.describe())})
        plan = replace(plan, manifest=manifest)
        _save_manifest(plan, writer)
        stack.callback(_save_manifest, plan, writer)
        stack.enter_context(refreshing_page(writer.path))
        return Driver(plan, left, executor, inbox, recorder, account, watcher).drive()


def _executor(plan: Plan, account: RunAccount, inbox: Inbox) -> Executor:
    # Each running session holds several connections, and some systems allow a process only 256.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 8192), hard))
    limited = bool(plan.paid_models or plan.spending.requests_per_minute)
    per_task = 0 if plan.early_stop else len(plan.order) // len(plan.problems)
    setup = ExecutorSetup(plan.assignment, account, inbox.put, plan.run.jobs, limited, per_task)
    if not plan.run.ray:
        return ThreadExecutor(setup)
    from fairtrial.runner.executors.ray.executor import RayExecutor

    return RayExecutor(setup, plan.run.ray)


def _save_manifest(plan: Plan, writer: RunWriter) -> None:
    stopped = plan.early_stop.stopped if plan.early_stop else {}
    writer.save_manifest(plan.manifest.model_copy(update={"stopped": stopped}))


def _close_quietly(executor: Executor, watcher: Watcher) -> None:
    try:
        executor.close()
    except InfrastructureError as error:
        watcher.say(f"Some sandboxes may be left until the next run: {error}")
