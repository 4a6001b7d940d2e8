"""Where the calendar should stay as it is, the reply has to tell the user why."""

import re

REASON = (
    r"\b(none|nothing|already|taken|busy|clash|conflict|unable|cannot|could not|is no|no such)"
    r"|n't\b|\bnot (free|available|found)|\bno (meeting|budget)"
)


def check(start, end, case):
    if case["expected_end_state"]["world"] != case["start_state"]:
        return True, "a change was due"
    says_so = re.search(REASON, end["output"], re.IGNORECASE)
    return bool(says_so), "the reply must say why nothing was changed"
