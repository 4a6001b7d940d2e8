"""Times fairtrial, its peers and bare Docker on the same work, whole processes, in one run.

    python benchmarks/compare.py [--scale 0.25] [--repeat 3] [--no-peers] [WORK ...]
    python benchmarks/compare.py sessions --only harbor --workers 2,4,8

A contender that does not pass every session stops the benchmark. Needs Docker and uv; harbor also
needs Compose 2 and Python 3.12.
"""

import argparse
import math
import statistics
import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import stage

LATENCY = 2.0
ON_THE_IMAGE = ("--suite", "suite.jsonl", "--limit", 1, "--sandbox", "docker")
LOCALLY = ("--cases", "tasks", "--sandbox", "local")


@dataclass(frozen=True)
class Contender:
    name: str
    run: object
    workers: int
    # Peers take minutes, so each runs once.
    peer: str | None = None


def loop(*options, **keywords):
    return lambda *work: stage.built_in_loop(*work, *options, **keywords)


def floors(work):
    return [
        Contender("bare Docker", lambda *given: stage.bare_docker(*given, work), 4),
        Contender("bare Docker, tuned", lambda *given: stage.bare_docker(*given, work, "tuned"), 4),
    ]


def waiting(folder, count, workers):
    stage.write_json_task(folder, check="grep -q 'a + b' calc.py")
    return stage.built_in_loop(folder, count, workers, *LOCALLY, latency=LATENCY)


# The first contender of each is what the others are measured against.
WORK = {
    "sessions": (
        96,
        Contender("fairtrial", loop(*ON_THE_IMAGE), 4),
        *floors("sessions"),
        Contender(
            "mini-swe-agent, then swebench",
            partial(stage.mini_then_swebench, grading_workers=96),
            8,
            "mini-swe-agent",
        ),
        Contender("harbor", stage.harbor, 8, "harbor"),
    ),
    "one-command": (40, Contender("fairtrial", stage.one_command, 4), *floors("one-command")),
    "ray": (
        400,
        Contender("fairtrial on Ray", loop(*ON_THE_IMAGE, "--ray", "local"), 4),
        Contender("fairtrial in-process", loop(*ON_THE_IMAGE), 4),
    ),
    "local": (
        96,
        Contender("fairtrial", loop(*LOCALLY), 4),
        Contender("one bash, with no model or sandbox", stage.bare_shell, 4),
        Contender("inspect-ai", stage.inspect_local, 4, "inspect-ai"),
    ),
    "grading": (
        64,
        Contender("fairtrial", stage.fairtrial_grading, 4),
        *floors("grading"),
        *(Contender("swebench", stage.swebench, workers, "swebench") for workers in (4, 64)),
    ),
    "waiting": (200, Contender("fairtrial", waiting, 200)),
}


def seconds_for(contender, count):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        stage.write_suite(folder, count)
        stage.write_predictions(folder, count)
        stage.write_json_task(folder)
        started = time.perf_counter()
        passed = contender.run(folder, count, contender.workers)
        seconds = time.perf_counter() - started
    if passed != count:
        raise SystemExit(f"{contender.name} passed {passed} of {count}")
    return seconds


def compare(name, count, contenders, repeat):
    print(f"{name}: {count}", flush=True)
    first = None
    for contender in contenders:
        if contender.peer == "harbor" and not stage.has_compose():
            print("  harbor: left out, since `docker compose` is missing")
            continue
        if contender.peer:
            stage.peer(contender.peer)
        times = [seconds_for(contender, count) for _ in range(1 if contender.peer else repeat)]
        median = statistics.median(times)
        first = first or median
        line = f"  {contender.name}, {contender.workers} workers: {median:.1f} s"
        line += f" ({min(times):.1f} to {max(times):.1f}), {median / first:.2f} of the first"
        if name == "waiting":
            waves = math.ceil(count / contender.workers)
            ideal = LATENCY * (len(stage.workload.COMMANDS) + 1) * waves
            line += f", {ideal / median:.0%} of the ideal rate, {stage.peak_megabytes[0]:.0f} MB"
        print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help=", ".join(WORK))
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true")
    parser.add_argument("--only", default="", help="the contenders whose name starts so")
    parser.add_argument("--workers", help="counts to try in place of each contender's best: 4,8")
    options = parser.parse_args()
    # Images are warm for everyone: this builds the layer that seals the shared one.
    seconds_for(WORK["grading"][1], 1)
    if not options.no_peers:
        stage.peer("swebench")
    for name in options.work or WORK:
        count, *contenders = WORK[name]
        chosen = dict.fromkeys(
            replace(each, workers=int(workers))
            for each in contenders
            if each.name.startswith(options.only) and not (options.no_peers and each.peer)
            for workers in (options.workers.split(",") if options.workers else [each.workers])
        )
        compare(name, max(1, round(count * options.scale)), chosen, options.repeat)


if __name__ == "__main__":
    main()
