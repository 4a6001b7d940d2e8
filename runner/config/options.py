"""Every option of a run, stated once for the command line, `fairtrial.toml` and Python.

Only the standard library is imported here, to keep `--help` quick. `config.py` validates.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

Value = TypeVar("Value")

TASKS = "Which tasks"
ENVIRONMENT = "Their environment"
COMPARE = "What to compare"
SESSION_LIMITS = "Limits per session"
RUN_LIMITS = "Limits per run"
WHERE = "Where"
DECISIONS = "Decisions"
GROUPS = (TASKS, ENVIRONMENT, COMPARE, SESSION_LIMITS, RUN_LIMITS, WHERE, DECISIONS)


def comma_list(given: Iterable[str] | None) -> list[str]:
    """The names in an option that may be repeated, or written a,b."""
    return [name.strip() for item in given or () for name in item.split(",") if name.strip()]


def option(
    default: Value, group: str, help: str, *, least: float | None = None, alias: str | None = None
) -> Value:
    metadata = {"group": group, "help": help, "least": least, "alias": alias}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    """Which tasks."""

    suite: str | None = option(
        None, TASKS, "SWE-bench-format rows: a file or a hub name.", alias="--dataset_name"
    )
    split: str = option("test", TASKS, "The hub dataset's split.")
    cases: Path | None = option(None, TASKS, "A folder of JSON tasks or cases, or a Python file.")
    builtin: Literal["code", "hard", "adversarial"] | None = option(
        None, TASKS, "A built-in suite; `code` when no tasks are named."
    )
    only: tuple[str, ...] = option((), TASKS, "Only these tasks: a,b.", alias="--instance_ids")
    limit: int | None = option(None, TASKS, "Only the first N tasks.", least=1)


@dataclass(frozen=True, kw_only=True)
class EnvironmentOptions:
    """Their environment."""

    install: str | None = option(None, ENVIRONMENT, "Run in the checkout, once per instance.")
    test_cmd: str | None = option(None, ENVIRONMENT, "The test command, with {tests}.")
    image: str | None = option(None, ENVIRONMENT, "An image to build on, or a prebuilt one.")
    recipes: Path | None = option(None, ENVIRONMENT, "A TOML file of recipes, by repository.")
    repo_url: str | None = option(None, ENVIRONMENT, "A URL or path, with {owner} and {name}.")
    as_of: str | None = option(None, ENVIRONMENT, "Resolve packages as of this date, or `now`.")


@dataclass(frozen=True, kw_only=True)
class VariantOptions:
    """What to compare."""

    variants: tuple[str, ...] = option(("ab",), COMPARE, "A preset or a comma list.")
    trials: int = option(3, COMPARE, "Sessions per task and variant.", least=1)
    metrics: tuple[str, ...] = option((), COMPARE, "Metrics to record: a,b.")
    # The [agents] tables, and the file that they came from, to which their paths are relative.
    agents: dict[str, dict[str, Any]] = field(default_factory=dict)
    config: Path | None = None


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """Models."""

    model: str | None = option(None, COMPARE, "sim, openai/NAME or anthropic/NAME.")
    cheap_model: str | None = option(None, COMPARE, "The model that explores in full+route.")
    judge_model: str | None = option(None, COMPARE, "The model that answers a suite's judges.")
    base_url: str | None = option(None, COMPARE, "The model server's address.")
    # The [prices] tables, and the file that they came from.
    prices: dict[str, dict[str, Any]] = field(default_factory=dict)
    config: Path | None = None


@dataclass(frozen=True, kw_only=True)
class SessionLimits:
    """Limits per session."""

    max_steps: int = option(30, SESSION_LIMITS, "Model calls, for the built-in agent.", least=1)
    max_tokens: int | None = option(None, SESSION_LIMITS, "Tokens in and out.", least=1)
    timeout: float = option(1800.0, SESSION_LIMITS, "The agent's time: 90, 90s, 30m.", least=1)
    test_timeout: float = option(1800.0, SESSION_LIMITS, "The tests' time.", least=1)
    memory: int = option(4 * 2**30, SESSION_LIMITS, "A sandbox's memory: 512m, 4g.", least=2**24)
    cpus: float = option(2.0, SESSION_LIMITS, "A sandbox's CPUs.", least=0.01)


@dataclass(frozen=True, kw_only=True)
class SpendingOptions:
    """Spending."""

    max_cost: float | None = option(None, RUN_LIMITS, "Stop at this many dollars.", least=0)
    requests_per_minute: float | None = option(
        None, RUN_LIMITS, "Model calls a minute, over all workers.", least=0.01
    )
    yes: bool = option(False, WHERE, "Spend without asking.")


@dataclass(frozen=True, kw_only=True)
class SandboxOptions:
    """Sandboxes and images."""

    sandbox: Literal["auto", "docker", "kubernetes", "local"] = option(
        "auto", WHERE, "What sessions run in."
    )
    build_network: str | None = option(None, ENVIRONMENT, "The Docker network for builds.")
    registry: str | None = option(None, ENVIRONMENT, "Use the images pushed to this registry.")
    max_disk: int | None = option(
        None, RUN_LIMITS, "Disk for fairtrial's images: 100g.", least=2**20
    )
    cache_dir: Path | None = option(None, WHERE, "Mirrors, screens and local images.")
    kubernetes: dict[str, Any] = field(default_factory=dict)
    config: Path | None = None


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The run."""

    out: Path | None = option(None, WHERE, "The run's folder; the same one resumes.")
    jobs: int | None = option(
        None, WHERE, "Sessions at once; by default what fits.", least=1, alias="--max_workers"
    )
    ray: str | None = option(None, WHERE, "`local`, or a Ray cluster's address.")
    plugin: tuple[Path, ...] = option((), COMPARE, "A Python file that adds to fairtrial.")
    retry_excluded: bool = option(False, WHERE, "Run the ledger's sessions again.")
    regrade: bool = option(False, WHERE, "Grade the stored patches again, without the agent.")


@dataclass(frozen=True, kw_only=True)
class DecisionOptions:
    """Decisions."""

    baseline: str | None = option(None, COMPARE, "What the others are compared with.")
    seed: int = option(0, COMPARE, "Fixes task order, chaos and the simulated model.", least=0)
    method: Literal["default", "bootstrap"] = option("default", DECISIONS, "Intervals and test.")
    stop_early: bool = option(False, RUN_LIMITS, "Drop a variant once its comparison is settled.")
    margin: float = option(5.0, RUN_LIMITS, "Points within which variants are equivalent.", least=0)
    pilot: Path | None = option(None, RUN_LIMITS, "An earlier run, for variance and cost.")
    gate: Path | None = option(None, DECISIONS, "Exit 1 on a regression from this run or export.")
    gate_tol: float = option(5.0, DECISIONS, "Points of pass rate that may be lost.", least=0)
    gate_cost: float = option(25.0, DECISIONS, "Percent that cost may rise.", least=0)
    gate_strict: bool = option(False, DECISIONS, "Fail unless a larger loss is ruled out.")
    profile_out: Path | None = option(None, DECISIONS, "Write which guards to switch off.")
    profile_model: str | None = option(None, DECISIONS, "The models that the profile is for.")


@dataclass(frozen=True, kw_only=True)
class Settings(
    TaskOptions,
    EnvironmentOptions,
    VariantOptions,
    ModelOptions,
    SessionLimits,
    SpendingOptions,
    SandboxOptions,
    RunOptions,
    DecisionOptions,
):
    """Every option."""
