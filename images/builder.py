"""Turns a task and its recipe into an environment, building each layer at most once."""

import hashlib
import json
import re
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile

from filelock import FileLock

from fairtrial.errors import TaskError
from fairtrial.files import write_atomically
from fairtrial.hashing import digest
from fairtrial.images import dependencies, official, workspaces
from fairtrial.images.dockerfile import Dockerfile, ImageMap
from fairtrial.images.environment import (
    CACHES_DIR,
    PYTHON_DIR,
    RUNTIMES_DIR,
    TOOLS_DIR,
    WORKDIR,
    Environment,
    Image,
    Runtime,
    RuntimeRecipe,
)
from fairtrial.images.layers import BUILD_SECONDS, Layer, LayerStore, Workspace, assignments, script
from fairtrial.images.recipes import NOW, Recipe
from fairtrial.suites.mirrors import Mirrors
from fairtrial.suites.submodules import submodules
from fairtrial.suites.task import Task

DEFAULT_PYTHON = "3.11"
DEFAULT_INSTALL = "[ ! -f setup.py ] && [ ! -f pyproject.toml ] || pip install -e ."
# The Python that projects of each period were tested on, for when a recipe names none.
_PYTHON_BEFORE = (("2019-01-01", "3.6"), ("2020-07-01", "3.7"), ("2022-11-01", "3.9"))
# A failed install or screen is remembered for this long, since its cause may be temporary.
FAILURE_SECONDS = 24 * 3600
_TOOLCHAIN, _SCRATCH = Layer("toolchain", None), Image("scratch", "scratch")


