"""Whether a stored run may take the run that is now asked for, and what becomes of its rows."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from fairtrial.errors import InputError
from fairtrial.runner.config.options import RunOptions
from fairtrial.runner.identity import Difference, differences
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.manifest import Manifest
from fairtrial.text import listed

_ABOUT_TASKS = {
    "task": "the suite changed: these tasks differ",
    "answer key": "the suite changed: these tasks differ in their answer keys (see --regrade)",
    "recipe": "the environment (--recipes, --install, --test-cmd, --image, --as-of) changed for",
    "grader": "the grader changed, and cannot grade the stored work on",
}


@dataclass(frozen=True)
class Changes:
    # Tasks that changed before any agent worked on them. Their exclusions no longer stand.
    mended: Collection[str] = ()
    # Tasks whose stored work is to be graded again.
    regraded: Collection[str] = ()


def accepted_changes(earlier: RunFolder, wanted: Manifest, options: RunOptions) -> Changes:
    """Raises InputError, naming every cause, if going on would mix unlike rows."""
    worked = [
        *earlier.ungraded,
        *(row.key for row in earlier.rows if row.scope != "task" or row.has_work),
    ]
    tasks, variants = {key.task for key in worked}, {key.variant for key in worked}
    regradable = {name for name, task in wanted.tasks.items() if task.regradable}
    mended, regraded = set(), regradable & tasks if options.regrade else set[str]()
    refused: list[Difference] = []
    for change in differences(earlier.manifest, wanted):
        kind, subject = change.kind, change.subject
        if kind in _ABOUT_TASKS and subject not in tasks:
            # A new grader is no reason to think that an excluded task now works.
            mended.update([subject] if kind != "grader" else [])
        elif kind == "grader" and subject in regradable:
            regraded.add(subject)
        elif not (
            (kind in ("answer key", "recipe") and options.regrade and subject in regradable)
            or (kind in ("variant", "server") and subject not in variants)
            or (kind == "server" and options.same_server)
            or (kind == "grading limit" and options.regrade)
        ):
            refused.append(change)
    if refused:
        causes = "; ".join(_described(refused))
        raise InputError(f"cannot resume {earlier.path}: {causes}. Choose another --out")
    return Changes(mended, regraded)


def _described(refused: list[Difference]) -> Iterator[str]:
    tasks = defaultdict(list)
    for change in refused:
        if change.kind in _ABOUT_TASKS:
            tasks[_ABOUT_TASKS[change.kind]].append(change.subject)
        elif change.kind == "variant":
            yield f"the variant {change.subject} changed ({change.detail})"
        elif change.kind == "server":
            yield (
                f"the variant {change.subject} would be answered by two servers, {change.detail} "
                "(if they are the same, pass --same-server)"
            )
        else:
            option = change.subject.replace("_", "-")
            yield f"--{option} changed from {change.detail.replace(' and ', ' to ')}"
    yield from (f"{heading}: {listed(sorted(names), most=5)}" for heading, names in tasks.items())


def extended(stored: Manifest, wanted: Manifest, running: Collection[str]) -> Manifest:
    """The stored plan with what `wanted` adds. `running` are the variants whose agents will run."""
    variants, caveats = stored.variants | wanted.variants, list(stored.caveats)
    for name, before in stored.variants.items():
        if name not in running:
            variants[name] = before
        elif before.code is None and variants[name].code:
            caveats.append(
                f"Not like for like: {name} ran under fairtrial 0.2.0 or earlier, which did not "
                f"record its agent's code, and then under {wanted.fairtrial}."
            )
    kept = {
        "created": stored.created,
        "tasks": stored.tasks | wanted.tasks,
        "variants": variants,
        "trials": max(stored.trials, wanted.trials),
        "settings": wanted.settings | {"variants": list(variants)},
        "sandbox": stored.sandbox,
        "designs": stored.designs | wanted.designs,
        "caveats": tuple(caveats),
    }
    if stored.only_sessions and wanted.only_sessions:
        kept["only_sessions"] = stored.only_sessions | wanted.only_sessions
    return wanted.model_copy(update=kept)
