"""Every option of a run, stated once for the command line, `fairtrial.toml` and Python.

Each part of fairtrial is handed only the group that it uses. Nothing but the standard library is
imported here, to keep `--help` quick; `loading.py` validates.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar

Value = TypeVar("Value")


def comma_list(given: str | Iterable[str] | None) -> list[str]:
    """The names in an option that may be repeated, or written a,b."""
    items = [given] if isinstance(given, str) else given or ()
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def option(
    default: Value, help: str, *, least: float | None = None, unit: str = "", alias: str = ""
) -> Value:
    """`unit` is TIME or SIZE for a value that may be written as 30m or 4g."""
    metadata = {"help": help, "least": least, "unit": unit, "alias": alias}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    """Which tasks."""

    suite: str | None = option(
        None, "A benchmark: a file, a folder, a hub name or a git clone.", alias="--dataset_name"
    )
    split: str = option("test", "The hub dataset's split.")
    harness: tuple[Path, ...] = option((), "A file of log parsers, or a benchmark's harness.")
    cases: Path | None = option(None, "A folder of JSON tasks or cases, or a Python file.")
    agent: str | None = option(None, "Use the case suite in agents/NAME, below --cases or evals.")
    builtin: Literal["code", "hard", "adversarial"] | None = option(
        None, "A built-in suite; `code` when no tasks are named."
    )
    only: tuple[str, ...] = option((), "Only these tasks: a,b.", alias="--instance_ids")
    limit: int | None = option(None, "Only the first N tasks.", least=1)
    sample: int | None = option(None, "Only N tasks, drawn at random by --seed.", least=1)


@dataclass(frozen=True, kw_only=True)
class EnvironmentOptions:
    """Their environment."""

    install: str | None = option(None, "Run in the checkout, once per instance.")
    test_cmd: str | None = option(None, "The test command, with {tests}.")
    image: str | None = option(None, "An image to build on, or a prebuilt one.")
    recipes: Path | None = option(None, "A TOML file of recipes, by repository.")
    repo_url: str | None = option(None, "A URL or path, with {owner} and {name}.")
    as_of: str | None = option(None, "Resolve packages as of this date, or `now`.")
    grading_network: bool = option(False, "Give tests the live network, as official harnesses do.")


@dataclass(frozen=True, kw_only=True)
class VariantOptions:
    """What to compare."""

    variants: tuple[str, ...] = option(("ab",), "A preset or a comma list.")
    factors: tuple[str, ...] = option((), "A factorial run of these changes: a,b, or `guards`.")
    trials: int = option(3, "Sessions per task and variant.", least=1)
    metrics: tuple[str, ...] = option((), "Metrics to record: a,b.")
    # The [agents] tables, and the file that they came from, to which their paths are relative.
    agents: dict[str, dict[str, Any]] = field(default_factory=dict)
    config: Path | None = None


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Models."""

    model: str | None = option(None, "sim, PROVIDER/NAME, or a table under [models].")
    cheap_model: str | None = option(None, "The model that explores in full+route.")
    judge_model: str | None = option(None, "The model that answers a suite's judges, or `local`.")
    base_url: str | None = option(None, "The model server's address.")
    # The [models] and [prices] tables, and the file that they came from.
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    prices: dict[str, dict[str, Any]] = field(default_factory=dict)
    config: Path | None = None


@dataclass(frozen=True, kw_only=True)
class SessionLimits:
    """Limits per session."""

    max_steps: int = option(250, "Model calls, for the built-in agent.", least=1)
    max_tokens: int | None = option(None, "Tokens in and out.", least=1)
    timeout: float = option(1800.0, "The agent's time: 90, 90s, 30m.", least=1, unit="TIME")
    test_timeout: float = option(1800.0, "The tests' time.", least=1, unit="TIME")
    memory: int = option(4 * 2**30, "A sandbox's memory: 512m, 4g.", least=2**24, unit="SIZE")
    cpus: float = option(2.0, "A sandbox's CPUs.", least=0.01)
    network: Literal["none", "packages", "task"] = option("task", "The most that an agent reaches.")


