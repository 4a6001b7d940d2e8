"""The right guests are in the right slots. Titles and order are free."""


def slots(world):
    return sorted((m["day"], m["hour"], m["guest"].lower()) for m in world["meetings"])


def check(start, end, case):
    found, expected = slots(end["world"]), slots(case["expected_end_state"]["world"])
    return found == expected, f"expected {expected}, found {found}"
