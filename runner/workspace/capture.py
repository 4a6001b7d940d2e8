"""Taking the patch out of an agent's sandbox."""

import re
import shlex

from fairtrial.errors import TaskError
from fairtrial.runner.sandbox.protocol import Sandbox, SandboxWrecked
from fairtrial.runner.workspace.shell_scripts import invocation
from fairtrial.suites.diffs import is_utf8

MAX_PATCH_BYTES = 32 * 2**20
_LIMITS = {"max_bytes": MAX_PATCH_BYTES // 2, "max_files": 10_000}
_FILE_START = re.compile(rb"(?m)^(?=diff --git )")


def capture_patch(sandbox: Sandbox) -> tuple[bytes, tuple[str, ...]]:
    """The patch, and a note if new files were left out of it for their size or number."""
    sandbox.kill_all()
    command = invocation("capture", workdir=sandbox.workdir, **_LIMITS)
    # A killed git leaves its lock behind, and a full scratch folder has no room for the patch.
    clear = 'rm -rf "$FAIRTRIAL_SCRATCH"/* "$FAIRTRIAL_PRIVATE/start.git/index.lock"\n'
    for attempt in (command, clear + command):
        done = sandbox.query(attempt, max_output=MAX_PATCH_BYTES)
        if done.truncated:
            raise SandboxWrecked(f"the patch is over {MAX_PATCH_BYTES // 2**20} MiB")
        if not done.status:
            break
    else:
        raise SandboxWrecked("the agent left no workspace to take a patch from")
    heading = re.match(rb"(left out: .*\n)*", done.output)
    assert heading
    paths = heading[0].decode(errors="replace").replace("left out: ", "").splitlines()
    note = f"{len(paths)} new files were too large for the patch: {', '.join(paths[-10:])}"
    return _in_utf8(done.output[heading.end() :], sandbox), (note,) if paths else ()


def _in_utf8(patch: bytes, sandbox: Sandbox) -> bytes:
    """Predictions are JSON, so a change that is not UTF-8 is written as that of a binary file."""
    if is_utf8(patch):
        return patch
    command = f"cd {shlex.quote(sandbox.workdir)}\n{invocation('capture_as_binary')}"
    done = sandbox.query(command, max_output=MAX_PATCH_BYTES)
    texts, binaries = _FILE_START.split(patch), _FILE_START.split(done.output)
    if done.status or done.truncated or len(texts) != len(binaries):
        return patch
    pairs = zip(texts, binaries, strict=True)
    mixed = b"".join(text if is_utf8(text) else binary for text, binary in pairs)
    return mixed if len(mixed) <= MAX_PATCH_BYTES else patch


def seed_workspace(sandbox: Sandbox, seed: str) -> None:
    for command in (seed, invocation("restart", workdir=sandbox.workdir, **_LIMITS)):
        if (done := sandbox.exec(command)).status:
            raise TaskError("seed", f"the seed command exited {done.status}", done.output)
