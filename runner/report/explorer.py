"""The data behind the page's grid: every session, and as many traces as fit."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from fairtrial.runner.report.document import one_line
from fairtrial.runner.report.results import Results
from fairtrial.runner.report.sessions import facts, steps
from fairtrial.runner.store.rows import SessionKey
from fairtrial.text import both_ends, clipped, printable

MAX_SESSIONS = 250_000
_OUTCOMES = {"fail": 0, "pass": 1, "excluded": 2}
_STEP_CHARACTERS = 4000
_FILE_CHARACTERS = 40_000
_MAX_STEPS = 400
_GAP = "[{} left out; `fairtrial show` has them]"


@dataclass(frozen=True)
class Explorer:
    # JSON that is safe inside a script element. The page parses the details only on demand.
    outline: str
    details: str
    # Sessions whose details did not fit.
    left_out: int


def explorer_data(results: Results, budget: int, most_details: int | None) -> Explorer | None:
    """None when even the bare sessions are too many for a page."""
    if not 0 < len(results) <= MAX_SESSIONS:
        return None
    tasks = {task: place for place, task in enumerate(sorted(set(results.column("task"))))}
    variants = {variant: place for place, variant in enumerate(results.variants)}
    columns = map(results.column, ("task", "variant", "trial", "outcome"))
    sessions = [
        (tasks[task], variants[variant], trial, _OUTCOMES[outcome])
        for task, variant, trial, outcome in zip(*columns, strict=True)
    ]
    labels = (results.labels.get(task) for task in tasks)
    first_lines = [one_line(own.first_line or "") if own else "" for own in labels]
    names = [[*map(one_line, tasks)], [*map(one_line, variants)]]
    outline = _embedded([*names, sessions, results.columns.get("score"), first_lines])
    budget -= len(outline)
    if budget < 0:
        return None
    has_details = results.columns.keys() > {*SessionKey._fields, "outcome"}
    order = _most_useful_first(sessions) if has_details else []
    details = []
    for position in order[:most_details]:
        entry = f'"{position}":{_embedded(_details(results, position))}'
        budget -= len(entry) + 1
        if budget < 0:
            break
        details.append(entry)
    return Explorer(outline, "{" + ",".join(details) + "}", len(order) - len(details))


def _most_useful_first(sessions: list[tuple[int, int, int, int]]) -> list[int]:
    """One session of each outcome per cell before any repeat, and tasks that disagree first."""
    outcomes: dict[int, set[int]] = defaultdict(set)
    seen: dict[tuple[int, int, int], int] = defaultdict(int)
    repeats = []
    for task, variant, _, outcome in sessions:
        outcomes[task].add(outcome)
        repeats.append(seen[task, variant, outcome])
        seen[task, variant, outcome] += 1

    def rank(position: int) -> tuple[bool, bool, int, int]:
        task = sessions[position][0]
        always_passed = outcomes[task] == {_OUTCOMES["pass"]}
        return always_passed, len(outcomes[task]) == 1, repeats[position], task

    return sorted(range(len(sessions)), key=rank)


def _details(results: Results, position: int) -> dict[str, Any]:
    row = results.fields(position)
    details: dict[str, Any] = {"facts": [(name, _ends(text)) for name, text in facts(row)]}
    if design := results.design(row["variant"]).factorial:
        on = ", ".join(design.factors_on(row["task"])) or "none"
        details["facts"].insert(0, ("factors on", printable(on)))
    if artifacts := results.kept(results.keys[position]):
        lines = steps(artifacts.trace)
        shown = [
            (kind, printable(clipped(title, 1000)), _ends(body)) for kind, title, body in lines
        ]
        if (extra := len(shown) - _MAX_STEPS) > 0:
            shown[_MAX_STEPS // 2 : -_MAX_STEPS // 2] = [
                ("...", _GAP.format(f"{extra:,} steps"), "")
            ]
        details["steps"] = shown
        for name, content in {"patch": artifacts.patch, "log": artifacts.test_log}.items():
            details[name] = _ends(content.decode(errors="replace"), _FILE_CHARACTERS)
    return details


def _ends(text: str, most: int = _STEP_CHARACTERS) -> str:
    return printable(both_ends(text, most, _GAP.format("{} characters")))


def _embedded(value: object) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
