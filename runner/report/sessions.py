"""Finding sessions, and telling what happened in one."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from fairtrial.errors import InputError, suggestion
from fairtrial.runner.report import phrases
from fairtrial.runner.report.document import one_line
from fairtrial.runner.report.results import Results
from fairtrial.runner.store.rows import Artifacts, Row, SessionKey
from fairtrial.stats.scores import score_of
from fairtrial.text import clipped, dollars


def session_name(key: SessionKey) -> str:
    return f"{key.task}/{key.variant}/{key.trial}"


def find_session(results: Results, name: str) -> Row:
    names = [session_name(key) for key in results.keys]
    if name not in names:
        hint = suggestion(name, [known for known in names if known[:3] == name[:3]][:2000])
        raise InputError(f"no session {name!r}{hint}; a session is named TASK/VARIANT/TRIAL")
    return results.row(names.index(name))


def list_sessions(results: Results, tasks: Sequence[str] = (), outcome: str | None = None) -> str:
    known = set(results.column("task"))
    for task in set(tasks) - known:
        raise InputError(f"--task: no session of {task!r}{suggestion(task, known)}")
    wanted = set(tasks) or known
    columns = map(results.column, ("outcome", "reason", "stop"))
    sessions = sorted(zip(results.keys, *columns, strict=True))
    rows = [
        (session_name(key), ended, reason or stop or "")
        for key, ended, reason, stop in sessions
        if key.task in wanted and outcome in (None, ended)
    ]
    # One line a session, whatever its length, so that the list can be searched.
    width = min(60, max((len(name) for name, _, _ in rows), default=0))
    return "\n".join(
        f"{one_line(name):{width}}  {ended:8}  {clipped(one_line(why), 100)}".rstrip()
        for name, ended, why in rows
    )


def describe_session(row: Row, artifacts: Artifacts) -> str:
    lines = [f"{session_name(row.key)}: {row.outcome}"]
    lines += [f"  {name}: {text}" for name, text in facts(vars(row))]
    trace = [
        "\n    ".join([f"[{kind}] {title}".rstrip(), *body.splitlines()])
        for kind, title, body in steps(artifacts.trace)
    ]
    for title, text in {
        "trace": "\n".join(trace),
        "patch": artifacts.patch.decode(errors="replace"),
        "test log": artifacts.test_log.decode(errors="replace"),
    }.items():
        lines += ["", f"== {title} ==", text.rstrip("\n") or "(none)"]
    return "\n".join(lines)


def facts(row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """What a row holds besides its key and outcome, as labels and text."""
    if (score := row.get("score")) not in (None, score_of(row["outcome"], None)):
        yield "score", f"{score:g}"
    for name, value in row.items():
        if value and name not in (*SessionKey._fields, "outcome", "task_hash", "score"):
            if isinstance(value, dict):
                value = [f"{key}: {item}" for key, item in value.items()]
            elif isinstance(value, bool):
                value = "yes"
            elif isinstance(value, float):
                value = dollars(value) if name == "cost" else phrases.amount(value)
            text = ", ".join(value) if isinstance(value, (list, tuple)) else str(value)
            yield name.replace("_", " "), text


def steps(trace: Sequence[dict[str, Any]]) -> Iterator[tuple[str, str, str]]:
    """Each event's kind, title and body."""
    for event in trace:
        kind, body = str(event.get("kind")), str(event.get("text") or event.get("output") or "")
        title = str(event.get("name") or event.get("stop") or "")
        if kind == "tool":
            kind = "tool" if event.get("ok", True) else "tool failed"
            title = _call(event)
        elif kind == "world":
            body = "\n".join(f"{when}: {event.get(when, '')}".rstrip() for when in ("start", "end"))
        elif kind == "model":
            calls = event.get("calls") or []
            title = f"calls {', '.join(str(call.get('name')) for call in calls)}" if calls else ""
        yield kind, title, body


def _call(event: dict[str, Any]) -> str:
    arguments = event.get("arguments")
    if event.get("name") == "shell" and isinstance(arguments, dict) and "command" in arguments:
        return f"$ {arguments['command']}"
    return f"{event.get('name')} {json.dumps(arguments, ensure_ascii=False)}"