class Builder:
    def __init__(
        self,
        store: LayerStore,
        mirrors: Mirrors,
        cache: Path,
        *,
        retry_failures: bool = False,
        image_map: Sequence[str] = (),
        claim: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`claim` is told each image's name, or layer's key, before it is looked for."""
        self._claim = claim
        self.store, self._mirrors, self.cache = store, mirrors, cache
        self._mapped = ImageMap(image_map)
        self._failures_since = time.time() - (0 if retry_failures else FAILURE_SECONDS)

    def environment(self, task: Task, recipe: Recipe) -> Environment:
        if task.repo is None:
            return self._for_files(task, recipe)
        if prebuilt := self._prebuilt(task, recipe):
            return self._sealed(task, recipe, *prebuilt)
        image = self.image(self.instance_layer(task, recipe))
        # The date of an image that was built elsewhere is unknown; its digest identifies it.
        undated = NOW if self.store.can_build else None
        return Environment(image.ref, image.id, as_of=recipe.as_of or undated)

    def own_day(self, task: Task, recipe: Recipe) -> str | None:
        """The instance's date. A pull request can be a year older than the commit that it fits."""
        if not (task.repo and task.base_commit) or (recipe.image and not task.created_at):
            return None
        committed = self._mirrors.committed_at(task.repo, task.base_commit)
        return max(committed, task.created_at or committed).date().isoformat()

    def runtime(self, recipe: RuntimeRecipe) -> Runtime:
        layer = runtime_layer(recipe)
        return Runtime(self.image(layer).ref, layer.variables["prefix"])

    def named(self, ref: str) -> Image:
        """Someone else's image, fetched if need be."""
        image = self._outside(ref)
        assert image
        return image

    def dockerfile(self, dockerfile: Dockerfile) -> Layer:
        """Its bases are fetched here, where a registry that is busy is tried again."""
        dockerfile = replace(dockerfile, image_map=self._mapped)
        for ref in dockerfile.bases:
            self._claim(ref)
        bases = [
            self.store.outside(ref) if self.store.can_build else Image(ref, ref)
            for ref in dockerfile.bases
        ]
        return Layer("dockerfile", next(iter(bases), None) or _SCRATCH, dockerfile=dockerfile)

    def _outside(self, ref: str, *, pull: bool = True) -> Image | None:
        self._claim(self._mapped(ref))
        return self.store.outside(self._mapped(ref), pull=pull)

    def image(self, layer: Layer) -> Image:
        self._claim(layer.key)
        if found := self.store.find(layer):
            return found
        parent = layer.parent
        below = self.image(parent) if isinstance(parent, Layer) else parent or self.store.base()
        with FileLock(self.cache / "locks" / layer.key):
            return self.store.find(layer) or self._build(layer, below)

    def _build(self, layer: Layer, parent: Image) -> Image:
        record = self.cache / "failures" / digest([layer.key, parent.id])
        if record.exists() and record.stat().st_mtime > self._failures_since:
            stage, reason, log = json.loads(record.read_bytes())
            raise TaskError(stage, reason, log.encode())
        started = time.monotonic()
        try:
            return self.store.build(layer, parent)
        except TaskError as error:
            stage, reason = error.stage, error.reason
            if time.monotonic() - started >= BUILD_SECONDS:
                reason = f"the {layer.kind} layer was not built within {BUILD_SECONDS:,} s"
            if stage in ("install", "reference", "noop"):
                failure = [stage, reason, error.log.decode(errors="replace")]
                write_atomically(record, json.dumps(failure).encode())
            raise TaskError(stage, reason, error.log) from None

    def _for_files(self, task: Task, recipe: Recipe) -> Environment:
        named = task.image or recipe.image
        if task.setup:
            archive = partial(workspaces.files_archive, task.files)
            recipe = recipe.model_copy(update={"image": named, "install": task.setup})
            content = {"files": digest(task.files)}
            image = self.image(_installed(self._shared(recipe), recipe, content, archive))
            return Environment(image.ref, image.id, as_of=recipe.as_of)
        outside = self._outside(named) if named else None
        if outside and self.store.can_build:
            outside = self.image(Layer("tools", outside))
        image = outside or self.store.base()
        # An image for each small task would take longer to build than all its sessions to run.
        prelude = assignments({"workdir": WORKDIR if image.ref else ""}) + script("unpack")
        packed = workspaces.packed_workspace(task.files)
        return Environment(image.ref, image.id, prelude=prelude, prelude_input=packed)

    def _prebuilt(self, task: Task, recipe: Recipe) -> tuple[Image, str] | None:
        """An existing image with this instance and the checkout's folder, or None to build one."""
        if recipe.builds:
            return None
        if recipe.image:
            image = self._outside(recipe.image.replace("{instance_id}", task.id.lower()))
        elif task.image:
            image = self._outside(task.image)
        else:
            names = official.official_names(task)
            at_hand = (self._outside(name, pull=False) for name in names)
            image = next(filter(None, at_hand), None)
            if not image and official.is_published(task) and not self._mirrors.redirected:
                image = self._outside(names[0])
        workdir = image and self.store.checkout_in(image)
        if image and not workdir and not recipe.image:
            raise TaskError("image", f"{image.ref} holds no git checkout")
        return (image, workdir) if image and workdir else None

    def _sealed(self, task: Task, recipe: Recipe, image: Image, workdir: str) -> Environment:
        variables = {
            "workdir": workdir,
            "commit": task.base_commit or "HEAD",
            "history": str(recipe.history),
            "exports": assignments(recipe.env, "export "),
        }
        if not self.store.can_build:
            prelude = assignments(variables) + script("prebuilt")
            return Environment(image.ref, image.id, workdir, prelude=prelude, source=image)
        sealed = self.image(Layer("prebuilt", image, variables))
        return Environment(sealed.ref, sealed.id, workdir, source=image)

    def instance_layer(self, task: Task, recipe: Recipe) -> Layer:
        repo, commit = task.repo or "", task.base_commit or ""
        if not re.fullmatch(r"[0-9a-f]{40}", commit):
            commit = self._mirrors.resolve(repo, commit)

        def archive() -> AbstractContextManager[Path]:
            mirror = self._mirrors.holding(repo, commit)
            nested = list(submodules(self._mirrors, repo, commit))
            return workspaces.checkout_archive(mirror, commit, recipe.history, nested)

        content = {"commit": commit, "history": str(recipe.history), "by": digest(script("seal"))}
        parent = self._shared(recipe)
        if recipe.dependencies:
            mirror = self._mirrors.holding(repo, commit)
            files = dependencies.files_at(mirror, commit, recipe.dependency_files)
            step = {"dependencies": recipe.dependencies, "files": digest(files)}
            packed = partial(dependencies.archive, mirror, files)
            parent = Layer("dependencies", parent, _installer(recipe) | step, packed)
        return _installed(parent, recipe, content, archive)

    def _shared(self, recipe: Recipe) -> Layer | Image | None:
        """What all of a recipe's instances are built on."""
        installer = _installer(recipe)
        parent: Layer | Image | None = _TOOLCHAIN
        if recipe.image:
            parent = self._outside(recipe.image)
        elif _has_own_python(recipe):
            as_of = installer["as_of"]
            of_its_day = (python for day, python in _PYTHON_BEFORE if as_of and as_of < day)
            python = recipe.python or next(of_its_day, DEFAULT_PYTHON)
            parent = Layer("python", _TOOLCHAIN, {"python": python, "prefix": PYTHON_DIR})
        if recipe.tools:
            places = {"prefix": TOOLS_DIR, "caches": CACHES_DIR}
            places["python"] = PYTHON_DIR if _has_own_python(recipe) else ""
            parent = Layer("languages", parent, {"tools": shlex.join(recipe.tools)} | places)
        if recipe.packages:
            packages = {"packages": shlex.join(recipe.packages)}
            parent = Layer("packages", parent, installer | packages)
        return parent


def _has_own_python(recipe: Recipe) -> bool:
    needed = recipe.python or recipe.packages or recipe.runner == "pytest"
    return not recipe.image and bool(needed or not recipe.tools)


def _installer(recipe: Recipe) -> dict[str, str]:
    as_of = "" if recipe.as_of in (None, NOW) else recipe.as_of or ""
    return {"as_of": as_of, "exports": assignments(recipe.env, "export ")}


def _installed(
    parent: Layer | Image | None, recipe: Recipe, content: dict[str, str], workspace: Workspace
) -> Layer:
    default_install = DEFAULT_INSTALL if _has_own_python(recipe) else ""
    steps = {
        "install": default_install if recipe.install is None else recipe.install,
        "needs_pytest": "yes" if recipe.runner == "pytest" and not recipe.image else "",
    }
    return Layer("instance", parent, _installer(recipe) | steps | content, workspace)


def runtime_layer(recipe: RuntimeRecipe) -> Layer:
    variables = {
        "install": recipe.install,
        "python": recipe.python,
        "conda": " ".join(recipe.conda),
    }
    if recipe.source:
        variables["source"] = hashlib.sha256(recipe.source).hexdigest()

    @contextmanager
    def source() -> Iterator[Path]:
        with NamedTemporaryFile() as packed:
            packed.write(recipe.source)
            packed.flush()
            yield Path(packed.name)

    prefix = f"{RUNTIMES_DIR}/{digest(variables)[:12]}"
    return Layer(
        "runtime", _TOOLCHAIN, variables | {"prefix": prefix}, source if recipe.source else None
    )
