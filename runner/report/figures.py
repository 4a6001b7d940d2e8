"""The report's figures, as SVG. pygal loads in a tenth of the time that matplotlib does."""

import math
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pygal
from pygal.style import Style

from fairtrial.errors import InputError
from fairtrial.files import write_output
from fairtrial.runner.report.costs import cost_points, priced_in_dollars
from fairtrial.runner.report.document import one_line
from fairtrial.runner.report.html import TEMPLATES
from fairtrial.runner.report.model import Report
from fairtrial.runner.report.sections.verdicts import verdict_of
from fairtrial.stats.intervals import Interval
from fairtrial.stats.verdicts import Inference
from fairtrial.text import clipped

MAX_FOREST_ROWS = 200
_LABEL_HEIGHT, _MAX_LABEL = 13, 48
_PLOT_WIDTH, _COST_HEIGHT = 490, 340
_COST_SIZE = {"width": _PLOT_WIDTH + 140, "height": _COST_HEIGHT, "margin_right": 60}
# pygal's options and style, and a colour for each role. The page's stylesheet has its own colours.
_THEME = tomllib.loads((TEMPLATES / "figure.toml").read_text(encoding="utf-8"))
_CSS = ["file://style.css", "file://graph.css", f"file://{TEMPLATES / 'figure.css'}"]

Point = tuple[float, float]
# A label, an interval, and the role that gives it its colour.
Line = tuple[str, Interval, str]
Ticks = list[dict[str, Any]]


def figures(report: Report, interim: bool = False) -> dict[str, str]:
    """Each figure's SVG by name, for those that have something to show."""
    drawn = {
        "factors": _factors(report, interim),
        "forest": _forest(report, interim),
        "cost": _cost(report),
    }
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

    def __init__(self, name: str, report: Report, **options: Any) -> None:
        self._roles: list[str] = []
        title = "SIMULATED MODEL" if report.simulated else None
        self._chart = pygal.XY(title=title, css=_CSS, **_THEME["chart"], **options)
        # A fixed id makes the same results give the same bytes.
        self._chart.uuid = name
        self._chart.add_xml_filter(self._finish)

    def line(self, role: str, points: list[Point], **stroke: Any) -> None:
        self._roles.append(role)
        self._chart.add(role, points, show_dots=False, stroke_style={"width": 2} | stroke)

    def dots(self, role: str, points: list[tuple[Point, str]], size: float = 4.5) -> None:
        self._roles.append(role)
        values = [{"value": point, "label": label} for point, label in points]
        self._chart.add(role, values, stroke=False, dots_size=size)

    def svg(self, x_labels: Ticks, y_labels: Ticks) -> str:
        style = Style(colors=[_THEME["colours"][role] for role in self._roles], **_THEME["style"])
        self._chart.x_labels, self._chart.y_labels = x_labels, y_labels
        return str(self._chart.render(style=style, xrange=_span(x_labels)))

    def _finish(self, root: Any) -> Any:
        for parent in list(root.iter()):
            # pygal's script and its data serve tooltips, which a static figure does without.
            parent[:] = [child for child in parent if child.tag not in ("script", "desc", "title")]
            classes = parent.get("class", "").split()
            if "label" in classes:
                parent.set("transform", "translate(-10 7)")
            if "series" in classes:
                role = self._roles[int(classes[1].removeprefix("serie-"))]
                parent.set("class", " ".join([*classes, role]))
        return root


def _forest(report: Report, interim: bool) -> str | None:
    if report.ranking:
        roles = ("inconclusive", "front")
        lines = [(_label(r.variant), r.value, roles[r.tie_group % 2]) for r in report.ranking]
        return _intervals("forest", report, lines, report.measure.capitalize(), None)
    lines = [_line(c.variant, c, c.delta, interim) for c in report.comparisons if c.delta]
    decided = all(role != "inconclusive" for *_, role in lines)
    title = f"Points of {report.measure} against {_label(report.baseline)}"
    return _intervals("forest", report, lines, title, None if decided else report.detectable_effect)


def _factors(report: Report, interim: bool) -> str | None:
    effects = report.factorial.effects if report.factorial else []
    lines = [_line(e.factor, e, e.delta, interim) for e in effects if e.delta]
    return _intervals("factors", report, lines, f"Points of {report.measure} with it on", None)


def _line(name: str, found: Inference, delta: Interval, interim: bool) -> Line:
    if interim or verdict_of(found) == "inconclusive":
        return _label(name), delta, "inconclusive"
    return f"{_label(name)} ({verdict_of(found)})", delta, found.provisional or found.verdict


