"""The report's two figures, as SVG. pygal loads in a tenth of the time that matplotlib does."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pygal
from pygal.style import Style

from fairtrial.errors import InputError
from fairtrial.files import write_output
from fairtrial.runner.report.document import one_line
from fairtrial.runner.report.html import TEMPLATES
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.summaries import cost_points, priced_in_dollars
from fairtrial.text import clipped

MAX_FOREST_ROWS = 200
_FONT_SIZE = 13
_MAX_LABEL = 48
_PLOT_WIDTH, _COST_HEIGHT = 490, 340
# For figures that stand alone. In the page, the stylesheet's own colours take over.
_COLOURS = {
    "better": "#116329",
    "worse": "#b3261e",
    "inconclusive": "#59636e",
    "guide": "#7d5200",
    "front": "#0b5cad",
}

Point = tuple[float, float]


def figures(report: Report, interim: bool = False) -> dict[str, str]:
    """Those that there is something to draw for, by name."""
    drawn = {"forest": _forest(report, interim), "cost": _cost(report)}
    return {name: svg for name, svg in drawn.items() if svg}


def write_figures(report: Report, folder: Path) -> list[Path]:
    from resvg_py import svg_to_bytes

    written = []
    for name, svg in figures(report).items():
        for suffix, content in {"svg": svg.encode(), "png": svg_to_bytes(svg, zoom=3)}.items():
            written.append(folder / f"{name}.{suffix}")
            write_output(written[-1], content)
    if not written:
        raise InputError("--plots: nothing to draw, with no comparison and no token counts")
    return written


class _Plot:
    """An x-y chart whose series are coloured by their role."""

    def __init__(self, name: str, title: str | None, **options: Any) -> None:
        self._roles: list[str] = []
        self._chart = pygal.XY(
            title=title,
            show_legend=False,
            show_x_guides=True,
            print_labels=True,
            explicit_size=True,
            disable_xml_declaration=True,
            truncate_label=-1,
            js=[],
            css=["file://style.css", "file://graph.css", f"file://{TEMPLATES / 'figure.css'}"],
            **options,
        )
        # A fixed id makes the same results give the same bytes.
        self._chart.uuid = name

    def line(self, role: str, points: list[Point], **stroke: Any) -> None:
        self._roles.append(role)
        self._chart.add(role, points, show_dots=False, stroke_style={"width": 2} | stroke)

    def dots(self, role: str, points: list[tuple[Point, str]], size: float = 4.5) -> None:
        self._roles.append(role)
        values = [{"value": point, "label": label} for point, label in points]
        self._chart.add(role, values, stroke=False, dots_size=size)

    def svg(self, x_labels: list[dict[str, Any]], y_labels: list[dict[str, Any]]) -> str:
        sizes = ("label", "major_label", "value_label", "title")
        self._chart.style = Style(
            background="#ffffff",
            plot_background="#ffffff",
            foreground="#1b1f24",
            foreground_strong="#1b1f24",
            font_family="'DejaVu Sans', 'Liberation Sans', Arial, sans-serif",
            colors=[_COLOURS[role] for role in self._roles],
            opacity=1,
            stroke_opacity=1,
            value_font_size=8,
            **{f"{kind}_font_size": _FONT_SIZE for kind in sizes},
        )
        self._chart.x_labels, self._chart.y_labels = x_labels, y_labels
        self._chart.add_xml_filter(self._finish)
        return str(self._chart.render())

    def _finish(self, root: Any) -> Any:
        for parent in list(root.iter()):
            # pygal's script and its data serve tooltips, which a static figure does without.
            for child in [c for c in parent if c.tag in ("script", "desc", "title")]:
                parent.remove(child)
            classes = parent.get("class", "").split()
            if "label" in classes:
                parent.set("transform", "translate(-10 7)")
            if "series" in classes:
                role = self._roles[int(classes[1].removeprefix("serie-"))]
                parent.set("class", " ".join([*classes, role]))
        return root


def _forest(report: Report, interim: bool) -> str | None:
    rows = [(c, c.delta) for c in report.comparisons if c.delta][:MAX_FOREST_ROWS]
    if not rows:
        return None
    rows.sort(key=lambda row: row[1].value)
    labels = [
        _label(c.variant) + ("" if interim or c.verdict == "inconclusive" else f" ({c.verdict})")
        for c, _ in rows
    ]
    effect = report.detectable_effect
    ends = [-(effect or 0), effect or 0, *(end for _, d in rows for end in vars(d).values())]
    ticks = _ticks(min(ends) * 100, max(ends) * 100, lambda value: f"{value:+g}" if value else "0")
    bottom, top = 0.4, len(rows) + 0.6
    plot = _Plot(
        "forest",
        _title(report),
        width=_PLOT_WIDTH + 10 * max(map(len, labels)),
        height=110
        + 30 * bool(_title(report))
        + max(70, (22 if len(rows) < 30 else 17) * len(rows)),
        range=(bottom, top),
        xrange=(ticks[0]["value"], ticks[-1]["value"]),
        x_title=f"Points of pass rate against {_label(report.baseline)}",
    )
    plot.line("inconclusive", [(0, bottom), (0, top)], width=1)
    for side in (-effect, effect) if effect else ():
        plot.line("guide", [(side * 100, bottom), (side * 100, top)], width=1.5, dasharray="5,4")
    for place, (comparison, delta) in enumerate(rows, 1):
        role = "inconclusive" if interim else comparison.verdict
        plot.line(role, [(delta.low * 100, place), (delta.high * 100, place)])
        plot.dots(role, [((delta.value * 100, place), "")])
    return plot.svg(ticks, [{"label": text, "value": y} for y, text in enumerate(labels, 1)])


def _cost(report: Report) -> str | None:
    points = {name: (x, y * 100) for name, (y, x) in cost_points(report.variants).items()}
    if not any(cost for cost, _ in points.values()):
        return None
    in_dollars = priced_in_dollars(report.variants)
    costs, rates = zip(*points.values(), strict=True)
    room = max(max(costs) - min(costs), max(costs) * 0.1)
    x_ticks = _ticks(max(0, min(costs) - room / 20), max(costs) + room / 4, "{:,.10g}".format)
    y_ticks = _ticks(max(0, min(rates) - 5), min(100, max(rates) + 2), "{:g}%".format)
    x_range, y_range = ((ticks[0]["value"], ticks[-1]["value"]) for ticks in (x_ticks, y_ticks))
    plot = _Plot(
        "cost",
        _title(report),
        width=_PLOT_WIDTH + 140,
        height=_COST_HEIGHT,
        margin_right=60,
        range=y_range,
        xrange=x_range,
        x_title=f"{'Dollars' if in_dollars else 'Tokens'} per solved task",
        y_title="Pass rate",
    )
    front = [variant.name for variant in report.variants if variant.pareto]
    others = [name for name in points if name not in front]
    labels = _labels_that_fit({name: points[name] for name in front + others}, x_range, y_range)
    plot.line("front", sorted(points[name] for name in front), width=1.5)
    plot.dots("inconclusive", [(points[name], labels.get(name, "")) for name in others], size=3.5)
    plot.dots("front", [(points[name], labels.get(name, "")) for name in front], size=6)
    return plot.svg(x_ticks, y_ticks)


def _labels_that_fit(points: dict[str, Point], x_range: Point, y_range: Point) -> dict[str, str]:
    """Earlier points come first. A label that would cover another is left to the table."""
    labels: dict[str, str] = {}
    taken: list[tuple[float, float, float]] = []
    for name, (x, y) in points.items():
        left = (x - x_range[0]) / (x_range[1] - x_range[0]) * _PLOT_WIDTH
        height = (y - y_range[0]) / (y_range[1] - y_range[0]) * (_COST_HEIGHT - 110)
        text = clipped(_label(name), max(8, int((_PLOT_WIDTH + 50 - left) / 7.5)))
        right = left + 7.5 * len(text)
        if all(abs(height - h) > _FONT_SIZE or right < a or left > b for a, b, h in taken):
            taken.append((left, right, height))
            labels[name] = text
    return labels


def _ticks(low: float, high: float, label: Callable[[float], str]) -> list[dict[str, Any]]:
    """Round values that enclose the range. pygal's own stop short of it."""
    span = (high - low) or 1
    unit = 10.0 ** math.floor(math.log10(span / 7))
    step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 7.001)
    first = math.floor(low / step + 1e-9)
    values = [n * step for n in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]
    return [{"value": value, "label": label(value)} for value in values]


def _title(report: Report) -> str | None:
    return "SIMULATED MODEL" if report.simulated else None


def _label(name: str) -> str:
    # XML has no way to hold these two non-characters.
    return clipped(one_line(name), _MAX_LABEL).translate({0xFFFE: "?", 0xFFFF: "?"})
