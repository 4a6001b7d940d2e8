"""Names the variants and tasks of a Harbor job, which has no unique name for either."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from fairtrial.hashing import digest
from fairtrial.runner.report.imported.harbor_trial import HarborAgent

# These say how a job is scheduled and logged, and not how its agent behaves.
_INCIDENTAL = ("n_concurrent", "concurrency_group", "include_logs", "exclude_logs")
_SECRET = re.compile(r"key|secret|password|auth|credential|token$", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"[\w.-]{1,24}")


def definition_of(agent: dict[str, Any]) -> str:
    """An agent's settings, spelt alike whether or not their file leaves out the empty ones."""
    own = {key: value for key, value in agent.items() if value and key not in _INCIDENTAL}
    return json.dumps(_without_nulls(own), sort_keys=True)


def variant_names(agents: dict[str, HarborAgent | None]) -> dict[str, str]:
    """`AGENT+MODEL` for each definition, with the options that tell it from its namesakes."""
    namesakes: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for definition, reported in agents.items():
        options = json.loads(definition)
        name = options.pop("name", None) or (reported and reported.name)
        model = options.pop("model_name", None)
        model = model or (reported and reported.model_info and reported.model_info.name)
        base = "+".join(map(str, filter(None, [name or options.get("import_path"), model])))
        kwargs = options.pop("kwargs") if isinstance(options.get("kwargs"), dict) else {}
        namesakes[base or "agent"][definition] = options | kwargs
    names = {}
    for base, group in namesakes.items():
        for definition, options in group.items():
            differing = [
                _option(key, value)
                for key, value in sorted(options.items())
                if any(other.get(key) != value for other in group.values())
            ]
            names[definition] = "+".join([base, *differing])
    uses = Counter(names.values())
    return {
        definition: name if uses[name] == 1 else f"{name}+{digest(definition)[:6]}"
        for definition, name in names.items()
    }


def task_names(tasks: Iterable[tuple[str | None, str]]) -> dict[tuple[str | None, str], str]:
    """A task's name without its organisation, so that copies from different places pair up.

    Tasks that would then share a name keep it whole, after their dataset's.
    """
    short = {task: task[1].rpartition("/")[2] for task in tasks}
    uses = Counter(short.values())
    return {
        task: name if uses[name] == 1 else "/".join(filter(None, task))
        for task, name in short.items()
    }


def _option(key: str, value: Any) -> str:
    is_shown = _PLAIN_VALUE.fullmatch(str(value)) and not _SECRET.search(key)
    return f"{key}={value if is_shown else digest(value)[:6]}"


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
