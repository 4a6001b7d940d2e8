"""A code check. `start` and `end` are each {"world": ..., "output": ...}; `case` is the case."""


def check(start, end, case):
    if end["world"] == case["expected_end_state"]["world"]:
        return True, "the world is as expected"
    if end["world"] == start["world"]:
        return False, "nothing changed"
    return False, "the world changed, but not as expected"
