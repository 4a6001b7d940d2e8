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
from contextlib import nullcontext
from pathlib import Path

from fairtrial.runner.commands.run import plan_run
from fairtrial.runner.config.loading import load_settings
from fairtrial.runner.driver.execution import carry_out
from fairtrial.runner.executors.ray import executor as on_ray
from fairtrial.runner.executors.ray.actor import NodeActor
from fairtrial.runner.store.folder import ROWS
from fairtrial.runner.store.manifest import TaskRecord
from fairtrial.runner.store.rows import Artifacts, Row
from fairtrial.runner.worker.jobs import Prepare, Prepared, SessionResult
from fairtrial.runner.worker.worker import Worker

TASKS, VARIANTS, JOBS = 500, ("noop", "gold"), 256


def no_work(_worker, job):
    if isinstance(job, Prepare):
        return Prepared(TaskRecord(task=job.problem.task.id, image_id="none"))
    outcome = "fail" if hash(job.key) % 3 else "pass"
    row = Row(**job.key._asdict(), outcome=outcome, tokens=8300, steps=7, seconds=4.2)
    trace = tuple({"kind": "tool", "at": step, "output": "x" * 200} for step in range(7))
    return SessionResult(row, Artifacts(b"+" * 500, trace, b"." * 2000))


class IdleActor(NodeActor):
    def start(self, pickled):
        Worker.handle = no_work
        return super().start(pickled)


class Silent:
    def update(self, progress):
        pass

    def say(self, message):
        print(message, file=sys.stderr)


def measure(sessions, ray, folder):
    Worker.handle, on_ray.NodeActor = no_work, IdleActor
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
    settings = load_settings(
        cases=folder / "tasks",
        variants=VARIANTS,
        trials=sessions // (TASKS * len(VARIANTS)),
        sandbox="local",
        jobs=JOBS,
        ray="local" if ray else None,
    )
    carry_out(plan_run(settings, print), folder / "run", nullcontext(Silent()), lambda _: None)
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
