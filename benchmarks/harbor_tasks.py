"""Times the reference solutions of a folder of Harbor tasks, under fairtrial and under Harbor.

    make perf HARBOR_TASKS=FOLDER [HARBOR_OPTIONS="--build-network host"]

Each runner first goes through the tasks once, untimed, so that its images are warm. HARBOR_WARM=1
skips that. The options are fairtrial's. Every task must score 1.
"""

import json
import os
import shlex
import sys
import tempfile
import time
from pathlib import Path

import stage

WORKERS = 4
# Without this, Harbor would wait ten seconds for each container to stop.
NO_WAIT = "services:\n  main:\n    stop_grace_period: 0s\n"


def fairtrial(folder, tasks, out):
    options = ["--variants", "gold", "--trials", 1, "--jobs", WORKERS, "--sandbox", "docker"]
    options += shlex.split(os.environ.get("HARBOR_OPTIONS", ""))
    stage.program(
        folder, sys.executable, "-m", "fairtrial", "run", "--suite", tasks, "--out", out, *options
    )
    return (folder / out / "rows.jsonl").read_text().count('"outcome":"pass"')


def harbor(folder, tasks, out):
    (folder / "no-wait.yaml").write_text(NO_WAIT)
    stage.program(
        *(folder, stage.peer("harbor").with_name("harbor"), "run", "--path", tasks, "--quiet"),
        *("--agent", "oracle", "--n-concurrent", WORKERS, "--jobs-dir", out, "--yes"),
        *("--no-delete", "--extra-docker-compose", "no-wait.yaml"),
    )
    trials = (json.loads(file.read_text()) for file in (folder / out).glob("*/*/result.json"))
    rewards = ((trial["verifier_result"] or {}).get("rewards") or {"": 0} for trial in trials)
    return sum(min(each.values()) >= 1 for each in rewards)


def compare(tasks):
    count, first = len(list(tasks.glob("*/task.toml"))), None
    print(f"Harbor tasks: {count}, {WORKERS} at once", flush=True)
    if not stage.has_compose():
        raise SystemExit("Harbor needs `docker compose`")
    with tempfile.TemporaryDirectory() as name:
        runners, folder = (fairtrial, harbor), Path(name)
        for runner in () if os.environ.get("HARBOR_WARM") else runners:
            runner(folder, tasks, f"{runner.__name__}-warm-up")
        for runner in runners:
            started = time.perf_counter()
            passed = runner(folder, tasks, runner.__name__)
            seconds = time.perf_counter() - started
            first = first or seconds
            line = f"  {runner.__name__}: {seconds:.1f} s, {seconds / first:.2f} of the first"
            print(f"{line}, at a load of {os.getloadavg()[0]:.1f}", flush=True)
            if passed != count:
                raise SystemExit(f"{runner.__name__} passed {passed} of {count}")


if __name__ == "__main__":
    compare(Path(sys.argv[1]).resolve())
