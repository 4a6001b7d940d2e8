"""Headings, sentences and tables, and how they are written for a terminal and as Markdown."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import rich.table
from rich.cells import cell_len
from rich.console import Console

from fairtrial.runner.report.findings import SessionLink
from fairtrial.text import printable

WIDTH = 80
_GAP = "  "
_NUMBER = re.compile(r"[-+<$\d]")
# Intervals such as [1.0, 2.0] cannot be links, and a _ inside a word cannot be emphasis.
_MARKDOWN = re.compile(
    r"[\\`*<>|~&$#]|\[(?![-+\d.,% ]+\](?![(\[:]))|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+]"
    r"(?!\d|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Table:
    """The first column names the row. Columns of numbers are right-aligned."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]

    @cached_property
    def left(self) -> list[bool]:
        columns = list(zip(*self.rows, strict=True))
        return [True, *(not all(map(_NUMBER.match, column)) for column in columns[1:])]


@dataclass(frozen=True)
class Links:
    """A line that, in the page, opens on sessions. Each is shown beside the other variant's."""

    text: str
    sessions: Sequence[SessionLink]
    variants: tuple[str, str]

    def __str__(self) -> str:
        return self.text


Part = Table | Links | str


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]
    # The page puts these above its grid of tasks.
    leading: bool = False


@dataclass(frozen=True)
class Document:
    headline: str
    caveats: Sequence[str]
    sections: Sequence[Section]

    def text(self) -> str:
        top = [wrapped(self.headline), *(wrapped(caveat, "! ") for caveat in self.caveats)]
        blocks = ["\n".join(top)]
        for section in self.sections:
            parts = [
                "\n" * (place > 0) + _text(part) if isinstance(part, Table) else _line(part)
                for place, part in enumerate(section.parts)
            ]
            blocks.append("\n".join([wrapped(section.title), *parts]))
        return "\n\n".join(blocks)

    def markdown(self) -> str:
        blocks = [f"**{_escaped(self.headline)}**", *(f"> {_escaped(c)}" for c in self.caveats)]
        for section in self.sections:
            blocks.append(f"### {_escaped(section.title)}")
            blocks += map(_markdown, section.parts)
        return "\n\n".join(blocks)


def wrapped(text: str, prefix: str = "") -> str:
    # Words are never broken, so that a path can be copied.
    wrapper = textwrap.TextWrapper(WIDTH, prefix, " " * len(prefix))
    wrapper.break_on_hyphens = wrapper.break_long_words = False
    return wrapper.fill(one_line(text))


def _line(part: Links | str) -> str:
    return wrapped(str(part), _GAP + "- " * isinstance(part, Links))


def _text(table: Table) -> str:
    rows = [[one_line(cell) for cell in row] for row in (table.headers, *table.rows)]
    widths = [max(map(cell_len, column)) + len(_GAP) for column in zip(*rows, strict=True)]
    room, middle = WIDTH - sum(widths[1:]) - len(_GAP), (len(widths) + 1) // 2
    if room < len(rows[0][0]) and len(widths) > 2:
        halves = [row[:middle] for row in rows], [[row[0], *row[middle:]] for row in rows]
        return "\n\n".join(_text(Table(headers, cells)) for headers, *cells in halves)
    grid = rich.table.Table.grid(padding=(0, 0, 0, len(_GAP)), pad_edge=True)
    for left in table.left:
        grid.add_column(justify="left" if left else "right", no_wrap=True)
    # A name too long for its column gets a line to itself, so that it can still be copied.
    above = [f"{_GAP}{name}\n" if cell_len(name) > room else "" for name, *_ in rows]
    for (name, *cells), moved in zip(rows, above, strict=True):
        grid.add_row("" if moved else name, *cells)
    console = Console(width=sum(widths) + WIDTH, markup=False, emoji=False, force_jupyter=False)
    lines = ("".join(part.text for part in line) for line in console.render_lines(grid))
    return "\n".join(name + line.rstrip() for name, line in zip(above, lines, strict=True))


def _markdown(part: Part) -> str:
    if not isinstance(part, Table):
        return "- " * isinstance(part, Links) + _escaped(str(part))
    headers, *rows = [[_escaped(cell) for cell in row] for row in (part.headers, *part.rows)]
    rule = [":--" if left else "--:" for left in part.left]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headers, rule, *rows))


def one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _escaped(text: str) -> str:
    # The invisible word joiner keeps GitHub and its like from notifying the user @name.
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text)).replace("@", "@\u2060")
