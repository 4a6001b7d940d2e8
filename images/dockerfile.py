"""Images from a task's own Dockerfile, and `--image-map`, which swaps the images that it names."""

import io
import os
import re
import shutil
import subprocess
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fairtrial.errors import InfrastructureError, InputError, TaskError
from fairtrial.images.host_network import PROXIES
from fairtrial.images.ownership import make_temporary_folder, remove_folder
from fairtrial.suites.bundle import Bundle

_FROM = re.compile(r"(?im)^([ \t]*FROM[ \t]+(?:--\S+[ \t]+)*)(\S+)(?:[ \t]+AS[ \t]+(\S+))?")
_COPY_FROM = re.compile(r"(?im)^([ \t]*COPY\b.*?--from=)(\S+)")
_ARGUMENT = re.compile(r"""(?im)^[ \t]*ARG[ \t]+(\w+)=["']?([^\s"']*)""")
_HEREDOC = re.compile(r"""(?ims)^(?:RUN|COPY)\b[^\n]*<<-?["']?(\w+)\b.*?^\s*\1$""")


class ImageMap:
    """`FROM=TO` replaces one image, all the tags of one name, or a prefix that ends at a slash."""

    def __init__(self, entries: Sequence[str] = ()) -> None:
        self._targets = {}
        for entry in entries:
            old, _, new = (part.strip() for part in entry.partition("="))
            if not (old and new):
                raise InputError(f"--image-map: expected FROM=TO, not {entry!r}")
            self._targets[old.rstrip("/")] = new.rstrip("/")

    def __call__(self, ref: str) -> str:
        full = _in_full(ref)
        tagged = full if re.search(r"[:@][^/]*$", full) else f"{full}:latest"
        for old in sorted(self._targets, key=len, reverse=True):
            new = self._targets[old]
            if tagged.partition("@")[0] == _in_full(old) or tagged == _in_full(old):
                return new
            if (tag := tagged.removeprefix(_in_full(old))) != tagged and tag[0] in ":@":
                return new if re.search(r"[:@][^/]*$", new) else new + tag
            for prefix in old, f"docker.io/{old}":
                if full.startswith(f"{prefix}/"):
                    return new + full.removeprefix(prefix)
        return ref


def _in_full(ref: str) -> str:
    first, slash, _ = ref.partition("/")
    if not slash:
        return f"docker.io/library/{ref}"
    return ref if re.search(r"[.:]|^localhost$", first) else f"docker.io/{ref}"


@dataclass(frozen=True)
class Dockerfile:
    files: Bundle
    # The build context, as a folder of `files`, and the Dockerfile's place in that.
    folder: str = "."
    name: str = "Dockerfile"
    arguments: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    seconds: float = 600
    image_map: ImageMap = field(default_factory=ImageMap)

    @property
    def identity(self) -> object:
        return [self.files.digest, self.folder, self._text()[0], self.arguments, self.target]

    @property
    def bases(self) -> list[str]:
        """The outside images that it starts from."""
        return self._text()[1]

    def _text(self) -> tuple[str, list[str]]:
        if (path := os.path.normpath(f"{self.folder}/{self.name}")) not in self.files:
            raise TaskError("image", f"the task's environment has no {path}")
        text = self.files.read(path).decode("utf-8-sig", "surrogateescape")
        # A heredoc may hold SQL or Python, whose lines can start with FROM too.
        masked = _HEREDOC.sub(lambda found: " " * len(found[0]), text)
        values = dict(_ARGUMENT.findall(_FROM.split(masked)[0])) | dict(self.arguments)
        stages, bases = {"scratch"} | {name.lower() for *_, name in _FROM.findall(masked)}, []
        places = [*_FROM.finditer(masked), *_COPY_FROM.finditer(masked)]
        for found in sorted(places, key=lambda each: -each.start()):
            is_continued = masked[: found.start()].rstrip().endswith("\\")
            ref = re.sub(r"\$\{?(\w+)\}?", lambda name: values.get(name[1], name[0]), found[2])
            is_own_alias = found.re is _FROM and (found[3] or "").lower() == ref.lower()
            if (
                is_continued
                or "$" in ref
                or ref.isdigit()
                or (ref.lower() in stages and not is_own_alias)
            ):
                continue
            bases.append(self.image_map(ref))
            text = text[: found.start(2)] + bases[-1] + text[found.end(2) :]
        return text, bases

    def build(self, tag: str, engine: str, network: str) -> "subprocess.CompletedProcess[bytes]":
        """With Docker's own command, because only that speaks BuildKit."""
        if not (docker := shutil.which("docker")):
            raise InfrastructureError("building a Dockerfile needs the `docker` command")
        root = make_temporary_folder()
        try:
            with tarfile.open(fileobj=io.BytesIO(self.files.archive())) as archive:
                archive.extractall(root / "files", filter="fully_trusted")
            context = (root / "files" / self.folder).resolve()
            if not context.is_relative_to(root / "files"):
                raise TaskError("image", f"the build context {self.folder} is outside the task")
            Path(root, "Dockerfile").write_bytes(self._text()[0].encode(errors="surrogateescape"))
            argv = [docker, "build", "--force-rm", "--tag", tag, "--file", f"{root}/Dockerfile"]
            argv += ["--network", network, *(["--target", self.target] if self.target else [])]
            argv += [f"--build-arg={name}" for name in PROXIES if name in os.environ]
            argv += [f"--build-arg={name}={value}" for name, value in self.arguments.items()]
            env = os.environ | ({"DOCKER_HOST": engine} if engine.startswith("unix:") else {})
            return subprocess.run(
                [*argv, context],
                env=env,
                timeout=self.seconds,
                check=False,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        except subprocess.TimeoutExpired as error:
            reason = f"its Dockerfile was not built within its own limit of {self.seconds:g} s"
            raise TaskError("image", reason, error.output or b"") from None
        finally:
            remove_folder(root)
