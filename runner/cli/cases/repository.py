"""Tasks from a git repository."""

import shlex
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from fairtrial.errors import InputError
from fairtrial.runner.cli.cases.frame import (
    EVALS,
    SANDBOX,
    SPENDING,
    Agent,
    Root,
    conclude,
    open_suite,
    option,
)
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
    from fairtrial.runner.authoring.suite import capture as capturing
    from fairtrial.runner.authoring.suite.load import is_case_suite
    from fairtrial.runner.authoring.suite.suite import suite_path

    if (task is None) == (from_session is None):
        raise InputError("give the statement by either --task or --from-session")
    if from_session:
        from fairtrial.runner.authoring.recorded import one_trace
        from fairtrial.runner.authoring.suite.drafts import user_messages

        task = user_messages(one_trace(from_session), from_session)[0]
    folder = suite_path(root, agent)
    made = capturing.capture(
        name, task or "", check, source=Path(), out=folder, exclude=exclude or ()
    )
    for path, why in made.left_out.items():
        say(f"left out {path}: {why}")
    if made.uncommitted_changes:
        warn("Changes that are not committed were not captured.")
    warn(f"Next: fairtrial selftest --cases {shlex.quote(str(made.file))}")
    outcome = f"wrote {made.file}, with {made.files} files"
    if is_case_suite(folder):
        conclude(open_suite(root, agent), "capture", outcome)
    else:
        say(outcome)


@with_options("install", "test_cmd", "image", "recipes", "as_of", *SANDBOX, *SPENDING)
def mine(
    options: Given,
    repo: Annotated[Path, typer.Argument(help="A clone of the repository.")],
    since: Annotated[datetime, option("The first day: 2025-01-31.", "DATE", formats=["%Y-%m-%d"])],
    out: Annotated[Path, option("The .jsonl file; an existing one is added to.", "FILE")],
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
    from fairtrial.runner.authoring import mining
    from fairtrial.runner.commands.request import Request

    request = Request.of(watcher=watcher(), **options | {"model": model})
    settings = request.options.environment
    counts: Counter[str] = Counter()
    for result in mining.mine(repo, since, out, request, name, limit, model):
        if isinstance(result, mining.Mined):
            counts["kept"] += 1
            key = result.problem.key
            lists = f"{len(key.fail_to_pass)} FAIL_TO_PASS, {len(key.pass_to_pass)} PASS_TO_PASS"
            say(f"kept {result.problem.task.id}: {lists}")
        else:
            counts[f"dropped ({result.reason.partition(':')[0]})"] += 1
            say(f"dropped {result.id}: {' '.join(result.reason.split())}")
    say(", ".join(f"{n} {what}" for what, n in counts.most_common()) or "no new commit to try")
    if not out.exists():
        raise typer.Exit(1)
    given = {"--suite": out, "--repo-url": repo.resolve(), "--install": settings.install}
    given |= {
        "--test-cmd": settings.test_cmd,
        "--recipes": settings.recipes,
        "--image": settings.image,
    }
    words = [word for flag, value in given.items() if value for word in (flag, str(value))]
    warn(f"Next: fairtrial selftest {shlex.join(words)}")
