"""What goes around every `cases` command: its options, its suite, and its last line."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import fairtrial
from fairtrial.runner.cli.terminal import say, warn

if TYPE_CHECKING:
    from fairtrial.runner.authoring.pages import Conclusion
    from fairtrial.runner.authoring.suite import Suite


def option(help: str, metavar: str | None = None, *names: str, **rest: Any) -> Any:
    return typer.Option(*names, help=help, metavar=metavar, **rest)


EVALS = Path("evals")
SANDBOX = ("jobs", "sandbox", "build_network", "cache_dir", "test_timeout", "memory", "cpus")
SPENDING = ("base_url", "max_cost", "requests_per_minute", "yes")

Root = Annotated[Path, option("The suite's folder.", "DIR", "--cases")]
Agent = Annotated[str | None, option("Use the suite in agents/NAME below it.", "NAME", "--agent")]
Category = Annotated[str | None, option("One of the suite's categories.", "NAME")]
Reason = Annotated[str | None, option("Why.", "TEXT")]
Open = Annotated[bool, option("Show the page in a browser.", None, "--open")]


def open_suite(root: Path, agent: str | None) -> "Suite":
    return fairtrial.cases.Suite(fairtrial.cases.suite_path(root, agent))


def browse(address: str) -> None:
    import webbrowser

    if not webbrowser.open(address):
        warn("No browser could be started, so open the page yourself.")


def finish(conclusion: "Conclusion[Any]") -> None:
    say(conclusion.summary)
    if conclusion.failed:
        raise typer.Exit(1)
