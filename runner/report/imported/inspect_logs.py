"""Reads an Inspect log. A sample is a task, and an epoch is a trial."""

import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.runner.report.imported import events
from fairtrial.runner.report.imported.inspect_files import (
    InspectConversation,
    InspectHeader,
    InspectHeadline,
    InspectSample,
    InspectUsage,
    open_log,
)
from fairtrial.runner.report.imported.results import (
    MAX_SESSIONS,
    Fields,
    Imported,
    absent,
    brief,
    excluded,
    is_agents_error,
    is_usable,
    known_sum,
    scored,
)
from fairtrial.runner.store.rows import Artifacts, SessionKey
from fairtrial.text import count

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_STOPS = {"message": "steps", "turn": "steps", "token": "tokens", "working": "time"}
# These change how fast an evaluation goes, and not what the model says.
_INCIDENTAL = ("max_connections", "max_retries", "timeout", "attempt_timeout", "batch", "cache")


def without_retried(logs: Iterable[Path]) -> list[Path]:
    """A retry writes a new log with the same task id, and copies the finished samples into it."""
    specifications = {path: open_log(path).header.eval for path in logs}
    by_age = sorted(specifications.items(), key=lambda item: item[1].created)
    return sorted({(each.task_id or path, each.model): path for path, each in by_age}.values())


def read_log(path: Path) -> Imported:
    log = open_log(path)
    header, specification = log.header, log.header.eval
    # A sample that was run again is logged again, and the later entry stands.
    samples = {(sample.id, sample.epoch): sample for sample in log.samples()}
    if not samples:
        raise InputError(f"{path}: this Inspect log has no samples; its status is {header.status}")
    values = {key: _values(sample) for key, sample in samples.items()}
    names = list(dict.fromkeys(name for own in values.values() for name in own))
    main = _main_score(header, names)
    found = {key: _fields(sample, values[key], main) for key, sample in samples.items()}
    ids, epochs = specification.dataset.sample_ids or [], specification.config.get("epochs") or 1
    if not isinstance(epochs, int):
        raise InputError(f"{path}: epochs: expected a whole number, not {epochs!r}")
    if len(ids) * epochs > MAX_SESSIONS:
        raise InputError(f"{path}: epochs: a log may plan at most {MAX_SESSIONS:,} sessions")
    lacking = absent(header.status == "success")
    found = {(each, epoch + 1): lacking for each in ids for epoch in range(epochs)} | found
    variant = "+".join(filter(None, [specification.solver, specification.model]))
    prefix = specification.task.rpartition("/")[2] + "/"

    def artifacts(key: SessionKey) -> Artifacts:
        try:
            conversation = log.conversation(key.task.removeprefix(prefix), key.trial)
        except InputError as error:
            return Artifacts(trace=(events.unreadable(error),))
        return _artifacts(conversation) if conversation else Artifacts()

    notes = [] if header.status == "success" else [f"has not finished: it is {header.status!r}"]
    if len(names) > 1:
        notes.append(f"has {len(names)} scores; {main} decides, and the others are metrics")
    if retried := sum(bool(each.retries or each.error_retries) for each in samples.values()):
        notes.append(f"ran {count(retried, 'sample')} again after an error")
    settings = {
        k: v for k, v in specification.model_generate_config.items() if k not in _INCIDENTAL
    }
    return Imported(
        [
            fields | {"task": prefix + sample, "variant": variant, "trial": epoch}
            for (sample, epoch), fields in found.items()
        ],
        artifacts,
        unplaced={variant: max(0, header.results.total_samples - len(found))}
        if header.results
        else {},
        definitions={variant: digest([specification.solver_args, settings])},
        conditions={k: v for k, v in specification.config.items() if v and k.endswith("_limit")},
        notes=notes,
    )


def _values(sample: InspectSample) -> dict[str, Any]:
    """Each scorer's value. One with several parts gives a `SCORER.PART` for each."""
    values: dict[str, Any] = {}
    for scorer, score in (sample.scores or {}).items():
        if isinstance(score.value, dict):
            values |= {f"{scorer}.{part}": value for part, value in score.value.items()}
        else:
            values[scorer] = score.value
    return values


