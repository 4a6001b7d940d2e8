"""A fresh sandbox with a session's patch applied, to see its failure for oneself."""

import os
import sys
import termios
import tty
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from fairtrial.errors import InputError
from fairtrial.runner.commands.request import Request
from fairtrial.runner.report.results import load
from fairtrial.runner.report.sessions import find_session
from fairtrial.runner.sandbox.protocol import Sandbox, Stream
from fairtrial.runner.worker.prepare import Preparer
from fairtrial.runner.workspace.applying import apply_to_files
from fairtrial.threads import in_background

_LIFETIME = 12 * 3600


def open_shell(run: Path | str, session: str) -> int:
    """Opens a shell on the session TASK/VARIANT/TRIAL in this terminal. Returns its status."""
    results = load(run)
    if (stored := results.stored(find_session(results, session).key)) is None:
        raise InputError("--shell needs a run's folder: a table holds no patches")
    folder, key = stored
    request = Request.resuming(out=folder.path, timeout=_LIFETIME)
    problem = next((each for each in request.suite if each.task.id == key.task), None)
    if problem is None or problem.content_hash != folder.manifest.tasks[key.task].hash:
        raise InputError(f"the suite no longer has {key.task} as it was in this run")
    with closing(Preparer(request.preparer_setup())) as preparer:
        recipe, record = preparer.recipe(problem), folder.tasks.get(key.task)
        if record and record.as_of not in (None, "now"):
            recipe = recipe.model_copy(update={"as_of": record.as_of})
        with preparer.build(problem, recipe) as task, task.sandboxes.open() as sandbox:
            if (patch := folder.patch(key)) and (done := apply_to_files(sandbox, patch)).status:
                raise InputError(f"the session's patch does not apply: {done.text.strip()}")
            return _interact(sandbox)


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
