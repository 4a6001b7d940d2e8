"""`--latex`: the main tables for a paper, and a paragraph that says how they were made."""

from collections.abc import Iterator

from fairtrial import __version__
from fairtrial.runner.report.document import Table, one_line
from fairtrial.runner.report.layout import lay_out
from fairtrial.runner.report.model import Report
from fairtrial.stats.intervals import RATE
from fairtrial.text import count, listed

_ESCAPES = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    # At the start of a row, these would be read as arguments of the line break before it.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
)


def as_latex(report: Report) -> str:
    document = lay_out(report)
    blocks = [r"% Needs \usepackage{booktabs}."]
    for section in document.sections:
        caption = "Simulated model: " * report.simulated + section.title
        tables = [part for part in section.parts if section.leading and isinstance(part, Table)]
        blocks += [_table(table, caption) for table in tables]
    sentences = [*_methods(report), *_looks(report), *_exclusions(report), *document.caveats]
    return "\n\n".join(
        [*blocks, r"\paragraph{Methods.}" + "\n" + "\n".join(map(_escaped, sentences))]
    )


def _table(table: Table, caption: str) -> str:
    header, *rows = (
        " & ".join(map(_escaped, row)) + r" \\" for row in (table.headers, *table.rows)
    )
    columns = "".join("l" if left else "r" for left in table.left)
    lines = [
        r"\begin{table}[ht]\centering\small",
        rf"\caption{{{_escaped(caption[0].upper() + caption[1:])}.}}",
        rf"\begin{{tabular}}{{{columns}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _methods(report: Report) -> Iterator[str]:
    totals = report.totals
    tasks = max((v.tasks for v in report.variants), default=0)
    tasks = report.factorial.tasks if report.factorial else tasks
    yield (
        f"We analysed {count(totals.passed + totals.failed, 'graded session')} on "
        f"{count(tasks, 'task')} with fairtrial {__version__}."
    )
    yield "The task is the unit: its trials are averaged, and variants are paired by task."
    if report.method == "bootstrap":
        yield "Intervals are 95% percentile bootstraps, and p-values are from the exact sign test."
    elif report.score_range == RATE:
        yield "Intervals are 95% Student's t intervals with a pseudo-task at each end of the range."
        yield "P-values are from the two-sided sign-flip test on the per-task differences."
    else:
        yield "Intervals are 95% Student's t intervals, and p-values are from the paired t-test."
    if report.weighted:
        yield "Tasks are weighted by their category's share of traffic."
    if report.repositories > 1:
        yield f"The intervals hold for this mix of {report.repositories:,} repositories."
    if report.comparisons:
        yield f"Holm's method adjusts for {count(len(report.comparisons), 'comparison')}."
    if ranked := len(report.ranking):
        yield f"Ranks and ties are Holm-adjusted over all {ranked * (ranked - 1) // 2:,} pairs."
    if report.factorial:
        yield (
            f"The effects of {count(len(report.factorial.effects), 'factor')} come from a "
            "Plackett-Burman design, randomised for each task, with Holm's adjustment over factors."
        )


def _looks(report: Report) -> Iterator[str]:
    ends = {c.variant: c.stopped for c in report.comparisons if c.stopped}
    if ends:
        one_trial = any(end.one_trial for end in ends.values())
        spending = "quadratic" if one_trial else "O'Brien-Fleming"
        each = [f"{name} after {count(end.sessions, 'session')}" for name, end in ends.items()]
        yield f"Interim looks were planned, with Lan-DeMets boundaries and {spending} spending."
        yield f"They ended {listed(each, len(each))}; those intervals use the boundary in force."
    looks = max((comparison.looks for comparison in report.comparisons), default=1)
    if looks > 1:
        yield f"The run was extended {count(looks - 1, 'time')} after its results had been seen."
    elif report.comparisons:
        yield "No extension of the run after seeing its results is on record."


def _exclusions(report: Report) -> Iterator[str]:
    if not (excluded := report.totals.excluded):
        yield "No session was excluded."
        return
    each = [f"{v.excluded:,} of {v.name}" for v in report.variants if v.excluded]
    split = f", among them {listed(each, len(each))}" if each else ""
    yield f"We excluded {count(excluded, 'session')} that could not be graded fairly{split}."
    yield (
        "A verdict is firm if it survives the worst outcome for every exclusion, and provisional "
        "if it survives counting them all as failures and all as passes."
    )
    yield from (f"{c.variant} is {c.note}." for c in report.comparisons if c.provisional)


def _escaped(text: str) -> str:
    return one_line(text).translate(_ESCAPES)
