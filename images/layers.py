"""A layer is a script run on top of its parent. Its key covers everything that goes into it."""

import io
import re
import shlex
import tarfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NoReturn, Protocol

from fairtrial.credentials import without_credentials
from fairtrial.errors import Outage, TaskError
from fairtrial.hashing import digest
from fairtrial.images.dockerfile import Dockerfile
from fairtrial.images.environment import Image
from fairtrial.images.host_network import build_environment, certificate_bundle

REPOSITORY = "fairtrial"
BUILD_DIR = "/opt/fairtrial/build"
BUILD_SECONDS = 3600
SCRIPTS = Path(__file__).with_name("scripts")
_PROGRAMS = Path(__file__).with_name("in_sandbox")
_NETWORK_FAULT = re.compile(
    rb"Temporary failure (in name )?resol|Could not resolve (host|proxy)|Name or service not known"
    rb"|dns error|Network is unreachable|Connection (refused|reset)|Read timed out"
    rb"|No space left on device|too many (429|50\d) error|CERTIFICATE_VERIFY_FAILED"
    # How pip, uv, apt, curl, cargo, Go and npm report a server that is down or overloaded.
    rb"|(HTTP error|HTTP status \w+ error \(|Failed to fetch \S+ +"
    rb"|returned error: |, got |: |code E)"
    rb" ?(429|50[0234])\b( +(Too Many|Internal|Bad Gateway|Service Un|Gateway Time)|\)|$)"
)

Workspace = Callable[[], AbstractContextManager[Path]]


@dataclass(frozen=True)
class Layer:
    # The script that makes it, in scripts/.
    kind: str
    # None is the base image.
    parent: "Layer | Image | None"
    variables: Mapping[str, str] = field(default_factory=dict)
    # Makes the script's $BUILD/workspace.tar. `variables` must determine what it holds.
    workspace: Workspace | None = None
    # Builds it in place of a script.
    dockerfile: Dockerfile | None = None

    @cached_property
    def key(self) -> str:
        parent = self.parent.key if isinstance(self.parent, Layer) else self.parent
        below = parent.id if isinstance(parent, Image) else parent or script("base")
        if self.dockerfile:
            return f"{self.kind}-{digest([below, self.dockerfile.identity])}"
        inputs = [below, script(self.kind), self.variables]
        # The base is only Debian's packages, and debootstrap makes it without any of our programs.
        tools = [] if self.kind == "base" else [script("run"), _programs()]
        return f"{self.kind}-{digest(inputs + tools)}"


class LayerStore(Protocol):
    """Keeps images, and builds them if it can."""

    can_build: bool

    def find(self, layer: Layer) -> Image | None: ...

    def build(self, layer: Layer, parent: Image) -> Image:
        """Raises TaskError if the script fails."""

    def base(self) -> Image: ...

    def outside(self, ref: str, *, pull: bool = True) -> Image | None:
        """An image that someone else made. None if it is not at hand and `pull` is off."""

    def checkout_in(self, image: Image) -> str | None:
        """The folder of the git checkout that the image holds, if it holds one."""
        return None

    def listed(self) -> list[Image]:
        """All that fairtrial built or pulled, oldest first, each with the size that it adds."""
        return []

    def remove(self, image: Image) -> None:
        """Only what fairtrial built or pulled is ever removed."""
        return

    def close(self) -> None:
        """End the builds that are under way."""
        return


@cache
def script(name: str, folder: Path = SCRIPTS) -> str:
    """A script without comments, with the files that it sources by `. ./NAME.sh` put in place."""
    text = re.sub(r"(?m)^\s*#.*\n", "", (folder / f"{name}.sh").read_text())
    return re.sub(r"(?m)^\. \./(\w+)\.sh$", lambda match: script(match[1], folder), text)


@cache
def _programs() -> dict[str, str]:
    return {path.name: path.read_text() for path in sorted(_PROGRAMS.glob("*.py"))}


def layer_key(ref: str) -> str | None:
    """The key of one of fairtrial's own layers, from its image's name or its folder."""
    is_ours = ref.startswith((f"{REPOSITORY}:", "/"))
    return ref.replace(":", "/").rpartition("/")[2] if is_ours else None


def assignments(variables: Mapping[str, str], prefix: str = "") -> str:
    return "".join(f"{prefix}{name}={shlex.quote(value)}\n" for name, value in variables.items())


def add_file(archive: tarfile.TarFile, path: str, data: bytes, mode: int = 0o644) -> None:
    entry = tarfile.TarInfo(path.lstrip("/"))
    entry.size, entry.mode, entry.mtime = len(data), mode, int(time.time())
    archive.addfile(entry, io.BytesIO(data))


@contextmanager
def build_archive(layer: Layer) -> Iterator[IO[bytes]]:
    """What a build unpacks at the root before it runs BUILD_DIR/run.sh."""
    host = build_environment(f"{BUILD_DIR}/ca.pem")
    files = {
        "run.sh": (assignments(host, "export ") + script("run")).encode(),
        "step.sh": (assignments(layer.variables) + script(layer.kind)).encode(),
        "ca.pem": certificate_bundle(),
    } | {name: text.encode() for name, text in _programs().items()}
    with TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:
            for name, data in files.items():
                add_file(archive, f"{BUILD_DIR}/{name}", data)
            if layer.workspace:
                with layer.workspace() as packed:
                    archive.add(packed, f"{BUILD_DIR}/workspace.tar")
        file.seek(0)
        yield file


def raise_build_failure(layer: Layer, status: int, log: bytes) -> NoReturn:
    text = without_credentials(log.decode(errors="replace"))
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if fault := _NETWORK_FAULT.search(log[-8000:]):
        raise Outage(
            f"building the {layer.kind} layer: {fault[0].decode()}"
            " (if builds need this host's network, pass --build-network host)"
        )
    errors = [line for line in lines if re.search(r"(?i)error|fatal|not found", line)]
    cause = (errors or lines or ["no output"])[-1][:300]
    stage = "seal" if layer.kind == "prebuilt" else "install"
    raise TaskError(stage, f"the {layer.kind} layer failed (exit {status}): {cause}", text.encode())
