"""What a report must say of an authored suite: which cases and judges do not count, and why."""

from collections.abc import Iterator

from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sample import set_apart
from fairtrial.text import count, listed

_CURES = {
    "unscreened": "`fairtrial cases screen` screens them",
    "unread": "a person reads them with `fairtrial cases review`",
}


def judge_caveats(results: Results) -> Iterator[str]:
    for name, doubt in sorted(_doubts(results).items()):
        yield (
            f"JUDGE NOT COUNTED. The judge {name} {doubt.removesuffix('.')}. "
            "The failures that it looks for lower no pass rate here."
        )


def case_caveats(results: Results) -> Iterator[str]:
    groups = results.groups.values()
    waiting = {
        "unscreened": sum(not group.screened for group in groups),
        "unread": sum(group.read is False for group in groups),
    }
    for state, number in waiting.items():
        if number:
            cases = count(number, f"{state} case")
            yield f"Not counted in any rate, verdict or gate: {cases}; {_CURES[state]}."
    shares = {group.category: group.share for group in groups if not set_apart(group)}
    if groups and not shares:
        cure = " After that, the same command counts these sessions." * any(waiting.values())
        yield (
            "No quality-estimate case that is screened and read was run, so there is no estimate "
            f"of quality.{cure}"
        )
    elif 0 < sum(shares.values()) < 0.995:
        yield f"The pass rate covers categories that are {sum(shares.values()):.0%} of traffic."


def ungated_cases(results: Results, saved: Results) -> dict[str, list[str]]:
    """A reading is of a case's content, so one made since the saved run holds for that run too."""
    both = [*saved.groups.items(), *results.groups.items()]
    unscreened = {task for task, group in both if not group.screened}
    latest = {task: group.read for task, group in both if group.read is not None}
    unread = {task for task, is_read in latest.items() if not is_read}
    found = {"unscreened": sorted(unscreened), "unread": sorted(unread)}
    return {state: tasks for state, tasks in found.items() if tasks}


def gate_doubt(results: Results, saved: Results) -> str | None:
    """Why the state of the suite leaves the gate unable to decide, if it does."""
    ungated = ungated_cases(results, saved)
    shared = set(results.column("task")) & set(saved.column("task"))
    if shared and shared <= {task for tasks in ungated.values() for task in tasks}:
        cures = ", and ".join(_CURES[state] for state in ungated)
        return f"every case is {' or '.join(ungated)}; {cures}"
    counted = {
        name
        for group in saved.groups.values()
        for name, standing in group.judges.items()
        if standing.accuracy
    }
    if stopped := sorted(counted & _doubts(results).keys()):
        return f"the judge {listed(stopped)} counted in the saved run, and no longer does"
    return None


def _doubts(results: Results) -> dict[str, str]:
    standings = [item for group in results.groups.values() for item in group.judges.items()]
    known = {name for name, _ in standings}
    # Results that record no standing still show it: a judge that counts lets only a "no" pass.
    sessions = zip(results.columns.get("judges", ()), results.column("outcome"), strict=False)
    return {
        name: "was not calibrated when these sessions ran"
        for answers, outcome in sessions
        if answers and outcome == "pass"
        for name, answer in answers.items()
        if answer is not False and name not in known
    } | {name: standing.doubt for name, standing in standings if standing.doubt}
