"""One task's folder, read into steps. A task without `[[steps]]` has a single one."""

import re
from pathlib import Path
from typing import Annotated, Any

import pathspec
import yaml
from pydantic import Field, ValidationError

from fairtrial.errors import InputError
from fairtrial.readers import read_source, read_toml
from fairtrial.records import Frozen, explain
from fairtrial.suites.bundle import Bundle
from fairtrial.suites.formats.harbor.settings import (
    Artifact,
    CollectHook,
    EnvironmentTable,
    Healthcheck,
    NetworkPolicy,
    StepTable,
    TaskToml,
)

DEFINITION, COMPOSE = "task.toml", "docker-compose.yaml"
# As in Harbor, the work is graded whatever the script's exit status.
RUN_SOLUTION = "/solution/solve.sh >/logs/agent/oracle.txt 2>&1; true"
_CANARY = re.compile(r"(?i)\s*(<!--.*canary.*-->|#.*canary.*)\s*")


class Site(Frozen):
    """Where commands run: the agent's environment, or a separate verifier's."""

    table: EnvironmentTable
    context: Bundle
    compose: dict[str, Any] = {}

    @property
    def image(self) -> str | None:
        return self.table.docker_image


class Phase(Frozen):
    """The agent's part of a step, or the verifier's."""

    timeout: float | None
    user: str | None
    env: dict[str, str]
    # `open`, or the hosts that it may reach.
    network: tuple[str, ...]


class Step(Frozen):
    name: str
    instruction: str
    agent: Phase
    verifier: Phase
    # Uploaded to /tests in this order. There are none if the verifier's image holds them.
    tests: tuple[Bundle, ...]
    solution: Bundle | None
    workdir: Bundle | None
    healthcheck: Healthcheck | None
    # Set if the verifier has a container of its own.
    separate: Site | None
    artifacts: tuple[Artifact, ...]
    collect: tuple[CollectHook, ...]
    min_reward: dict[str, float]


class HarborTask(Frozen):
    name: str
    site: Site
    steps: tuple[Step, ...]
    only_final_step_counts: bool
    pass_mark: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    # These two only label it, so they are no part of its hash.
    category: str | None = Field(exclude=True)
    tags: tuple[str, ...] = Field(exclude=True)

    @property
    def has_solution(self) -> bool:
        return all(step.solution for step in self.steps)


def read_task(folder: Path) -> HarborTask:
    try:
        toml = TaskToml.model_validate(read_toml(folder / DEFINITION))
        site = _site(toml.environment, folder / "environment")
        for table in toml.environment, toml.verifier.environment:
            _require_supported(table)
        if not (site.image or site.compose or "Dockerfile" in site.context):
            raise InputError(f"{folder}: it has no environment/Dockerfile and no docker_image")
        steps = [_step(folder, toml, site, step) for step in toml.steps or [None]]
        tags = toml.metadata.get("tags")
        return HarborTask(
            name=toml.task.name.rpartition("/")[2] if toml.task else folder.resolve().name,
            site=site,
            steps=tuple(steps),
            only_final_step_counts=toml.multi_step_reward_strategy == "final",
            pass_mark=toml.metadata.get("pass_mark", 1),
            category=str(toml.metadata.get("category", "")) or None,
            tags=tuple(map(str, tags)) if isinstance(tags, list) else (),
        )
    except ValidationError as error:
        raise explain(error, str(folder / DEFINITION)) from None
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None


class Unsupported(InputError):
    """The task is valid, but asks for something that fairtrial cannot give."""


def _require_supported(table: EnvironmentTable | None) -> None:
    if table and (table.os == "windows" or table.tpu):
        raise Unsupported(f"it needs {'a TPU' if table.tpu else 'Windows'}")


