"""The `fairtrial` program: finds the command, and turns errors into exit statuses."""

import gc
import io
import os
import signal
import sys
from importlib import import_module

import typer

from fairtrial import __version__
from fairtrial.errors import FairtrialError, InputError

_OBJECTS_PER_COLLECTION = 50_000
# Each is a module of this package whose `command` is a function, or a Typer of subcommands.
COMMANDS = (
    "run",
    "plan",
    "grade",
    "selftest",
    "audit",
    "report",
    "export",
    "show",
    "traces",
    "cases",
    "images",
    "doctor",
)


def _root() -> None:
    """Did this change make the coding agent better, and can the number be believed?

    Example: fairtrial run --model sim --variants baseline,full
    """


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        command = import_module(f"{__package__}.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        print(f"fairtrial {__version__}")
        return
    # Exports and reports are read back as UTF-8, whatever the locale was.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A scheduler's signal gets the same clean-up as Ctrl-C, which a background job would ignore.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    # A closed terminal ends nothing. Unlike SIG_IGN, a handler is not inherited by sandboxes.
    signal.signal(signal.SIGHUP, lambda *_: None)
    # Imports make few cycles, yet searching for them is a fifth of a short command's time.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    try:
        build_app(tuple(name for name in COMMANDS if [name] == arguments[:1]) or COMMANDS)(
            prog_name="fairtrial"
        )
    except FairtrialError as error:
        from fairtrial.runner.cli.terminal import warn

        warn(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 3)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()
