"""Headings, sentences and tables, and how they are written for a terminal and as Markdown."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len

from fairtrial.text import printable

WIDTH = 80
_GAP = "  "
# Intervals such as [1.0, 2.0] cannot be links, and a _ inside a word cannot be emphasis.
_MARKDOWN = re.compile(
    r"[\\`*<>|~&$#]|\[(?![-+\d.,% ]+\](?![(\[:]))|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+]"
    r"(?!\d|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    """The first column names the row. Columns are right-aligned unless listed in `left`."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[str] = ()
    # The last column is prose, which a terminal shows under its row.
    prose: bool = False

    def is_left(self, column: int) -> bool:
        last = self.prose and column == len(self.headers) - 1
        return column == 0 or last or self.headers[column] in self.left


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Table | str]
    # The page puts these above its grid of tasks.
    leading: bool = False


@dataclass(frozen=True)
class Document:
    headline: str
    caveats: Sequence[str]
    sections: Sequence[Section]


def as_text(document: Document) -> str:
    top = [wrapped(document.headline), *(wrapped(caveat, "! ") for caveat in document.caveats)]
    blocks = ["\n".join(top)]
    for section in document.sections:
        parts = [
            wrapped(part, _GAP) if isinstance(part, str) else "\n".join(_table_lines(part))
            for part in section.parts
        ]
        blocks.append("\n".join([wrapped(section.title), *parts]))
    return "\n\n".join(blocks)


def as_markdown(document: Document) -> str:
    blocks = [f"**{_escaped(document.headline)}**"]
    blocks += [f"> {_escaped(caveat)}" for caveat in document.caveats]
    for section in document.sections:
        blocks.append(f"### {_escaped(section.title)}")
        for part in section.parts:
            blocks.append(_escaped(part) if isinstance(part, str) else _table_markdown(part))
    return "\n\n".join(blocks)


def wrapped(text: str, prefix: str = "") -> str:
    return textwrap.fill(
        one_line(text),
        WIDTH,
        initial_indent=prefix,
        subsequent_indent=" " * len(prefix),
        break_on_hyphens=False,
        # A path must survive being copied.
        break_long_words=False,
    )


def _table_lines(table: Table) -> Iterator[str]:
    rows = [[one_line(cell) for cell in row] for row in (table.headers, *table.rows)]
    columns = len(table.headers) - table.prose
    widths = [max(cell_len(row[column]) for row in rows) for column in range(columns)]
    room = WIDTH - sum(widths[1:]) - len(_GAP) * columns
    if room < len(table.headers[0]) and columns > 2:
        for half in (range(1, columns // 2 + 1), range(columns // 2 + 1, len(table.headers))):
            headers, *cells = [[row[0], *(row[column] for column in half)] for row in rows]
            prose = table.prose and columns in half
            yield from [""] * (half.start > 1)
            yield from _table_lines(Table(headers, cells, table.left, prose))
        return
    widths[0] = min(widths[0], max(room, 0))
    for number, row in enumerate(rows):
        # A name too long for its column gets a line to itself, rather than being cut.
        if cell_len(row[0]) > widths[0]:
            yield _GAP + row[0]
            row[0] = ""
        line = ""
        for column, width in enumerate(widths):
            padding = " " * (width - cell_len(row[column]))
            line += _GAP + (
                row[column] + padding if table.is_left(column) else padding + row[column]
            )
        yield line.rstrip()
        if table.prose and number and row[-1]:
            yield wrapped(row[-1], _GAP * 3)


def _table_markdown(table: Table) -> str:
    headers, *rows = [[_escaped(cell) for cell in row] for row in (table.headers, *table.rows)]
    rule = [":--" if table.is_left(column) else "--:" for column in range(len(headers))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headers, rule, *rows))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _escaped(text: str) -> str:
    # The invisible joiner keeps a forge from notifying whoever @name is.
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text)).replace("@", "@\u2060")
