"""A side effect that the calendar does not show: a meeting added and removed still sent notices."""


def check(start, end, case):
    told = {guest.lower() for guest in end["world"]["notified"]}
    expected = set(case["expected_end_state"]["world"]["notified"])
    return told == expected, f"notices went to {sorted(told)}, and were due to {sorted(expected)}"
