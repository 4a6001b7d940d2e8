import pytest

from fairtrial.runner.models import clock


@pytest.fixture
def now(monkeypatch):
    reading = [100.0]
    monkeypatch.setattr(clock, "awake_time", lambda: reading[0])
    return reading


def test_waits_that_overlap_are_left_out_once(now):
    timer = clock.Clock(60)
    now[0] += 1
    with timer.stopped():
        now[0] += 10
        with timer.stopped():
            now[0] += 10
        assert timer.elapsed == 1
    now[0] += 2
    assert timer.elapsed == 3


def test_two_failed_calls_side_by_side_give_their_time_back_once(now):
    timer = clock.Clock(60)
    now[0] += 30
    timer.rewind(10)
    timer.rewind(12)
    assert timer.elapsed == 10
