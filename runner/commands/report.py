"""Reports on stored results."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fairtrial.errors import InputError
from fairtrial.files import write_output
from fairtrial.runner.config.loading import load_options
from fairtrial.runner.config.options import DecisionOptions, comma_list
from fairtrial.runner.driver.progress import Watcher
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.results import Results, load


def report(
    *sources: Path | str,
    variants: str | Sequence[str] = (),
    html: Path | str | None = None,
    plots: Path | str | None = None,
    by: str | None = None,
    rank: bool = False,
    explain: str | None = None,
    config: Path | str | None = None,
    watcher: Watcher | None = None,
    **options: Any,
) -> Report:
    """The report on runs or tables. Also writes the page to `html` and figures into `plots`.

    `explain` names a model that reads the sessions, which needs `yes=True`.
    """
    chosen = load_options(config, options)
    decisions, page = chosen.decisions, html and Path(html)
    if page and page.is_file() and page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html: {page} is not a page, and writing it would overwrite it")
    _check_pairings(decisions)
    results = concluded(load(*sources).only(comma_list(variants)), decisions)
    found = results.report(by=by, rank=rank)
    if explain:
        from fairtrial.runner.commands import explain as explaining
        from fairtrial.runner.commands.request import Request

        found = explaining.explain(Request(chosen, watcher or Watcher()), results, found, explain)
    if page:
        from fairtrial.runner.report.page import render_page

        write_output(page, render_page(results, found))
    if plots:
        from fairtrial.runner.report.figures import write_figures

        write_figures(found, Path(plots))
    return found


def concluded(results: Results, decisions: DecisionOptions) -> Results:
    """The results, set to report as the options ask. Also writes the `profile_out` file."""
    if decisions.profile_out:
        from fairtrial.runner.report.profiles import write_profile

        if profile := replace(results, decisions=decisions).report().profile:
            write_profile(profile, decisions.profile_out)
    return replace(results, decisions=decisions)


def check_decisions(decisions: DecisionOptions, out: Path, variants: list[str]) -> None:
    """Refuses, before a run spends anything, what its report would refuse afterwards."""
    _check_pairings(decisions)
    if decisions.gate:
        if decisions.gate.resolve() == out.resolve():
            raise InputError("--gate: that is this run's own folder; name an earlier run")
        load(decisions.gate)
    if decisions.profile_out:
        from fairtrial.runner.report.profiles import ablations, read_profiles

        ablations(variants)
        if decisions.stop_early and (decisions.baseline or variants[0]) != "full":
            raise InputError("--profile-out with --stop-early needs --baseline full")
        read_profiles(decisions.profile_out)


def _check_pairings(decisions: DecisionOptions) -> None:
    if decisions.gate_strict and not decisions.gate:
        raise InputError("--gate-strict needs --gate RUN")
    if decisions.profile_model and not decisions.profile_out:
        raise InputError("--profile-model needs --profile-out FILE")
