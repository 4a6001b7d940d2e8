"""Times reporting on made-up results, each command as a whole process.

python benchmarks/report_speed.py FOLDER
"""

import json
import multiprocessing
import os
import random
import subprocess
import sys
import time
from pathlib import Path

from fairtrial import grade_traces, load
from fairtrial.runner.store.rows import Artifacts

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))
from made_runs import rows_of, write_run

REPEATS = 3
STEP = {"kind": "tool", "name": "shell", "arguments": {"command": "ls"}, "output": "a.py\n" * 60}
LEFT = Artifacts(b"+a line of the patch\n" * 40, (STEP,) * 20, b"a line of the log\n" * 100)


def make_run(path, tasks, rng):
    rows = []
    for variant in range(12):
        outcomes = " ".join("".join(rng.choices("pfx", (60, 39, 1), k=5)) for _ in range(tasks))
        usage = {"tokens": rng.randrange(5000, 9000), "steps": 20, "seconds": 4.2}
        rows += rows_of(f"variant-{variant}", outcomes, guards={"loop": 1}, **usage)
    write_run(path, rows, dict.fromkeys((row.key for row in rows), LEFT))


def make_tables(folder, rng):
    with (folder / "million.csv").open("w") as table, (folder / "million.jsonl").open("w") as lines:
        table.write("variant,task,trial,passed,tokens\n")
        for n in range(10**6):
            passed, tokens = rng.random() < 0.6, rng.randrange(10**6)
            key = {
                "variant": f"variant-{n % 20}",
                "task": f"task-{n // 100}",
                "trial": n // 20 % 5 + 1,
            }
            table.write(",".join(map(str, (*key.values(), int(passed), tokens))) + "\n")
            row = key | {"outcome": "pass" if passed else "fail", "tokens": tokens}
            lines.write(json.dumps(row) + "\n")


def measure(folder, command, repeats=REPEATS):
    found = []
    for _ in range(repeats):
        started = time.monotonic()
        arguments = [sys.executable, "-m", "fairtrial", *command.split()]
        process = subprocess.Popen(
            arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {command}")
        found.append((time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    wall, cpu, memory = min(found)
    print(
        f"{command[:60]:60} {wall:6.2f} s  {cpu:6.2f} s of CPU  {memory / 1024:5.0f} MB", flush=True
    )


def measure_call(label, call):
    """Times a Python call without its imports, in a process that shares no CPU with a mock."""

    def timed():
        started, before = time.monotonic(), sum(os.times()[:4])
        assert call(), label
        wall, cpu = time.monotonic() - started, sum(os.times()[:4]) - before
        print(f"{label:60} {wall:6.2f} s  {cpu:6.2f} s of CPU", flush=True)

    process = multiprocessing.get_context("fork").Process(target=timed)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"failed: {label}")


if __name__ == "__main__":
    folder, rng = Path(sys.argv[1]), random.Random(0)
    if not folder.exists():
        make_run(folder / "780", 13, rng)
        make_run(folder / "30000", 500, rng)
        make_tables(folder, rng)
    for run in ("780", "30000"):
        for command in (
            "report {}",
            "report {0} --html {0}.html",
            "export {}",
            "show {}",
            "traces {}",
        ):
            measure(folder, command.format(run))
        path = folder / run
        measure_call(f"load({run}).report()", lambda path=path: load(path).report().variants)
        measure_call(f"load({run}).rows", lambda path=path: load(path).rows)
        measure_call(f"grade_traces({run})", lambda path=path: list(grade_traces([path])))
    for command in ("report million.csv", "report million.jsonl", "export million.csv"):
        measure(folder, command, repeats=1)
