"""Tasks from a git repository."""

import shlex
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import fairtrial
from fairtrial.runner.cli.cases.frame import EVALS, SANDBOX, SPENDING, Agent, Root, finish, option
from fairtrial.runner.cli.options import Given, with_options
from fairtrial.runner.cli.terminal import say, warn, watcher


def capture(
    name: Annotated[str, typer.Argument(help="The task's name.")],
    check: Annotated[str, option("The held-out command; exit 0 passes.", "CMD")],
    task: Annotated[str | None, option("The statement.", "TEXT")] = None,
    from_session: Annotated[Path | None, option("Take the statement from here.", "TRACE")] = None,
    exclude: Annotated[list[str] | None, option("Leave these paths out.", "GLOB")] = None,
    root: Root = EVALS,
    agent: Agent = None,
) -> None:
    """Turn a real failure into a JSON task, from the files at this repository's HEAD.

    Example: fairtrial cases capture leap-year --task "Fix 29 February" --check "pytest -q"
    """
    folder = fairtrial.cases.suite_path(root, agent)
    captured = fairtrial.cases.capture(
        folder, name, check, task=task, from_session=from_session, exclude=exclude or ()
    )
    for path, why in captured.details.left_out.items():
        say(f"left out {path}: {why}")
    if captured.details.uncommitted_changes:
        warn("Changes that are not committed were not captured.")
    warn(f"Next: fairtrial selftest --cases {shlex.quote(str(captured.details.file))}")
    finish(captured)


@with_options(
    "install", "test_cmd", "image", "recipes", "as_of", "retry_excluded", *SANDBOX, *SPENDING
)
def mine(
    options: Given,
    repo: Annotated[Path, typer.Argument(help="A clone of the repository.")],
    out: Annotated[Path, option("The .jsonl file; an existing one is added to.", "FILE")],
    since: Annotated[
        datetime | None, option("The first day: 2025-01-31.", "DATE", formats=["%Y-%m-%d"])
    ] = None,
    name: Annotated[
        str | None, option("Default: as in its origin's address.", "OWNER/NAME")
    ] = None,
    limit: Annotated[int | None, option("Stop once the file has this many.", "N", min=1)] = None,
    model: Annotated[str | None, option("Rewrites the statements, at a cost.", "NAME")] = None,
) -> None:
    """Make SWE-bench-format instances from commits that change both code and tests.

    With --model, each statement is rewritten to give the symptom alone.

    Example: fairtrial cases mine . --since 2025-01-31 --install "pip install -e . pytest"
    --test-cmd "pytest {tests}" --out mined.jsonl
    """
    counts: Counter[str] = Counter()
    for result in fairtrial.cases.mine(
        repo, since, out, name, limit, model, watcher=watcher(), **options
    ):
        if isinstance(result, fairtrial.cases.Mined):
            counts["kept"] += 1
        else:
            counts[f"dropped ({result.reason.partition(':')[0]})"] += 1
        say(result.summary)
    say(", ".join(f"{n} {what}" for what, n in counts.most_common()) or "no new commit to try")
    if not out.exists():
        raise typer.Exit(1)
    given = {"--suite": out, "--repo-url": repo.resolve()}
    if (saved := repo / ".fairtrial/recipes.toml").exists() and "test_cmd" not in options:
        given["--recipes"] = saved
    repeated = ("install", "test_cmd", "recipes", "image", "config")
    given |= {f"--{name.replace('_', '-')}": options[name] for name in repeated if name in options}
    words = [word for flag, value in given.items() for word in (flag, str(value))]
    warn(f"Next: fairtrial selftest {shlex.join(words)}")
