"""The money buys rows, outages are waited out, and a stopped run keeps what it paid for."""

import json
import runpy
import signal
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from drivers import started, stored, wait_for
from mock_model import SILENCE, MockModel, Say, Status
from projects import FIX, write_task

import fairtrial
from fairtrial.runner.driver.progress import Watcher
from fairtrial.runner.models import meter
from fairtrial.runner.store.folder import RunFolder

pytestmark = pytest.mark.isolated

LOOK = Say(calls=[("shell", {"command": "cat calc.py"})])
SCRIPT = [LOOK, LOOK, Say(calls=[("shell", {"command": FIX})]), Say("Done.")]
PRICES = '[prices."openai/m"]\ninput = 0\noutput = 1000\n'
CALL, SESSION = 0.01, 0.04


def right(request):
    return SCRIPT[request.replies_so_far]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(meter, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(meter, "LONGEST_PAUSE", 0.2)
    (tmp_path / "fairtrial.toml").write_text(PRICES)
    write_task(tmp_path / "tasks")


def run(server, **options):
    usual = {"cases": "tasks", "out": "run", "sandbox": "local", "variants": "baseline"}
    usual |= {"model": "openai/m", "base_url": server.url, "yes": True, "trials": 1}
    return fairtrial.run(**usual | options)


def command(server, *more):
    words = "run --cases tasks --out run --sandbox local --variants baseline --model openai/m --yes"
    return [*words.split(), "--base-url", server.url, *more]


def outcomes():
    return Counter(row.outcome for row in fairtrial.load("run").rows)


def spent():
    folder = RunFolder(Path("run"))
    return sum(each.cost or 0 for each in [*folder.rows, *folder.ungraded.values(), *folder.lost])


@pytest.mark.parametrize("jobs", [1, 16, 200])
def test_a_cap_ends_in_rows_that_can_be_compared(jobs):
    cap = 50 * SESSION
    with MockModel(right) as server, pytest.raises(fairtrial.Incomplete, match="--max-cost"):
        run(server, variants="baseline,baseline+loop", trials=150, jobs=jobs, max_cost=cap)
    rows = fairtrial.load("run").rows
    assert server.served * CALL <= cap + 1e-9 and sum(row.cost for row in rows) >= 0.9 * cap
    assert set(Counter(row.trial for row in rows).values()) == {2}


def test_a_cap_is_passed_by_one_call_at_most_and_what_it_paid_for_is_used_later():
    with MockModel(right) as server:
        with pytest.raises(fairtrial.Incomplete, match="--max-cost"):
            run(server, trials=8, jobs=8, max_cost=1.5 * CALL)
        assert server.served == 2
        run(server, trials=8, jobs=8, max_cost=1)
    assert (outcomes(), server.served) == ({"pass": 8}, 32)
    assert spent() == pytest.approx(32 * CALL)
    assert list(Path("run").rglob("replies.jsonl")) == []


def test_grading_goes_on_at_the_cap():
    with MockModel(right) as server:
        run(server, trials=2, max_cost=2 * SESSION)
        run(server, trials=2, max_cost=2 * SESSION, regrade=True)
    assert (outcomes(), server.served) == ({"pass": 2}, 8)


class Listener(Watcher):
    def __init__(self):
        self.said = []

    def say(self, message):
        self.said.append(message)


@pytest.mark.parametrize("fault", [Status(503, headers={}), Status(500), SILENCE])
def test_an_outage_longer_than_the_time_limit_is_waited_out(fault, monkeypatch):
    monkeypatch.setattr(meter, "SILENCE_SECONDS", 2)
    until, served, listener = [], [], Listener()

    def provider(request):
        if request.replies_so_far == 2 and not until:
            until.append(time.monotonic() + 7)
        if until and time.monotonic() < until[0]:
            return fault
        served.extend(["a session's"] * bool(request.body.get("tools")))
        return right(request)

    with MockModel(provider) as server:
        run(server, trials=2, timeout=6, watcher=listener)
    assert (outcomes(), len(served)) == ({"pass": 2}, 8)
    assert any(line.startswith("Waiting for openai/m") for line in listener.said)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (Status(503), "--max-wait"),
        (Status(429, headers={"retry-after": "3600"}), "--max-wait"),
        (Status(401), "HTTP 401"),
        (Status(402, "insufficient credits"), "HTTP 402"),
    ],
)
def test_a_lasting_fault_stops_the_run_and_the_same_options_finish_it(fault, cause):
    with MockModel([*SCRIPT, LOOK, LOOK, fault]) as server:
        with pytest.raises(fairtrial.Incomplete, match=cause):
            run(server, trials=2, jobs=1, max_wait=1)
        assert outcomes() == {"pass": 1}
        server.script, server.served = right, 0
        run(server, trials=2, jobs=1, max_wait=1)
    assert (outcomes(), server.served) == ({"pass": 2}, 2)


