"""Applies a patch or a reference solution in a sandbox."""

import re
import shlex
from dataclasses import dataclass

from fairtrial.errors import TaskError
from fairtrial.runner.sandbox.protocol import Completed, Sandbox
from fairtrial.runner.workspace.capture import MAX_PATCH_BYTES
from fairtrial.runner.workspace.shell_scripts import invocation
from fairtrial.suites.task import Reference
from fairtrial.text import last_line

FUZZ_NOTE = "the patch applied only with fuzz"
_RAW_ENTRY = re.compile(rb":(\d+) \d+ (\w+) (\w+) (\w)\0([^\0]*)\0")
_NAMED = re.compile(rb"(?m)^(?:---|\+\+\+) [^/\n]*/([^\t\r\n]+)|^rename (?:from|to) ([^\r\n]+)")


class DoesNotApply(Exception):
    pass


@dataclass(frozen=True)
class Change:
    path: str
    # A, D, M or T, as git has them.
    kind: str
    old_mode: str = "0"
    old_blob: str = "0" * 40
    new_blob: str = "0" * 40


def apply_patch(
    sandbox: Sandbox, patch: bytes, lenient: str = ""
) -> tuple[list[Change], tuple[str, ...]]:
    """Applies all of the patch to the snapshot, or none. Returns its changes, and any notes.

    `lenient` holds options of `git apply` to try if it refuses the patch without them.
    """
    if not patch:
        return [], ()
    if len(patch) > MAX_PATCH_BYTES:
        raise DoesNotApply(f"it is over {MAX_PATCH_BYTES // 2**20} MiB")
    notes: tuple[str, ...] = ()
    command = invocation("apply", lenient=lenient)
    exact = done = sandbox.query(command, stdin=patch, max_output=MAX_PATCH_BYTES)
    if done.status:
        names = {(a or b).decode(errors="replace") for a, b in _NAMED.findall(patch)}
        inside = sorted(name for name in names if not re.search(r"^/|(^|/)\.\.(/|$)|\0", name))
        notes = (FUZZ_NOTE,)
        fuzz = invocation("fuzz", named=shlex.join(inside or [".git"]))
        done = sandbox.query(fuzz, stdin=patch, max_output=MAX_PATCH_BYTES)
    if done.status:
        raise DoesNotApply(" ".join(exact.text.split())[:300])
    changes = [
        Change(path.decode(errors="surrogateescape"), kind.decode(), *map(bytes.decode, entry))
        for *entry, kind, path in _RAW_ENTRY.findall(done.output)
    ]
    return changes, notes


def blob(sandbox: Sandbox, name: str) -> str:
    if not name.strip("0"):
        return ""
    return sandbox.query(f"{invocation('start')}start_git cat-file blob {name}").text


def existing(sandbox: Sandbox, paths: set[str]) -> set[str]:
    """Those of the paths that are in the starting tree."""
    if not paths:
        return set()
    listing = f'start_git ls-tree -z --name-only "$tree" -- {shlex.join(sorted(paths))}'
    return paths & set(sandbox.query(invocation("start") + listing).text.split("\0"))


def apply_to_files(sandbox: Sandbox, patch: bytes) -> Completed:
    """Changes the workspace itself, accepting the same patches as `apply_patch` does."""
    return sandbox.exec(invocation("apply_to_files"), stdin=patch)


def apply_reference(reference: Reference, sandbox: Sandbox, seconds: float = 600) -> None:
    """Raises TaskError if the reference cannot be applied."""

    def check(what: str, done: Completed) -> None:
        if done.status:
            last = last_line(done.text)
            raise TaskError("screen", f"the reference {what} failed: {last}", done.output)

    if reference.patch.strip():
        patch = reference.patch.removesuffix("\n") + "\n"
        check("patch", apply_to_files(sandbox, patch.encode(errors="surrogateescape")))
    if deleted := [path for path, text in reference.files.items() if text is None]:
        check("deletion", sandbox.exec(f"rm -rf -- {shlex.join(deleted)}"))
    for path, text in reference.files.items():
        if text is not None:
            try:
                sandbox.write(path, text.encode())
            except OSError as error:
                raise TaskError("screen", f"the reference solution: {error}") from None
    if reference.command:
        check("command", sandbox.exec(reference.command, timeout=seconds))
