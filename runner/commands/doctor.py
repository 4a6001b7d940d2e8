"""What works on this machine, and how to get what does not."""

import importlib.util
import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairtrial.errors import InfrastructureError
from fairtrial.images import bubblewrap, engine
from fairtrial.images.docker_layers import BASE, DockerLayers
from fairtrial.runner.commands.model_check import Check, model_checks
from fairtrial.runner.config.loading import load_options

_ENOUGH_DISK = 10 * 2**30
_CLUSTER_TOOLS = {
    "kubectl": "kubernetes-client",
    "helm": "kubernetes-helm",
    "kind": "kubernetes-kind",
}


def doctor(config: Path | str | None = None, **options: Any) -> list[Check]:
    """What works on this machine, and how to get what does not. With `model`, whether that works.

    A model that only the configuration file names is not called, since calls cost money.
    """
    loaded = load_options(config, options)
    if options.get("model"):
        return list(model_checks(str(loaded.models.model), loaded.models))
    return list(_checks(loaded.sandbox.cache))


def _checks(cache: Path) -> Iterator[Check]:
    yield Check("python", True, platform.python_version())
    for program in ("git", "bash"):
        path = shutil.which(program)
        yield Check(program, bool(path), path or "install it with your package manager", True)
    docker = list(_docker(cache))
    yield from docker
    isolated = bubblewrap.works()
    remedy = "for --sandbox local: install bubblewrap 0.7 or later, and allow user namespaces"
    yield Check("bubblewrap", isolated, "works" if isolated else remedy)
    if not (docker[0].ok or isolated):
        detail = "without Docker or bubblewrap only the built-in suites run, on --model sim"
        yield Check("sandbox", False, detail, essential=True)

    nearest = next(folder for folder in (cache, *cache.parents) if folder.exists())
    free = shutil.disk_usage(nearest).free
    if not os.access(nearest, os.W_OK):
        yield Check("cache", False, f"cannot write to {cache}; pass --cache-dir", essential=True)
    else:
        yield Check("cache", free > _ENOUGH_DISK, f"{cache}, {free / 2**30:.0f} GiB free")
    found = importlib.util.find_spec("swebench") is not None
    remedy = "for rows with a log_parser: pip install 'fairtrial[swebench]'"
    yield Check("swebench", found, "installed" if found else remedy)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "OPENROUTER_API_KEY"):
        is_set = bool(os.environ.get(name))
        yield Check(name, is_set, "set" if is_set else "export it to use that provider's models")
    for program, package in _CLUSTER_TOOLS.items():
        path = shutil.which(program)
        yield Check(program, bool(path), path or f"for a cluster: conda-forge's {package}")


def _docker(cache: Path) -> Iterator[Check]:
    try:
        layers = DockerLayers(cache)
        with engine.engine_errors("asking its version"):
            version = layers.api.version()
        base = layers.find(BASE)
    except InfrastructureError:
        remedy = "no engine answered: install and start Docker or Podman, or set DOCKER_HOST"
        yield Check("docker", False, remedy)
        return
    where = engine.endpoint(layers.api)
    yield Check("docker", True, f"{version['Version']} ({version['Arch']}) at {where}")
    if version["Arch"] != "amd64":
        yield Check("architecture", False, "the official SWE-bench images will run under emulation")
    remedy = "made on first use, or now by `fairtrial images base`"
    yield Check("base image", bool(base), base.ref if base else remedy)