def test_a_request_that_always_breaks_the_server_is_no_outage():
    write_task(Path("tasks"), "poison", task="poison")

    def provider(request):
        return Status(500) if "poison" in json.dumps(request.body) else right(request)

    with MockModel(provider) as server:
        with pytest.raises(fairtrial.Incomplete, match="HTTP 500"):
            run(server, jobs=1)
        run(server, jobs=1)
    assert outcomes() == {"pass": 1, "excluded": 1}


def test_the_calls_in_flight_adapt_to_a_rate_limit():
    in_flight, refused = threading.Semaphore(3), []

    def provider(request):
        if not in_flight.acquire(blocking=False):
            refused.append(request)
            return Status(429)
        time.sleep(0.15)
        in_flight.release()
        return right(request)

    with MockModel(provider) as server:
        run(server, trials=24, jobs=24)
    assert outcomes() == {"pass": 24} and len(refused) < 24 * len(SCRIPT)


def test_stored_replies_are_used_only_while_the_commands_give_the_same_results():
    script = [LOOK, Say(calls=[("shell", {"command": "date +%N"})]), *SCRIPT[2:]]
    with MockModel([*script[:3], Status(401)]) as server:
        with pytest.raises(fairtrial.Incomplete):
            run(server)
        server.script, server.served = lambda request: script[request.replies_so_far], 0
        (row,) = run(server).rows
    assert (row.outcome, row.cost, server.served) == ("pass", pytest.approx(SESSION), 2)
    assert spent() == pytest.approx(5 * CALL)


def holding_the_third_call(gate):
    def provider(request):
        if request.replies_so_far == 2:
            gate.wait()
        return right(request)

    return provider


@pytest.mark.parametrize("signals", [[signal.SIGTERM], [signal.SIGINT], [signal.SIGINT] * 2])
def test_the_first_signal_drains_and_the_second_ends_the_sessions(tmp_path, signals):
    gate = threading.Event()
    with MockModel(holding_the_third_call(gate)) as server:
        argv = command(server, "--trials", "5", "--jobs", "2")
        with started(tmp_path, argv) as process:
            wait_for(lambda: server.served == 6)
            process.send_signal(signals[0])
            assert any("waiting for 2 paid sessions" in line for line in process.stderr)
            for second in signals[1:]:
                process.send_signal(second)
                process.wait()
            gate.set()
            assert process.wait() == 130
    assert len(stored(tmp_path)) == (2 if len(signals) == 1 else 0)
    assert spent() == pytest.approx(server.served * CALL)


def test_a_killed_driver_has_written_down_the_calls_in_flight(tmp_path):
    gate = threading.Event()
    with MockModel(holding_the_third_call(gate)) as server:
        with started(tmp_path, command(server, "--trials", "1")):
            wait_for(lambda: server.served == 3)
            wait_for(lambda: next(tmp_path.rglob("replies.jsonl")).read_text().count("\n") == 2)
        gate.set()
        run(server)
    assert (outcomes(), server.served) == ({"pass": 1}, 5)
    assert spent() == pytest.approx(5 * CALL)


def test_a_hangup_and_a_closed_pipe_end_nothing(tmp_path):
    gate = threading.Event()
    with MockModel(holding_the_third_call(gate)) as server:
        argv = command(server, "--trials", "2", "--jobs", "1")
        with started(tmp_path, argv) as process:
            wait_for(lambda: server.served == 3)
            process.stderr.close()
            process.send_signal(signal.SIGHUP)
            gate.set()
            assert process.wait() == 0
    assert outcomes() == {"pass": 2}


def test_a_short_soak(tmp_path):
    soak = runpy.run_path(Path(fairtrial.__file__).parents[2] / "benchmarks" / "soak.py")["soak"]
    (tmp_path / "soak").mkdir()
    found = soak(tmp_path / "soak", 120, seed=3, troubles=4)
    assert (found["exit"], found["outcomes"], found["doubled rows"]) == (0, {"pass": 120}, 0)
    assert found["spent"] == found["billed"] and found["paid twice"] < 0.05
