"""Reads the per-task files of the OpenHands Index, and an OpenHands evaluation's `output.jsonl`."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.readers import json_records
from fairtrial.records import Record
from fairtrial.runner.report.imported import events
from fairtrial.runner.report.imported.official import official_verdicts
from fairtrial.runner.report.imported.results import (
    Amount,
    Count,
    Fields,
    Foreign,
    Imported,
    Name,
    brief,
    excluded,
    is_agents_error,
    is_usable,
    parsed,
    scored,
)
from fairtrial.runner.store.rows import Artifacts, SessionKey

OUTPUT = "output.jsonl"
_UNGRADED = excluded("grading", "it has no verdict")


class IndexEntry(Foreign):
    resolved: bool | None
    cost: Amount | None = None


class OpenHandsUsage(Foreign):
    prompt_tokens: Count = 0
    completion_tokens: Count = 0
    cache_read_tokens: Count | None = None
    reasoning_tokens: Count | None = None


class OpenHandsMetrics(Foreign):
    accumulated_cost: Amount | None = None
    accumulated_token_usage: OpenHandsUsage | None = None
    token_usages: list[Foreign] = []


class OpenHandsModel(Foreign):
    model: Name | None = None


class OpenHandsSettings(Foreign):
    llm: OpenHandsModel | None = None
    llm_config: OpenHandsModel | None = None
    max_iterations: Count | None = None


class OpenHandsReport(Foreign):
    resolved: bool | None = None
    empty_generation: bool = False
    error_eval: bool = False
    test_timeout: bool = False


class OpenHandsResult(Foreign):
    git_patch: str | None = None
    report: OpenHandsReport | None = None
    resolved: bool | None = None
    score: Any = None


class OpenHandsOutput(Foreign):
    instance_id: Name
    attempt: int = 1
    test_result: OpenHandsResult | None = None
    report: OpenHandsReport | None = None
    metadata: OpenHandsSettings | None = None
    metrics: OpenHandsMetrics | None = None
    error: str | None = None


def is_index(record: Record) -> bool:
    entries = record.fields.values()
    return all(isinstance(e, dict) for e in entries) and any("resolved" in e for e in entries)


def is_output(record: Record) -> bool:
    return {"instance_id", "test_result"} <= record.fields.keys()


def read_index(path: Path, record: Record) -> Imported:
    # The Index keeps these as MODEL/instance_results/BENCHMARK.json.
    folder = path.absolute().parent
    variant = folder.parent.name if folder.name == "instance_results" else path.stem
    rows = []
    for task, fields in record.fields.items():
        entry = parsed(IndexEntry, fields, f"{path}: {task}")
        verdict = _UNGRADED if entry.resolved is None else scored(float(entry.resolved))
        rows.append(verdict | {"task": task, "variant": variant, "trial": 1, "cost": entry.cost})
    return Imported(rows)


def read_output(path: Path, records: Iterable[Record]) -> Imported:
    outputs = {task: output for task, output, _ in _standing(path, records)}
    verdicts, size = _graded_beside(path)
    verdicts |= {task: own for task, output in outputs.items() if (own := _verdict(output))}
    if not verdicts:
        raise InputError(
            f"{path}: these OpenHands sessions are not graded; put the harness's report beside "
            f"them as {path.stem}.report.json"
        )
    settings = next((o.metadata for o in outputs.values() if o.metadata), OpenHandsSettings())
    model = settings.llm or settings.llm_config
    variant = (model and model.model) or path.absolute().parent.name
    key = {"variant": variant, "trial": 1}
    rows = [
        key | {"task": task} | _fields(outputs.get(task), verdicts.get(task, _UNGRADED))
        for task in outputs | verdicts
    ]

    @cache
    def everything() -> dict[str, Artifacts]:
        standing = _standing(path, json_records(path) if path.is_file() else ())
        return {task: _artifacts(output, record) for task, output, record in standing}

    def artifacts(key: SessionKey) -> Artifacts:
        return everything().get(key.task, Artifacts())

    attempts = max(output.attempt for output in outputs.values())
    return Imported(
        rows,
        artifacts,
        conditions={"max_iterations": settings.max_iterations},
        notes=[f"gave a task up to {attempts} attempts, of which one counts"] * (attempts > 1),
        benchmark_size=size,
    )


def _standing(
    path: Path, records: Iterable[Record]
) -> Iterator[tuple[str, OpenHandsOutput, Record]]:
    """Sessions, each of which replaces any before it on the same task.

    Those that ended in an error are kept in a second file, and would otherwise vanish.
    """
    errors = path.with_name(f"{path.stem}_errors.jsonl")
    for record in chain(json_records(errors) if errors.is_file() else (), records):
        output = parsed(OpenHandsOutput, record.fields, record.where)
        yield output.instance_id, output, record


def _graded_beside(path: Path) -> tuple[dict[str, Fields], int | None]:
    for report in (path.with_suffix(".report.json"), path.with_name("report.json")):
        if report.is_file() and (record := next(json_records(report), None)):
            return official_verdicts(record)
    remote = path.with_suffix(".swebench_eval.jsonl")
    graded = _standing(remote, json_records(remote)) if remote.is_file() else ()
    return {task: own for task, output, _ in graded if (own := _verdict(output))}, None


def _verdict(output: OpenHandsOutput) -> Fields | None:
    result = output.test_result or OpenHandsResult()
    report = output.report or result.report or OpenHandsReport(resolved=result.resolved)
    if report.empty_generation:
        return {"outcome": "fail", "reason": "empty patch"}
    if not report.resolved and (report.error_eval or report.test_timeout):
        return excluded("harness", "the harness gave no verdict", "patch")
    score = result.score if report.resolved is None else report.resolved
    return scored(float(score)) if isinstance(score, (int, float)) and is_usable(score) else None


def _fields(output: OpenHandsOutput | None, verdict: Fields) -> Fields:
    if output is None:
        return verdict
    if output.error and not is_agents_error(output.error):
        verdict = excluded("harness", output.error)
    elif output.error:
        was_graded = verdict["outcome"] != "excluded"
        verdict = verdict if was_graded else {"outcome": "fail"}
        verdict = verdict | {"stop": "error", "reason": brief(output.error)}
    metrics = output.metrics or OpenHandsMetrics()
    # OpenHands writes a cost of 0 for a model whose price it does not know.
    fields = verdict | {"cost": metrics.accumulated_cost or None}
    if usage := metrics.accumulated_token_usage:
        fields |= {
            "tokens": usage.prompt_tokens + usage.completion_tokens,
            "prompt_tokens": usage.prompt_tokens,
            "cached_tokens": usage.cache_read_tokens,
            "reasoning_tokens": usage.reasoning_tokens,
            "steps": len(metrics.token_usages) or None,
        }
    return fields


def _artifacts(output: OpenHandsOutput, record: Record) -> Artifacts:
    patch = (output.test_result and output.test_result.git_patch) or ""
    history = record.fields.get("history")
    # The oldest releases wrote pairs of an action and its observation.
    pairs = (
        e if isinstance(e, list) else [e] for e in (history if isinstance(history, list) else ())
    )
    flat = (event for pair in pairs for event in pair if isinstance(event, dict))
    return Artifacts(patch.encode(errors="replace"), tuple(_events(flat)))


def _events(history: Iterable[Fields]) -> Iterator[events.Event]:
    """An event has a `kind` since the SDK. Before it, it names an `action` or an `observation`."""
    calls: dict[str, events.Event] = {}
    for event in history:
        kind, action, source = event.get("kind"), event.get("action"), event.get("source")
        arguments = given if isinstance(given := event.get("args"), dict) else {}
        if kind == "SystemPromptEvent" or action == "system":
            yield events.said("system", event.get("system_prompt") or arguments.get("content"))
        elif kind == "MessageEvent" or action == "message":
            content = event.get("llm_message") or arguments.get("content")
            yield events.reply(content) if source == "agent" else events.said("user", content)
        elif kind == "ActionEvent":
            called = calls[str(event.get("tool_call_id"))] = events.call(
                event.get("tool_name"), action
            )
            yield events.reply(event.get("thought"), [called])
        elif action and source == "agent":
            rest = {name: value for name, value in arguments.items() if name != "thought"}
            called = calls[str(event.get("id"))] = events.call(action, rest)
            yield events.reply(arguments.get("thought"), [called])
        elif kind in ("ObservationEvent", "AgentErrorEvent"):
            content = event.get("observation") or event.get("error")
            answered = calls.get(str(event.get("tool_call_id")))
            yield events.tool_result(answered, content, kind == "ObservationEvent")
        elif not kind and event.get("observation") and event.get("content"):
            answered = calls.get(str(event.get("cause")))
            yield events.tool_result(answered, event["content"], event["observation"] != "error")
