"""What a command is asked to do: its options, and the plugins, tasks and sandbox that they name."""

import os
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from pydantic import BaseModel

from fairtrial.credentials import MASK, remember, remember_in
from fairtrial.errors import InputError, suggestion
from fairtrial.images.dockerfile import ImageMap
from fairtrial.images.recipes import Recipe, Recipes, load_recipes
from fairtrial.records import Record
from fairtrial.runner.agents.outside.definition import agent_definition
from fairtrial.runner.agents.protocol import Lineup
from fairtrial.runner.config.loading import load_options
from fairtrial.runner.config.options import FIELDS, Options
from fairtrial.runner.config.permissions import Permissions
from fairtrial.runner.driver.factorial import design_rows, factorial_lineup
from fairtrial.runner.driver.lineup import resolve_lineup
from fairtrial.runner.driver.progress import Watcher
from fairtrial.runner.driver.task_order import sampled
from fairtrial.runner.plugins.loading import load_plugins, plugin_modules
from fairtrial.runner.plugins.registry import Plugin
from fairtrial.runner.sandbox.choose import choose_backend
from fairtrial.runner.sandbox.protocol import BackendSetup
from fairtrial.runner.store.designs import FactorialRow
from fairtrial.runner.store.folder import MANIFEST, RunFolder
from fairtrial.runner.store.manifest import Manifest
from fairtrial.runner.worker.prepare import PreparerSetup
from fairtrial.suites.formats.protocol import SuiteFormat
from fairtrial.suites.formats.python_tasks import module_problems
from fairtrial.suites.load import format_of, load_builtin, load_tasks
from fairtrial.suites.task import Problem
from fairtrial.text import listed

ConfigFile = Path | str | None


class GeneratedSuite(SuiteFormat):
    """A format whose folder holds no tasks yet, but the means to make them."""

    options = ("suite",)

    @abstractmethod
    def generate(self, source: str, request: "Request") -> dict[str, object]:
        """Makes the tasks that are missing, and returns the options by which to load them."""

    def load(self, source: str, split: str) -> list[Problem]:
        raise InputError(f"{source}: its tasks have not been made")