def _intervals(
    name: str, report: Report, lines: list[Line], title: str, effect: float | None
) -> str | None:
    """One line for each interval, and dashed lines at `effect` on both sides of zero."""
    drawable = [line for line in lines if math.isfinite(line[1].low)][:MAX_FOREST_ROWS]
    if not (rows := sorted(drawable, key=lambda line: -line[1].value)[::-1]):
        return None
    labels, scale = [label for label, *_ in rows], report.scale
    ends = [-(effect or 0), effect or 0, *(end for _, d, _ in rows for end in vars(d).values())]
    ticks = _ticks(
        min(ends) * scale,
        max(ends) * scale,
        lambda value: f"{value:+g}" if value and min(ends) < 0 else f"{value:g}",
    )
    bottom, top = 0.4, len(rows) + 0.6
    width = _PLOT_WIDTH + 10 * max(map(len, labels))
    height = 110 + 30 * report.simulated + max(70, (22 if len(rows) < 30 else 17) * len(rows))
    plot = _Plot(name, report, width=width, height=height, range=(bottom, top), x_title=title)
    plot.line("inconclusive", [(0, bottom), (0, top)], width=1)
    for side in (-effect, effect) if effect else ():
        plot.line(
            "guide", [(side * scale, bottom), (side * scale, top)], width=1.5, dasharray="5,4"
        )
    for place, (_, delta, role) in enumerate(rows, 1):
        plot.line(role, [(delta.low * scale, place), (delta.high * scale, place)])
        plot.dots(role, [((delta.value * scale, place), "")])
    return plot.svg(ticks, [{"label": text, "value": y} for y, text in enumerate(labels, 1)])


def _cost(report: Report) -> str | None:
    found, scale = cost_points(report.variants), 1 if report.scored else 100
    points = {name: (cost.value, rate.value * scale) for name, (rate, cost) in found.items()}
    if not any(cost for cost, _ in points.values()):
        return None
    rates, costs = zip(*found.values(), strict=True)
    # A cost's interval can be vast on a small suite, so the axis may cut it short.
    dearest = max(cost.value for cost in costs)
    right = min(3 * dearest, max(1.15 * dearest, *(cost.high for cost in costs)))
    x_ticks = _ticks(min(cost.low for cost in costs), right, "{:,.10g}".format)
    least, most = report.score_range
    bottom, top = max(least, min(r.low for r in rates)), min(most, max(r.high for r in rates))
    y_ticks = _ticks(bottom * scale, top * scale, ("{:g}%" if scale == 100 else "{:g}").format)
    unit = "Dollars" if priced_in_dollars(report.variants) else "Tokens"
    titles = {"x_title": f"{unit} per solved task", "y_title": report.measure.capitalize()}
    plot = _Plot("cost", report, range=_span(y_ticks), **titles, **_COST_SIZE)
    for rate, cost in list(found.values())[:MAX_FOREST_ROWS]:
        x, y = cost.value, rate.value * scale
        plot.line("interval", [(cost.low, y), (min(cost.high, _span(x_ticks)[1]), y)], width=1)
        plot.line(
            "interval",
            [(x, max(rate.low, bottom) * scale), (x, min(rate.high, top) * scale)],
            width=1,
        )
    beaten = any(variant.pareto is False for variant in report.variants)
    front = [variant.name for variant in report.variants if variant.pareto and beaten]
    others = [name for name in points if name not in front]
    labels = _labels_that_fit({n: points[n] for n in front + others}, x_ticks, y_ticks)
    plot.dots("inconclusive", [(points[name], labels.get(name, "")) for name in others], size=3.5)
    plot.dots("front", [(points[name], labels.get(name, "")) for name in front], size=6)
    return plot.svg(x_ticks, y_ticks)


def _labels_that_fit(points: dict[str, Point], x_ticks: Ticks, y_ticks: Ticks) -> dict[str, str]:
    """A label that would cover an earlier one is left out."""
    labels, x_range, y_range = {}, _span(x_ticks), _span(y_ticks)
    taken: list[tuple[float, float, float]] = []
    for name, (x, y) in points.items():
        left = (x - x_range[0]) / (x_range[1] - x_range[0]) * _PLOT_WIDTH
        height = (y - y_range[0]) / (y_range[1] - y_range[0]) * (_COST_HEIGHT - 110)
        text = clipped(_label(name), max(8, int((_PLOT_WIDTH + 50 - left) / 7.5)))
        right = left + 7.5 * len(text)
        if all(abs(height - h) > _LABEL_HEIGHT or right < a or left > b for a, b, h in taken):
            taken.append((left, right, height))
            labels[name] = text
    return labels


def _ticks(low: float, high: float, label: Callable[[float], str]) -> Ticks:
    """Round values that enclose the range. pygal's own stop short of it."""
    span = (high - low) or 1
    unit = 10.0 ** math.floor(math.log10(span / 7))
    step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 7.001)
    first = math.floor(low / step + 1e-9)
    values = [n * step for n in range(first, max(first + 1, math.ceil(high / step - 1e-9)) + 1)]
    return [{"value": value, "label": label(value)} for value in values]


def _span(ticks: Ticks) -> Point:
    return ticks[0]["value"], ticks[-1]["value"]


def _label(name: str) -> str:
    # XML has no way to hold these two non-characters.
    return clipped(one_line(name), _MAX_LABEL).translate({0xFFFE: "?", 0xFFFF: "?"})
