"""Applying a patch to the grading sandbox's snapshot, and learning from git what it changes."""

import re
import shlex
from dataclasses import dataclass

from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.verifiers.capture import MAX_PATCH_BYTES
from fairtrial.runner.verifiers.shell_scripts import invocation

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


def apply_patch(sandbox: Sandbox, patch: bytes) -> tuple[list[Change], tuple[str, ...]]:
    """Forward only, and whole or not at all. Also returns notes for the record."""
    if not patch:
        return [], ()
    if len(patch) > MAX_PATCH_BYTES:
        raise DoesNotApply(f"it is over {MAX_PATCH_BYTES // 2**20} MiB")
    notes: tuple[str, ...] = ()
    exact = done = sandbox.query(invocation("apply"), stdin=patch, max_output=MAX_PATCH_BYTES)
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
