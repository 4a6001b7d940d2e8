"""Runs an agent that is always right through seeded trouble, and checks the rows and the bill.

    python benchmarks/soak.py [--ray] [--sessions 2000] [--seed 1]

The provider gives 429s, 503s, silences and outages, the tests have slow spells, and the driver is
suspended and killed. It exits 1 if a session failed, a row is lost or doubled, the run's spending
differs from the server's own count, or 5% of the calls were paid for twice.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from mock_model import MockModel, Say, Status
from projects import FIX, write_task

import fairtrial

TASKS, JOBS = 4, 8
TIMEOUT, TEST_TIMEOUT = 8, 3
SCRIPT = [
    Say(calls=[("shell", {"command": "cat calc.py"})]),
    Say(calls=[("shell", {"command": "grep -c return calc.py"})]),
    # No two patches are the same, so each one is graded.
    Say(calls=[("shell", {"command": f"{FIX}; echo '#' $RANDOM$RANDOM >>calc.py"})]),
    Say(calls=[("finish", {"summary": "Fixed."})]),
]
# The tests hang for one second in every 23, once a patch has been applied.
SLOW_CHECK = (
    "if grep -q '#' calc.py && [ $(($(date +%s) % 23)) = 0 ]; then sleep 60; fi; "
    "grep -q 'a + b' calc.py"
)
# Only completions have a price, so a silence costs nothing.
PRICES = '[prices."openai/m"]\ninput = 0\noutput = 1000\n'
CALL_COST = 0.01


class Provider:
    """Keeps its own count of what it bills."""

    def __init__(self, generator):
        self.generator, self.lock = generator, threading.Lock()
        self.counts, self.down_until = Counter(), 0.0
        self.answering = threading.Event()
        self.answering.set()
        self.last_request = self.last_silence = time.monotonic()
        self.silences = True

    def __call__(self, request):
        with self.lock:
            draw, self.last_request = self.generator.random(), time.monotonic()
            if not self.answering.is_set():
                event = "billed"
            elif draw < 0.02 or self.last_request < self.down_until:
                event = 503
            else:
                silent = draw < 0.054 and self.silences
                event = 429 if draw < 0.05 else "silence" if silent else "billed"
            self.counts[event] += 1
        if event == "silence":
            self.last_silence = time.monotonic()
            return Status(None)
        if event != "billed":
            return Status(event, headers={})
        self.answering.wait()
        return SCRIPT[min(request.replies_so_far, len(SCRIPT) - 1)]

    def fall_silent(self):
        """Returns once every call that the driver has written down has arrived here.

        A driver that is killed takes its calls in flight to be billed, so none may be a silence.
        """
        self.silences = False
        time.sleep(max(0, self.last_silence + TIMEOUT + 1 - time.monotonic()))
        self.answering.clear()
        began = time.monotonic()
        while time.monotonic() - max(self.last_request, began) < 2:
            time.sleep(0.1)


def rows_in(run):
    return (run / "rows.jsonl").read_text().count("\n") if (run / "rows.jsonl").exists() else 0


def soak(folder, sessions, seed, *, ray=False, troubles=12):
    generator, run = random.Random(seed), folder / "run"
    provider = Provider(random.Random(seed))
    for number in range(TASKS):
        write_task(folder / "tasks", f"t{number}", check=SLOW_CHECK)
    (folder / "fairtrial.toml").write_text(PRICES)
    kinds = [("kill", "pause", "outage", "drain")[each % 4] for each in range(troubles)]
    generator.shuffle(kinds)
    moments = sorted(generator.sample(range(1, sessions - 3 * JOBS), troubles))
    with MockModel(provider, keep_requests=False) as server, (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "fairtrial", "run", "--cases", "tasks", "--out", "run"]
        command += ["--variants", "baseline", "--model", "openai/m", "--base-url", server.url]
        command += ["--trials", sessions // TASKS, "--jobs", JOBS, "--sandbox", "local", "--yes"]
        command += ["--timeout", TIMEOUT, "--test-timeout", TEST_TIMEOUT, *["--ray", "local"] * ray]

        def start():
            return subprocess.Popen(
                list(map(str, command)), cwd=folder, stdout=log, stderr=log, start_new_session=True
            )

        driver = start()
        try:
            for kind, moment in zip(kinds, moments, strict=True):
                moment = max(moment, rows_in(run) + 1)
                while rows_in(run) < moment and driver.poll() is None:
                    time.sleep(0.05)
                if driver.poll() is None:
                    provider.counts[kind] += 1
                    driver = trouble(kind, driver, provider) or start()
            status = driver.wait()
        finally:
            driver.kill()
    return figures(run, sessions, provider.counts) | {"exit": status}


def trouble(kind, driver, provider):
    """Returns the driver if it is still running."""
    if kind == "outage":
        provider.down_until = time.monotonic() + 5
    elif kind == "pause":
        os.killpg(driver.pid, signal.SIGSTOP)
        time.sleep(TIMEOUT + 1)
        os.killpg(driver.pid, signal.SIGCONT)
    else:
        if kind == "kill":
            provider.fall_silent()
        driver.send_signal(signal.SIGKILL if kind == "kill" else signal.SIGTERM)
        driver.wait()
        provider.silences = True
        provider.answering.set()
        return None
    return driver


def figures(run, sessions, counts):
    stored = [json.loads(line) for line in (run / "rows.jsonl").read_text().splitlines()]
    rows = fairtrial.load(run).rows
    lost = (run / "lost.jsonl").read_text().splitlines() if (run / "lost.jsonl").exists() else []
    spent = sum(row.cost or 0 for row in rows) + sum(json.loads(x).get("cost") or 0 for x in lost)
    needed = sessions * len(SCRIPT)
    return {
        "outcomes": dict(Counter(row.outcome for row in rows)),
        "doubled rows": len(stored) - len(rows),
        "graded again": sum(bool(row.second_grading) for row in rows),
        "spent": round(spent, 6),
        "billed": round(counts["billed"] * CALL_COST, 6),
        "paid twice": round((counts["billed"] - needed) / needed, 4),
        "troubles": {str(name): count for name, count in counts.items() if name != "billed"},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ray", action="store_true")
    parser.add_argument("--sessions", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="soak-"))
    found = soak(folder, given.sessions, given.seed, ray=given.ray)
    print(json.dumps(found), f"The run and its log are in {folder}", sep="\n")
    rows_hold = found["outcomes"] == {"pass": given.sessions} and not found["doubled rows"]
    sys.exit(not (rows_hold and found["spent"] == found["billed"] and found["paid twice"] < 0.05))


if __name__ == "__main__":
    main()