@dataclass(frozen=True)
class Request:
    options: Options
    watcher: Watcher
    # The manifest of the run that `--out` names, if that run exists.
    stored: Manifest | None = None
    # After a factorial design has run: the variants that confirm its profile.
    confirming: tuple[str, ...] = ()
    # The options that a generated suite put in place of those given.
    generated: dict[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        remember_in(self.options.values)

    @staticmethod
    def of(config: ConfigFile = None, watcher: Watcher | None = None, **given: Any) -> "Request":
        request = Request(load_options(config, given), watcher or Watcher())
        # Tables that this command leaves unused are checked too, because TOML gives a table
        # every option that is typed below it.
        for name in request.options.variants.agents:
            agent_definition(name, request.options.variants)
        for name in request.options.sandbox.backends:
            request.backend_table(name)
        Permissions.of(request.options.sandbox.allow)
        ImageMap(request.options.sandbox.image_map)
        if (source := request.options.tasks.suite) and Path(source).is_dir():
            suite_format = format_of(request._formats, "suite", source)
            if isinstance(suite_format, GeneratedSuite):
                made = suite_format.generate(source, request)
                return Request(load_options(config, given | made), request.watcher, generated=made)
        return request

    @staticmethod
    def resuming(
        config: ConfigFile = None, watcher: Watcher | None = None, **given: Any
    ) -> "Request":
        """If `out` holds a run, that run supplies the options which are not given."""
        request = Request.of(config, watcher, **given)
        if not ((out := request.options.run.out) and (out / MANIFEST).is_file()):
            return request
        stored = RunFolder(out).manifest
        options = load_options(config, given | request.generated, stored.settings, stored.given)
        for name in ("base_url", "install", "test_cmd"):
            if MASK in (options.values[name] or ""):
                option = name.replace("_", "-")
                raise InputError(f"--{option} holds a secret, which is not stored; give it again")
        # Rows that are graded again must not lose the metrics that they have.
        metrics = dict.fromkeys([*stored.settings.get("metrics", ()), *options.variants.metrics])
        variants = replace(options.variants, metrics=tuple(metrics))
        return Request(replace(options, variants=variants), request.watcher, stored)

    @cached_property
    def _plugin_modules(self) -> list[ModuleType]:
        return plugin_modules(self.options.run.plugin)

    @cached_property
    def plugin(self) -> Plugin:
        return load_plugins(self._plugin_modules)

    @cached_property
    def lineup(self) -> Lineup:
        if self.factorial and not self.confirming:
            tasks = [problem.task.id for problem in self.problems]
            return factorial_lineup(self.factorial, tasks, self.resolve)
        return self.resolve(self.confirming or self.options.variants.variants)

    def resolve(self, names: Sequence[str]) -> Lineup:
        variants = replace(self.options.variants, variants=tuple(names))
        lineup = resolve_lineup(variants, self.options.models, self.plugin)
        for spec in lineup.models:
            remember(os.environ.get(spec.key_variable, ""))
            remember_in(spec.headers)
        return lineup

    @cached_property
    def factorial(self) -> dict[str, FactorialRow]:
        variants, decisions = self.options.variants, self.options.decisions
        if not variants.factors:
            return {}
        return design_rows(variants, decisions.baseline, decisions.seed, self.stored)

    @cached_property
    def _formats(self) -> list[SuiteFormat]:
        formats = [suite_format() for suite_format in self.plugin.suite_formats.values()]
        for suite_format in formats:
            suite_format.cache = self.options.sandbox.cache
            suite_format.harness = self.options.tasks.harness
        return formats

    @property
    def _sources(self) -> dict[str, str]:
        tasks = self.options.tasks
        cases = Path(tasks.cases or "evals", "agents", tasks.agent) if tasks.agent else tasks.cases
        named = {"suite": tasks.suite, "cases": cases}
        return {option: str(source) for option, source in named.items() if source}

    def note_run(self, folder: Path) -> None:
        for option, source in self._sources.items() if (folder / MANIFEST).is_file() else ():
            format_of(self._formats, option, source).note_run(source, folder)

    @cached_property
    def suite(self) -> list[Problem]:
        """Every task that the options name, before `--only`, `--limit` and `--sample`."""
        tasks, problems = self.options.tasks, list[Problem]()
        for option, source in self._sources.items():
            problems += load_tasks(self._formats, option, source, tasks.split)
        if tasks.builtin or not problems:
            problems += load_builtin(tasks.builtin or "code")
        for module in self._plugin_modules:
            problems += module_problems(module) if hasattr(module, "TASKS") else ()
        seen: set[str] = set()
        for problem in problems:
            if (name := problem.task.id) in seen:
                raise InputError(f"two sources both have a task named {name!r}")
            if problem.key.verifier not in self.plugin.verifiers:
                raise InputError(f"{name}: no plugin has the verifier {problem.key.verifier!r}")
            seen.add(name)
        return problems

    @cached_property
    def problems(self) -> list[Problem]:
        tasks, known = self.options.tasks, {problem.task.id for problem in self.suite}
        wanted = set(tasks.only) or known
        for name in sorted(wanted - known):
            raise InputError(f"--only: there is no task {name!r}{suggestion(name, known)}")
        if tasks.sample and tasks.limit:
            raise InputError("choose one of --limit and --sample")
        if tasks.sample:
            wanted = sampled(wanted, tasks.sample, self.options.decisions.seed)
        return [problem for problem in self.suite if problem.task.id in wanted][: tasks.limit]

    @cached_property
    def recipes(self) -> Recipes:
        given = self.options.environment
        from_file = load_recipes(given.recipes) if given.recipes else []
        fields = {name: getattr(given, name) for name in ("install", "test_cmd", "image", "as_of")}
        fields |= {"grading_network": True} if given.grading_network else {}
        remember_in([recipe.model_dump() for recipe in from_file])
        return Recipes(from_file, Recipe(**fields))

    def require_graders(self, problems: Sequence[Problem]) -> None:
        """Stops a command before it starts, if grading these needs what the user has not given."""
        lacking: dict[str, list[str]] = {}
        for problem in problems:
            verifier = self.plugin.verifiers[problem.key.verifier]
            if reason := verifier.lacking(problem, self.recipes.for_task(problem.task)):
                lacking.setdefault(reason, []).append(problem.task.id)
        if lines := [f"{listed(tasks)}: {reason}" for reason, tasks in lacking.items()]:
            raise InputError("\n".join(lines[:10]))

    def backend_table(self, name: str) -> BaseModel:
        sandbox, backends = self.options.sandbox, self.plugin.backends
        where = f"{sandbox.config or 'settings'}: [{name}]"
        if name not in backends:
            raise InputError(f"{where}: unknown table{suggestion(name, [*backends, *FIELDS])}")
        return Record(where, sandbox.backends.get(name, {})).parse(backends[name].table)

    def choose_backend(self, *, harmless: bool = False) -> str:
        """`harmless` work runs no code but fairtrial's own, so it needs no isolation."""
        elsewhere = self.options.run.ray not in (None, "local")
        wanted, backends, say = self.options.sandbox.sandbox, self.plugin.backends, self.watcher.say
        return choose_backend(wanted, backends, harmless=harmless, elsewhere=elsewhere, say=say)

    def preparer_setup(self, backend: str | None = None) -> PreparerSetup:
        options, backend = self.options, backend or self.choose_backend()
        return PreparerSetup(
            self.plugin.backends[backend],
            BackendSetup(options.sandbox, self.backend_table(backend)),
            self.plugin.verifiers,
            self.recipes,
            options.environment.repo_url,
            options.limits,
            retry_failures=options.run.retry_excluded,
            allowed=Permissions.of(options.sandbox.allow),
        )
