"""What ships with fairtrial, registered as any plugin would register it."""

from fairtrial.runner.agents.built_in.guards import (
    chaos,
    context,
    extras,
    progress,
    strategies,
    taint,
)
from fairtrial.runner.agents.reference import Gold, Noop
from fairtrial.runner.plugins.registry import Plugin
from fairtrial.runner.sandbox.docker import DockerBackend
from fairtrial.runner.sandbox.kubernetes.backend import KubernetesBackend
from fairtrial.runner.sandbox.local import FolderBackend, LocalBackend
from fairtrial.runner.verifiers.harbor.entry import Harbor
from fairtrial.runner.verifiers.hidden_tests.verifier import HiddenTests
from fairtrial.suites.formats.harbor.load import HarborTasks
from fairtrial.suites.load import JsonTasks, PythonTasks, SweBenchRows

plugin = Plugin(
    # Later formats are asked first.
    suite_formats={
        "swebench": SweBenchRows,
        "json": JsonTasks,
        "python": PythonTasks,
        "harbor": HarborTasks,
    },
    backends={
        "docker": DockerBackend,
        "kubernetes": KubernetesBackend,
        "local": LocalBackend,
        "folder": FolderBackend,
    },
    agents={"gold": Gold, "noop": Noop},
    verifiers={"hidden-tests": HiddenTests, "harbor": Harbor},
    guards={
        "chaos:tools": chaos.FailingTools,
        "chaos:args": chaos.BrokenArguments,
        "chaos:slow-tools": chaos.SlowTools,
        "compact": context.Compact,
        "condense": context.Condense,
        "ledger": context.Ledger,
        "index": context.Index,
        "gate": extras.VerifyGate,
        "check": extras.SyntaxCheck,
        "review": extras.Review,
        "route": extras.Route,
        "nudge": progress.Nudge,
        "loop": progress.LoopBreaker,
        "stuck": progress.Stuck,
        "wrapup": progress.WrapUp,
        "stagnation": progress.Stagnation,
        "schedule": progress.ParallelReads,
        "taint": taint.Taint,
    },
    strategies={
        "plan-first": strategies.PlanFirst,
        "explore-then-act": strategies.ExploreThenAct,
        "spec-check": strategies.SpecCheck,
    },
)
