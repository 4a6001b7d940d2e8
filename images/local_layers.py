"""Layers as folders in the cache, built under bubblewrap on top of this machine's own system."""

import platform
import secrets
import subprocess
import sys
from pathlib import Path

from fairtrial.errors import TaskError
from fairtrial.hashing import digest
from fairtrial.images import bubblewrap
from fairtrial.images.environment import TOOLS_DIR, WORKDIR, Image
from fairtrial.images.layers import (
    BUILD_DIR,
    BUILD_SECONDS,
    Layer,
    LayerStore,
    build_archive,
    raise_build_failure,
)
from fairtrial.images.ownership import remove_folder


class LocalLayers(LayerStore):
    can_build = True

    def __init__(self, cache: Path) -> None:
        self._folder = cache / "layers" / self.base().id

    def base(self) -> Image:
        return Image("", f"local-{digest([platform.platform(), sys.version, sys.prefix])}")

    def find(self, layer: Layer) -> Image | None:
        folder = self._folder / layer.key
        return Image(str(folder), (folder / "id").read_text()) if folder.is_dir() else None

    def build(self, layer: Layer, parent: Image) -> Image:
        root = self._folder / f".{layer.key}"
        remove_folder(root)
        for inside in (WORKDIR, "/opt/fairtrial"):
            Path(f"{root}{inside}").mkdir(parents=True)
        try:
            if parent.ref:
                _copy_layer(Path(parent.ref), root)
            with build_archive(layer) as archive:
                subprocess.run(["tar", "-xof", "-", "-C", root], stdin=archive, check=True)
            argv = [*bubblewrap.base_argv(network=True), "--die-with-parent"]
            for inside in (WORKDIR, "/opt/fairtrial"):
                argv += ["--bind", f"{root}{inside}", inside]
            argv += ["timeout", str(BUILD_SECONDS), "bash", f"{BUILD_DIR}/run.sh"]
            env = {"PATH": bubblewrap.SEARCH_PATH, "HOME": "/tmp"}
            # In a session of its own, so that Ctrl-C is not taken for a failed build.
            done = subprocess.run(
                argv, env=env, start_new_session=True, capture_output=True, check=False
            )
            if done.returncode:
                raise_build_failure(layer, done.returncode, (done.stdout + done.stderr)[-(2**20) :])
            # Two builds of one layer can install different packages, so they never share an id.
            built = Image(str(self._folder / layer.key), f"local-{secrets.token_hex(8)}")
            (root / "id").write_text(built.id)
            root.rename(built.ref)
        finally:
            remove_folder(root)
        return built

    def outside(self, ref: str, *, pull: bool = True) -> Image | None:
        if pull:
            raise TaskError(
                "image", f"it runs on the image {ref}, which needs Docker or Kubernetes"
            )
        return None

    def listed(self) -> list[Image]:
        folders = sorted(self._folder.glob("[!.]*"), key=lambda folder: folder.stat().st_mtime)
        return [
            Image(str(folder), folder.name, sum(f.lstat().st_size for f in folder.rglob("*")))
            for folder in folders
        ]

    def remove(self, image: Image) -> None:
        if Path(image.ref).parent == self._folder:
            remove_folder(Path(image.ref))


def _copy_layer(source: Path, target: Path) -> None:
    """A toolchain takes gigabytes and installs only add to it, so its files are hard links."""
    tools = Path(f"{source}{TOOLS_DIR}")
    copy = ["cp", "-a", "--reflink=auto"]
    above = [path for path in source.iterdir() if not tools.is_relative_to(path)]
    subprocess.run([*copy, *above, target], check=True)
    for path in tools.parent.iterdir():
        command = ["cp", "-al"] if path == tools else copy
        subprocess.run([*command, path, target / path.parent.relative_to(source)], check=True)
