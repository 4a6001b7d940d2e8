"""A run's manifest, and whether the same folder may take the run that is now asked for."""

import dataclasses
import json
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from fairtrial import __version__
from fairtrial.credentials import without_credentials
from fairtrial.errors import InputError
from fairtrial.hashing import digest
from fairtrial.images.recipes import Recipes
from fairtrial.runner.config.options import Settings
from fairtrial.runner.store.manifest import Manifest, PlannedTask, PlannedVariant
from fairtrial.runner.verifiers.hidden_tests.running import GRADER_VERSION
from fairtrial.suites.task import Problem
from fairtrial.text import listed

_AGENT_LIMITS = ("max_steps", "max_tokens", "timeout", "memory", "cpus", "seed")
_GRADING_LIMITS = ("test_timeout", "recipes")
_OPTION_FOR = {"recipes": "the environment (--recipes, --install, --test-cmd, --image, --as-of)"}


def new_manifest(
    settings: Settings,
    problems: Sequence[Problem],
    variants: Mapping[str, PlannedVariant],
    recipes: Recipes,
    sandbox: str,
    **rest: Any,
) -> Manifest:
    limits = {name: getattr(settings, name) for name in (*_AGENT_LIMITS, "test_timeout")}
    return Manifest(
        fairtrial=__version__,
        grader=GRADER_VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        tasks={problem.task.id: _planned(problem) for problem in problems},
        variants=dict(variants),
        trials=settings.trials,
        settings=_without_secrets(settings),
        limits=limits | {"recipes": recipes.fingerprint, "sandbox": sandbox},
        **rest,
    )


def _planned(problem: Problem) -> PlannedTask:
    given = digest(problem.task.model_dump(mode="json", exclude_defaults=True))
    return PlannedTask(hash=problem.content_hash, given=given, group=problem.group)


def _without_secrets(settings: Settings) -> dict[str, Any]:
    options = dataclasses.asdict(settings)
    # The variants' definitions say what the agents are; their `env` may hold keys.
    del options["agents"]
    cleaned: dict[str, Any] = json.loads(without_credentials(json.dumps(options, default=str)))
    return cleaned


def extended(stored: Manifest, wanted: Manifest, out: str, *, regrade: bool) -> Manifest:
    """The stored plan with what `wanted` adds. Anything that would mix unlike rows is refused."""
    identity = "given" if regrade else "hash"
    both = [name for name in wanted.tasks if name in stored.tasks]
    changed = [
        name
        for name in both
        if getattr(stored.tasks[name], identity) != getattr(wanted.tasks[name], identity)
    ]
    differences = [
        *_listed("the suite changed: these tasks differ", changed),
        *_listed("the suite changed: these tasks are new", wanted.tasks.keys() - stored.tasks),
        *_listed("the suite changed: these tasks are gone", stored.tasks.keys() - wanted.tasks),
    ]
    for name, variant in wanted.variants.items():
        before = stored.variants.get(name, variant).definition
        after = json.loads(json.dumps(variant.definition))
        if name in stored.variants and before != after:
            parts = [key for key in before | after if before.get(key) != after.get(key)]
            differences.append(f"the variant {name} changed ({', '.join(parts)})")
    for name, value in wanted.limits.items():
        if stored.limits.get(name) != value and not (regrade and name in _GRADING_LIMITS):
            was = "" if name == "recipes" else f" from {stored.limits.get(name)} to {value}"
            differences.append(
                f"{_OPTION_FOR.get(name, '--' + name.replace('_', '-'))} changed{was}"
            )
    if stored.grader != wanted.grader and not regrade:
        differences.append(
            "another version of the grader graded it (--regrade brings it up to date)"
        )
    if differences:
        raise InputError(f"cannot resume {out}: {'; '.join(differences)}. Choose another --out")
    kept = {
        "created": stored.created,
        "variants": stored.variants | wanted.variants,
        "trials": max(stored.trials, wanted.trials),
        "sandbox": stored.sandbox,
    }
    if stored.only_sessions and wanted.only_sessions:
        kept["only_sessions"] = stored.only_sessions | wanted.only_sessions
    return wanted.model_copy(update=kept)


def _listed(heading: str, names: Collection[str]) -> list[str]:
    return [f"{heading}: {listed(sorted(names), most=5)}"] if names else []
