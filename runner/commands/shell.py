"""A fresh sandbox with a session's patch applied, to see its failure for oneself."""

import os
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from fairtrial.errors import InputError
from fairtrial.runner.commands.selection import all_problems
from fairtrial.runner.config.loading import load_settings
from fairtrial.runner.sandbox.protocol import Sandbox, Stream
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.worker.bench import Bench
from fairtrial.threads import in_background

_NEEDED = (
    *("suite", "split", "cases", "builtin", "plugin", "install", "test_cmd", "image", "recipes"),
    *("repo_url", "build_network", "as_of", "registry", "memory", "cpus", "sandbox", "kubernetes"),
    "cache_dir",
)
_LIFETIME = 12 * 3600


def open_shell(run: RunFolder, key: SessionKey) -> int:
    """Connects this process's terminal to a shell there, and returns the shell's exit status."""
    options = {name: value for name in _NEEDED if (value := run.manifest.settings.get(name))}
    settings = load_settings(**options, timeout=_LIFETIME)
    problem = next((each for each in all_problems(settings) if each.task.id == key.task), None)
    if problem is None or problem.content_hash != run.manifest.tasks[key.task].hash:
        raise InputError(f"the suite no longer has {key.task} as it was in this run")
    with Bench(settings) as bench:
        recipe, record = bench.recipe(problem), run.tasks.get(key.task)
        if record and record.as_of not in (None, "now"):
            recipe = recipe.model_copy(update={"as_of": record.as_of})
        with bench.station(problem, recipe) as station, bench.sandbox(station) as sandbox:
            _apply(run.patch(key), sandbox)
            return _interact(sandbox)


def _apply(patch: bytes, sandbox: Sandbox) -> None:
    command = 'git apply --whitespace=nowarn "$FAIRTRIAL_SCRATCH/patch" || '
    command += 'patch -p1 --batch --forward --fuzz=5 <"$FAIRTRIAL_SCRATCH/patch"'
    if patch:
        done = sandbox.exec(f'cat >"$FAIRTRIAL_SCRATCH/patch"; {command}', stdin=patch)
        if done.status:
            raise InputError(f"the session's patch does not apply: {done.text.strip()}")


def _interact(sandbox: Sandbox) -> int:
    shell = "bash"
    if sys.stdin.isatty():
        columns, lines = os.get_terminal_size(sys.stdin.fileno())
        inner = f"stty cols {columns} rows {lines}; exec bash"
        shell = f"TERM=xterm SHELL=/bin/sh script -qec '{inner}' /dev/null"
    status = '"$FAIRTRIAL_SCRATCH/status"'
    with closing(sandbox.stream(f"{shell} 2>&1; echo $? >{status}")) as stream, _raw_terminal():
        in_background(lambda: _forward_input(stream))
        while chunk := stream.receive():
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    return sandbox.exec(f"exit $(cat {status})").status


def _forward_input(stream: Stream) -> None:
    with suppress(OSError):
        while typed := os.read(sys.stdin.fileno(), 4096):
            stream.send(typed)
        stream.send(b"\nexit\n")


@contextmanager
def _raw_terminal() -> Iterator[None]:
    if not sys.stdin.isatty():
        yield
        return
    before = termios.tcgetattr(sys.stdin)
    tty.setraw(sys.stdin)
    try:
        yield
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSADRAIN, before)
