"""The report as one HTML file that works offline."""

from dataclasses import replace
from pathlib import Path

from fairtrial import __version__
from fairtrial.files import write_atomically
from fairtrial.hashing import digest
from fairtrial.runner.config.options import DecisionOptions
from fairtrial.runner.report.explorer import explorer_data
from fairtrial.runner.report.figures import MAX_FOREST_ROWS, figures
from fairtrial.runner.report.html import TEMPLATES, render
from fairtrial.runner.report.layout import lay_out
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.results import Results, load
from fairtrial.runner.store.folder import MANIFEST, PAGE, ROWS, SPEND, TASKS

REFRESH_SECONDS = 10
MAX_LEDGER_ENTRIES = 1000
# For the grid and its sessions. The interim page is rewritten often, so it holds less.
EXPLORER_BYTES = 12 * 10**6
INTERIM_TRACE_SESSIONS = 60
_DECISIONS = ("method", "seed", "margin", "gate_tol")


def write_run_page(run: Path, interim: bool) -> None:
    """Leaves the page as it is if the run has not changed since."""
    sizes = [
        path.exists() and path.stat().st_size for path in (run / ROWS, run / TASKS, run / SPEND)
    ]
    stamp = digest([__version__, interim, sizes, (run / MANIFEST).read_bytes()])
    if (run / PAGE).is_file():
        with (run / PAGE).open("rb") as page:
            if stamp.encode() in page.read(1024):
                return
    results = load(run)
    settings = results.runs[0][0].manifest.settings
    chosen = {name: settings[name] for name in _DECISIONS if name in settings}
    report = replace(results, decisions=DecisionOptions(**chosen)).report()
    write_atomically(run / PAGE, render_page(results, report, interim, stamp).encode())


def render_page(results: Results, report: Report, interim: bool = False, stamp: str = "") -> str:
    return render(
        TEMPLATES / "report.html",
        document=lay_out(report, interim, MAX_LEDGER_ENTRIES),
        report=report,
        figures=figures(report, interim),
        most_forest_rows=MAX_FOREST_ROWS,
        explorer=explorer_data(
            results, EXPLORER_BYTES, INTERIM_TRACE_SESSIONS if interim else None
        ),
        sources=[source.path.resolve().name for source in results.sources],
        runs=[run for run, _ in results.runs],
        refresh=REFRESH_SECONDS if interim else None,
        script=(TEMPLATES / "report.js").read_text(encoding="utf-8"),
        stamp=stamp,
    )