def _step(root: Path, toml: TaskToml, site: Site, step: StepTable | None) -> Step:
    folder = root / "steps" / step.name if step else root
    own = step or StepTable(name="main", agent=toml.agent, verifier=toml.verifier)
    if (folder / "trajectory.json").exists():
        raise Unsupported("it gives the agent an earlier conversation, in trajectory.json")
    places = list(dict.fromkeys([root, folder]))
    tests = [found for place in places if (found := _bundle(place / "tests", root))]
    separate = _verifier_site(toml, own, site, places)
    if separate and separate.context is not site.context:
        tests = []
    elif not any("test.sh" in each for each in tests):
        raise InputError(f"{folder / 'tests' / 'test.sh'}: missing, or ignored by .harborignore")
    solutions = (_bundle(place / "solution", root) for place in places[::-1])
    minimum = own.min_reward
    return Step(
        name=own.name,
        instruction=_instruction(folder / "instruction.md"),
        agent=Phase(
            timeout=own.agent.timeout_sec or toml.agent.timeout_sec,
            user=own.agent.user or toml.agent.user,
            env=toml.solution.env,
            network=network_of(own.agent, toml.agent, site.table),
        ),
        verifier=Phase(
            timeout=own.verifier.timeout_sec,
            user=own.verifier.user or toml.verifier.user,
            env=toml.verifier.env | own.verifier.env,
            network=network_of(own.verifier, toml.verifier, (separate or site).table),
        ),
        tests=tuple(tests),
        solution=next((each for each in solutions if each and "solve.sh" in each), None),
        workdir=_bundle(folder / "workdir", root) if step else None,
        healthcheck=own.healthcheck,
        separate=separate,
        artifacts=toml.artifacts + own.artifacts,
        collect=toml.verifier.collect + (own.verifier.collect if step else ()),
        min_reward={"reward": minimum} if isinstance(minimum, float) else minimum or {},
    )


def network_of(*policies: NetworkPolicy) -> tuple[str, ...]:
    """The first policy that names a mode decides, and with none the network is public."""
    chosen = next((each for each in policies if each.network_mode), None)
    if chosen is None or chosen.network_mode == "public":
        return ("open",)
    return chosen.allowed_hosts or ()


def _verifier_site(toml: TaskToml, step: StepTable, site: Site, places: list[Path]) -> Site | None:
    tables = step.verifier, toml.verifier
    modes = (each.environment_mode or (each.environment and "separate") for each in tables)
    if next(filter(None, modes), "shared") != "separate":
        return None
    own = step.verifier.environment or toml.verifier.environment
    plain = {"docker_image": None, "workdir": None, "healthcheck": None}
    table = own or site.table.model_copy(update=plain)
    for verifier, place in zip(tables, (places[-1], places[0]), strict=True):
        named = verifier.environment and verifier.environment.docker_image
        if named or any((place / "tests" / name).exists() for name in ("Dockerfile", COMPOSE)):
            return _site(table.model_copy(update={"docker_image": named or None}), place / "tests")
    table = table.model_copy(update={"docker_image": site.image}) if own else site.table
    return site.model_copy(update={"table": table})


def _site(table: EnvironmentTable, folder: Path) -> Site:
    compose: Any = {}
    if (file := folder / COMPOSE).exists():
        try:
            compose = yaml.safe_load(read_source(file)) or {}
        except (yaml.YAMLError, RecursionError) as error:
            raise InputError(f"{file}: not valid YAML: {' '.join(str(error).split())}") from None
        if not isinstance(compose, dict) or not isinstance(compose.get("services", {}), dict):
            raise InputError(f"{file}: expected `services`, with a table for each")
    return Site(table=table, context=Bundle(folder), compose=compose)


def _bundle(folder: Path, root: Path) -> Bundle | None:
    if not folder.is_dir():
        return None
    if not folder.resolve().is_relative_to(root.resolve()):
        raise InputError(f"{folder}: it leads out of the task's folder")
    rules = {
        file.parent: pathspec.GitIgnoreSpec.from_lines(read_source(file).splitlines())
        for file in folder.rglob(".harborignore")
    }

    def is_ignored(path: Path) -> bool:
        return any(
            rules[above].match_file(path.relative_to(above).as_posix() + "/" * path.is_dir())
            for above in path.parents
            if above in rules
        )

    return Bundle(folder, root, is_ignored)


def _instruction(file: Path) -> str:
    """Without the canary lines at its top, which mark the text as not for training."""
    lines = read_source(file).split("\n")
    while lines and _CANARY.fullmatch(lines[0]):
        del lines[0]
    while lines and not lines[0].strip():
        del lines[0]
    if not lines:
        raise InputError(f"{file}: it is empty")
    return "\n".join(lines)