@dataclass(frozen=True, kw_only=True)
class SpendingOptions:
    """Spending."""

    max_cost: float | None = option(None, "Stop at this many dollars.", least=0)
    requests_per_minute: float | None = option(
        None, "Model calls a minute, over all workers.", least=0.01
    )
    max_wait: float | None = option(
        None, "How long to wait out an outage: 2h. One hour by default.", least=0, unit="TIME"
    )
    yes: bool = option(False, "Spend without asking.")


@dataclass(frozen=True, kw_only=True)
class SandboxOptions:
    """Sandboxes and images."""

    sandbox: str = option("auto", "docker, kubernetes, local, or a plugin's backend.")
    build_network: str | None = option(None, "The Docker network for builds.")
    registry: str | None = option(None, "Use the images pushed to this registry.")
    image_map: tuple[str, ...] = option((), "Use another image or registry: FROM=TO.")
    allow: tuple[str, ...] = option(
        (), "Grant tasks env:NAME, host:HOST, mount:/PATH or privileges."
    )
    max_disk: int | None = option(
        None, "Disk for fairtrial's images: 100g.", least=2**20, unit="SIZE"
    )
    cache_dir: Path | None = option(None, "Mirrors, screens and local images.")
    # Each backend's table, such as [kubernetes], and the file that they came from.
    backends: dict[str, dict[str, Any]] = field(default_factory=dict)
    config: Path | None = None

    @property
    def cache(self) -> Path:
        shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fairtrial")
        return Path(self.cache_dir or os.environ.get("FAIRTRIAL_CACHE_DIR") or shared).absolute()


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The run."""

    out: Path | None = option(None, "The run's folder; the same one resumes.")
    jobs: int | None = option(
        None, "Sessions at once; by default what fits.", least=1, alias="--max_workers"
    )
    ray: str | None = option(None, "`local`, or a Ray cluster's address.")
    plugin: tuple[Path, ...] = option((), "A Python file that adds to fairtrial.")
    retry_excluded: bool = option(False, "Run the ledger's sessions again.")
    same_server: bool = option(False, "Resume although the model's server has a new address.")
    regrade: bool = option(False, "Grade the stored patches again, without the agent.")


@dataclass(frozen=True, kw_only=True)
class DecisionOptions:
    """Decisions."""

    baseline: str | None = option(None, "What the others are compared with.")
    baseline_from: Path | None = option(None, "Take the baseline's sessions from this run.")
    seed: int = option(0, "Fixes task order, chaos and the simulated model.", least=0)
    method: Literal["default", "bootstrap"] = option("default", "Intervals and test.")
    stop_early: bool = option(False, "Drop a variant once its comparison is settled.")
    margin: float = option(5.0, "Points within which a variant is no worse.", least=0)
    pilot: Path | None = option(None, "An earlier run, for variance and cost.")
    gate: Path | None = option(None, "Exit 1 on a regression from this run or export.")
    gate_tol: float = option(5.0, "Points of pass rate that may be lost.", least=0)
    gate_cost: float = option(25.0, "Percent that cost may rise.", least=0)
    gate_strict: bool = option(False, "Fail unless a larger loss is ruled out.")
    profile_out: Path | None = option(None, "Write which guards to switch off.")
    profile_model: str | None = option(None, "The models that the profile is for.")


@dataclass(frozen=True, kw_only=True)
class Options:
    tasks: TaskOptions
    environment: EnvironmentOptions
    variants: VariantOptions
    models: ModelOptions
    limits: SessionLimits
    spending: SpendingOptions
    sandbox: SandboxOptions
    run: RunOptions
    decisions: DecisionOptions
    # The options that were named by a command, this one or an earlier one on the same run.
    given: tuple[str, ...] = ()

    @property
    def values(self) -> dict[str, Any]:
        return {name: value for part in GROUPS for name, value in vars(getattr(self, part)).items()}


GROUPS: dict[str, Any] = {each.name: each.type for each in fields(Options) if each.name != "given"}
FIELDS = {each.name: each for group in GROUPS.values() for each in fields(group)}
