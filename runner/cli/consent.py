"""The question that comes before any money is spent."""

import sys

import typer

from fairtrial.errors import InputError
from fairtrial.runner.cli.terminal import warn
from fairtrial.runner.config.options import Settings


def ask_to_spend(settings: Settings, plan: str) -> None:
    """Shows the plan. Raises InputError unless the user agrees to it, or has passed `--yes`."""
    warn(plan)
    if settings.yes:
        return
    if not sys.stdin.isatty():
        raise InputError("this calls a real model; with no terminal to ask on, pass --yes")
    if not typer.confirm("Go ahead?", err=True):
        raise InputError("nothing was run")
