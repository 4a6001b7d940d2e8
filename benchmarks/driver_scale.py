"""The driver's rate and memory when sessions take no time.

    python benchmarks/driver_scale.py [--ray] [SESSIONS ...]

All is real but the worker, which at once returns a row, a patch, a trace and a test log. The time
covers planning, Ray's start, every write to the run's folder, and the report's page.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fairtrial.runner.commands.planning import plan_run
from fairtrial.runner.commands.request import Request
from fairtrial.runner.driver.execution import carry_out
from fairtrial.runner.executors.ray import executor
from fairtrial.runner.executors.ray.actor import NodeActor
from fairtrial.runner.session import SessionResult, Work
from fairtrial.runner.store.folder import ROWS
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.store.rows import Attempt, Row
from fairtrial.runner.verifiers.submission import Submission
from fairtrial.runner.worker.jobs import PrepareJob, PrepareResult
from fairtrial.runner.worker.worker import Worker

TASKS, VARIANTS, JOBS = 500, ("noop", "gold"), 256


def no_work(worker, job):
    if isinstance(job, PrepareJob):
        return PrepareResult(TaskRecord(task=job.problem.task.id, image_id="none"))
    outcome = "fail" if hash(job.key) % 3 else "pass"
    attempt = Attempt(**job.key._asdict(), tokens=8300, steps=7, seconds=4.2)
    trace = tuple({"kind": "tool", "at": step, "output": "x" * 200} for step in range(7))
    worker._run.checkpoint(Work(attempt, Submission(b"+" * 500), trace))
    return SessionResult(Row.of(attempt, outcome=outcome), b"." * 2000)


class IdleActor(NodeActor):
    def start(self, pickled):
        Worker.handle = no_work
        return super().start(pickled)


def measure(sessions, ray, folder):
    Worker.handle, executor.NodeActor = no_work, IdleActor
    (folder / "tasks").mkdir()
    for number in range(TASKS):
        task = {
            "task": f"Do {number}.",
            "files": {"a": ""},
            "solution": {"a": "a"},
            "check": "[ -s a ]",
        }
        (folder / "tasks" / f"{number}.json").write_text(json.dumps(task))
    started, cpu_before = time.monotonic(), time.process_time()
    request = Request.of(
        cases=folder / "tasks",
        variants=VARIANTS,
        trials=sessions // (TASKS * len(VARIANTS)),
        sandbox="local",
        jobs=JOBS,
        ray="local" if ray else None,
    )
    carry_out(plan_run(request), folder / "run", request.watcher, lambda _: None)
    seconds, cpu = time.monotonic() - started, time.process_time() - cpu_before
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    with (folder / "run" / ROWS).open("rb") as lines:
        rows = sum(1 for _ in lines)
    print(
        f"{rows:>7} sessions  {seconds:6.1f} s  {rows / seconds:5.0f} a second  "
        f"driver: {cpu:6.1f} s of CPU, {peak:4.0f} MB"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", nargs="*", type=int, default=[10_000, 100_000])
    parser.add_argument("--ray", action="store_true")
    options = parser.parse_args()
    if len(options.sessions) == 1:
        with tempfile.TemporaryDirectory() as scratch:
            measure(options.sessions[0], options.ray, Path(scratch))
    else:
        # A process each, so that every size has its own peak of memory.
        for size in options.sessions:
            subprocess.run(
                [sys.executable, __file__, str(size), *["--ray"] * options.ray], check=True
            )
