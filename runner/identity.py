"""What a row depends on. Resuming, caching and the report's caveats all ask this module.

A row depends on its task and recipe, its image, its variant (definition, code and server), the
limits of a session, and its grader. Any other option may change within a run.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

from fairtrial.credentials import is_secret_name, masked, without_credentials
from fairtrial.hashing import digest
from fairtrial.images.recipes import Recipe
from fairtrial.runner.config.options import SessionLimits
from fairtrial.runner.store.designs import TaskLabels, repository_in_name
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.manifest import Manifest, PlannedTask, PlannedVariant
from fairtrial.suites.task import Problem
from fairtrial.text import clipped, listed, printable

Kind = Literal[
    "task", "answer key", "recipe", "grader", "variant", "server", "limit", "grading limit"
]


@dataclass(frozen=True)
class Difference:
    kind: Kind
    # The task, variant or limit that differs, and for the last two, how.
    subject: str
    detail: str = ""


def variables(env: Mapping[str, str]) -> dict[str, str | None]:
    """Digests of variables' values. A secret's is left out, so that it can be rotated."""
    return {name: None if is_secret_name(name) else digest(value) for name, value in env.items()}


def run_limits(limits: SessionLimits, seed: int, sandbox: str, recipes: str) -> dict[str, Any]:
    # The default is left out, since runs from before the option have none.
    chosen = {
        name: value
        for name, value in asdict(limits).items()
        if (name, value) != ("network", "task")
    }
    return chosen | {"seed": seed, "sandbox": sandbox, "recipes": recipes}


def planned_task(
    problem: Problem, recipe: Recipe, grader: object, *, regradable: bool
) -> PlannedTask:
    return PlannedTask(
        hash=problem.content_hash,
        given=digest(problem.task.model_dump(mode="json", exclude_defaults=True)),
        recipe=_recipe_digest(recipe),
        grader=digest(_with_harness(grader, problem))[:12],
        regradable=regradable,
        group=problem.group,
        labels=_labels(problem),
    )


def _labels(problem: Problem) -> TaskLabels:
    """These are for the report, and no row depends on them."""
    task = problem.task
    named = task.repo and task.repo != repository_in_name(task.id)
    return TaskLabels(
        first_line=printable(clipped(task.statement.strip().partition("\n")[0].strip(), 160)),
        repository=without_credentials(task.repo or "") if named else None,
        category=problem.category,
        tags=problem.tags,
    )


def grading_key(
    problem: Problem, recipe: Recipe, image_id: str, limits: SessionLimits, *grader: object
) -> str:
    """The cache key of a screen or a verdict, apart from the work that is graded."""
    bounds = [limits.test_timeout, limits.memory, limits.cpus]
    graded_by = _with_harness(grader, problem)
    return digest([problem.content_hash, _recipe_digest(recipe), image_id, bounds, graded_by])


def _with_harness(grader: object, problem: Problem) -> object:
    harness = problem.key.harness.model_dump(exclude_defaults=True)
    return [grader, harness] if harness else grader


def _recipe_digest(recipe: Recipe) -> str:
    fields = recipe.model_dump(exclude_defaults=True, exclude={"repo", "version", "env"})
    return digest([masked(fields), variables(recipe.env)])


def differences(earlier: Manifest, later: Manifest) -> Iterator[Difference]:
    """How two plans differ on the tasks and variants that both have, and in their limits."""
    same_recipes = earlier.limits.get("recipes") == later.limits.get("recipes")
    for name, task in later.tasks.items():
        before = earlier.tasks.get(name)
        if before is None:
            continue
        if before.hash != task.hash:
            yield Difference("answer key" if before.given == task.given else "task", name)
        if before.recipe != task.recipe if before.recipe and task.recipe else not same_recipes:
            yield Difference("recipe", name)
        if before.grader != task.grader:
            yield Difference("grader", name, f"{before.grader} and {task.grader}")
    for name, variant in later.variants.items():
        if name in earlier.variants:
            yield from variant_differences(name, earlier.variants[name], variant)
    for name in sorted((earlier.limits.keys() | later.limits.keys()) - {"recipes"}):
        if (was := earlier.limits.get(name)) != (now := later.limits.get(name)):
            kind: Kind = "grading limit" if name == "test_timeout" else "limit"
            yield Difference(kind, name, f"{was} and {now}")


def variant_differences(
    name: str, earlier: PlannedVariant, later: PlannedVariant
) -> Iterator[Difference]:
    before, after = (json.loads(json.dumps(each.definition)) for each in (earlier, later))
    parts = [key for key in before | after if before.get(key) != after.get(key)]
    if earlier.code and later.code and earlier.code != later.code:
        parts.append("its code")
    if parts:
        yield Difference("variant", name, ", ".join(parts))
    if earlier.servers and later.servers and earlier.servers != later.servers:
        yield Difference("server", name, " and ".join((*earlier.servers, *later.servers)))


def unlike_conditions(runs: list[RunFolder]) -> Iterator[str]:
    """Caveats for rows that were made under different conditions, in one run or across several."""
    for run in runs:
        yield from run.manifest.caveats
        if rebuilt := [task for task, images in run.images.items() if len(images) > 1]:
            yield (
                f"Not like for like: the image of {listed(rebuilt)} was rebuilt or replaced "
                "during the run, so earlier and later sessions ran on different images."
            )
    for other in runs[1:]:
        found: dict[str, None] = {}
        for each in sorted(
            differences(runs[0].manifest, other.manifest), key=lambda each: "limit" not in each.kind
        ):
            if each.kind in ("limit", "grading limit"):
                found[f"{each.subject} ({each.detail})"] = None
            elif each.kind in ("grader", "recipe"):
                found[f"graders ({each.detail})" if each.detail else "recipes"] = None
        if runs[0].manifest.sandbox != other.manifest.sandbox:
            found["sandboxes"] = None
        ours = runs[0].images
        if tasks := [
            task for task, images in other.images.items() if images != ours.get(task, images)
        ]:
            found[f"the images of {listed(tasks)}"] = None
        if found:
            both = f"{runs[0].path} and {other.path}"
            yield f"Not like for like: {both} differ in {'; '.join(found)}."