def _main_score(header: InspectHeader, names: list[str]) -> str | None:
    """The log's headline score, or else its first, which is the one that Inspect shows."""
    headline = (header.results and header.results.headline) or header.eval.headline_metric
    headline = headline or InspectHeadline()
    for wanted in (f"{headline.scorer}.{headline.score}", headline.scorer, headline.score):
        for name in names:
            if wanted in (name, *name.split(".", 1)):
                return name
    return names[0] if names else None


def _number(value: Any) -> float:
    """As Inspect converts a score, except that what it cannot convert is NaN here and not 0."""
    if isinstance(value, list):
        parts = list(map(_number, value))
        return fmean(parts) if parts and all(map(is_usable, parts)) else math.nan
    if isinstance(value, str):
        value = _GRADES.get(value, _WORDS.get(value.lower(), value))
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _fields(sample: InspectSample, values: dict[str, Any], main: str | None) -> Fields:
    # Summaries shorten the input and respace it, so only the letters of its start are compared.
    start = "".join(events.text_in(sample.input)[:2000].split())[:200]
    seconds = sample.total_time
    return {
        "seconds": seconds if seconds and seconds > 0 and is_usable(seconds) else None,
        "steps": sample.turn_count,
        "task_hash": f"inspect:{digest(start)}" if len(start.strip(".")) > 0 else None,
        **_usage(sample),
        **_verdict(sample, values, main),
    }


def _usage(sample: InspectSample) -> Fields:
    if not (usages := list((sample.model_usage or {}).values())):
        return {}
    grader = (sample.role_usage or {}).get("grader") or InspectUsage()

    def own(name: str) -> Any:
        total = known_sum([getattr(usage, name) for usage in usages])
        return total and max(0, total - (getattr(grader, name) or 0))

    return {
        "tokens": own("total_tokens"),
        # Whether `input_tokens` includes the cached ones depends on the provider and the release.
        "prompt_tokens": max(0, own("total_tokens") - own("output_tokens")),
        "cached_tokens": own("input_tokens_cache_read"),
        "reasoning_tokens": own("reasoning_tokens"),
        "cost": own("total_cost"),
    }


def _verdict(sample: InspectSample, values: dict[str, Any], main: str | None) -> Fields:
    error, limit = sample.error, sample.limit
    error = str(error.get("message") or "an error") if isinstance(error, dict) else error
    limit = str(limit.get("type")) if isinstance(limit, dict) else limit
    if sample.invalidation:
        return excluded("harness", "it was marked as invalid")
    if limit == "operator":
        return excluded("harness", "an operator stopped it")
    if error and not is_agents_error(error):
        return excluded("harness", error)
    stop = _STOPS.get(limit, limit) if limit else "error" if error else "finished"
    ending = {"stop": stop, "reason": brief(error) if error else None}
    numbers = {name: n for name, value in values.items() if is_usable(n := _number(value))}
    if main in numbers:
        return scored(numbers.pop(main)) | ending | {"metrics": numbers or None}
    if error:
        return {"outcome": "fail"} | ending
    if main in values:
        return excluded("grading", f"its score, {values[main]!r}, is not a number")
    return excluded("grading", "it was not scored")


def _artifacts(conversation: InspectConversation) -> Artifacts:
    scores = (conversation.scores or {}).items()
    log = "\n".join(f"{name}: {each.value}\n{each.explanation or ''}" for name, each in scores)
    return Artifacts(trace=tuple(_events(conversation)), test_log=log.encode(errors="replace"))


def _events(conversation: InspectConversation) -> Iterator[events.Event]:
    def whole(content: Any) -> Any:
        if isinstance(content, list):
            return list(map(whole, content))
        if isinstance(content, dict):
            return {key: whole(item) for key, item in content.items()}
        if isinstance(content, str) and content.startswith("attachment://"):
            return conversation.attachments.get(content.removeprefix("attachment://"), content)
        return content

    calls: dict[str, events.Event] = {}
    for message in conversation.messages:
        content = whole(message.content)
        if message.role == "assistant":
            made = message.tool_calls or ()
            calls = {str(c.id): events.call(c.function, whole(c.arguments)) for c in made}
            yield events.reply(content, calls.values())
        elif message.role == "tool":
            output = [content, (message.error or {}).get("message")]
            yield events.tool_result(
                calls.get(str(message.tool_call_id)), output, not message.error
            )
        else:
            yield events.said(message.role, content)
