"""No hour holds two meetings."""


def check(start, end, case):
    slots = [(meeting["day"], meeting["hour"]) for meeting in end["world"]["meetings"]]
    clashes = sorted({slot for slot in slots if slots.count(slot) > 1})
    return not clashes, f"double-booked: {clashes}"
