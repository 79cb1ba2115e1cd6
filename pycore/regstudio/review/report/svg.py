"""Rendering of a `Figure` as SVG."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import cycle
from typing import NamedTuple
from xml.etree.ElementTree import Element

from regstudio.base.formatting import format_number
from regstudio.base.views import Cell, Figure, Series
from regstudio.review.report.markup import create_element

_TARGET_TICK_COUNT = 6  # approximate
_MAX_CATEGORY_TICKS = 30
_AXIS_MARGIN = 0.04
_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)


class Axis(NamedTuple):
    """A mapping from data values to axis coordinates, with the axis limits and ticks."""

    to_coordinate: Callable[[Cell], float | None]
    low: float
    high: float
    ticks: list[tuple[float, str]]  # (coordinate, label)

    def normalize_value(self, value: Cell) -> float | None:
        """Map `value` to 0 at `low` and 1 at `high`. Return None if it has no coordinate."""
        coordinate = self.to_coordinate(value)
        return None if coordinate is None else self.normalize_coordinate(coordinate)

    def normalize_coordinate(self, coordinate: float) -> float:
        return (coordinate - self.low) / (self.high - self.low)


def build_axis(values: Sequence[Cell], scale: str, margin: float = _AXIS_MARGIN) -> Axis:
    """Return an axis that spans `values`, padded on each side by `margin` times their range."""
    if scale == "category":
        return _build_category_axis(values)
    to_coordinate = {
        "linear": _to_linear_coordinate,
        "log": _to_log_coordinate,
        "date": _to_date_coordinate,
    }[scale]
    coordinates = [c for c in map(to_coordinate, values) if c is not None] or [0.0]
    low, high = min(coordinates), max(coordinates)
    padding = (high - low) * margin if high - low > 1e-13 * abs(high) else abs(high) / 10 or 1
    low, high = low - padding, high + padding
    step = _round_step((high - low) / _TARGET_TICK_COUNT)
    if scale != "linear" and high - low > 2:
        step = math.ceil(step)  # whole days, or whole powers of ten
    ticks = [step * i for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(
        to_coordinate, low, high, [(tick, _format_tick_label(tick, step, scale)) for tick in ticks]
    )


def _build_category_axis(values: Sequence[Cell]) -> Axis:
    """Return an axis with the distinct `values` at 0, 1, 2, … in order of first appearance."""
    coordinates = {value: float(i) for i, value in enumerate(dict.fromkeys(values))}
    ticks = [(coordinate, str(value)) for value, coordinate in coordinates.items()]
    stride = math.ceil(len(ticks) / _MAX_CATEGORY_TICKS) or 1
    return Axis(coordinates.get, -0.5, max(len(coordinates), 1) - 0.5, ticks[::stride])


def _round_step(raw_step: float) -> float:
    """Return the smallest step of 1, 2 or 5 times a power of ten that is >= 0.8 * `raw_step`."""
    power = 10.0 ** math.floor(math.log10(raw_step))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= raw_step * 0.8)


def _format_tick_label(coordinate: float, step: float, scale: str) -> str:
    if scale == "log":
        return format_number(10**coordinate, 3)
    if scale == "date":
        return (_EPOCH + coordinate * _DAY).strftime("%Y-%m-%d" if step >= 1 else "%m-%d %H:%M")
    return format_number(coordinate, 1 + math.ceil(math.log10(abs(coordinate) / step + 1)))


def _to_linear_coordinate(value: Cell) -> float | None:
    return value if isinstance(value, int | float) and math.isfinite(value) else None


def _to_log_coordinate(value: Cell) -> float | None:
    number = _to_linear_coordinate(value)
    return math.log10(number) if number and number > 0 else None


def _to_date_coordinate(value: Cell) -> float | None:
    return (datetime.fromisoformat(value) - _EPOCH) / _DAY if isinstance(value, str) else None


# The accent colour of the page's light theme, then the Okabe–Ito palette.
SERIES_COLORS = ("#0f6c78", "#e69f00", "#cc79a7", "#56b4e9", "#d55e00", "#009e73", "#7a7a7a")
_BAR_KINDS = {"bars", "ranking"}
_GUIDE_COLOR = "#54656d"
_WIDTH, _RIGHT_MARGIN, _TOP_MARGIN, _PLOT_HEIGHT, _BAR_PITCH = 440, 14, 8, 230, 20
_CHARACTER_WIDTH = 6  # approximate, in pixels
_MAX_TICK_LENGTH, _MAX_TITLE_LENGTH = 24, 56

Point = tuple[float, float]


@dataclass(frozen=True)
class _PlotArea:
    """The axes and pixel extent of a plot. A ranking is transposed: its x axis is vertical."""

    x_axis: Axis
    y_axis: Axis
    is_transposed: bool
    left: float
    height: float

    @property
    def width(self) -> float:
        return _WIDTH - _RIGHT_MARGIN - self.left

    def to_pixels(self, x: float, y: float) -> Point:
        horizontal, vertical = (y, x) if self.is_transposed else (x, 1 - y)
        return self.left + horizontal * self.width, _TOP_MARGIN + vertical * self.height

    def project_points(self, x: Sequence[Cell], *ys: Sequence[Cell]) -> Iterator[list[Point]]:
        """Yield the pixel points of each x on all `ys`. Skip an x with any missing coordinate."""
        for x_value, *y_values in zip(x, *ys, strict=False):
            x_fraction = self.x_axis.normalize_value(x_value)
            y_fractions = [self.y_axis.normalize_value(y) for y in y_values]
            if x_fraction is not None and None not in y_fractions:
                yield [self.to_pixels(x_fraction, y or 0) for y in y_fractions]


def assign_colors(figure: Figure) -> list[tuple[Series, str]]:
    """Pair each series with a colour. Guides and bands have fixed colours."""
    palette, fixed_colors = (
        cycle(SERIES_COLORS),
        {"guide": _GUIDE_COLOR, "band": SERIES_COLORS[0] + "2e"},
    )
    return [(series, fixed_colors.get(series.kind) or next(palette)) for series in figure.series]


def render_figure(figure: Figure) -> Element:
    """Return `figure` as an <svg> element with grid lines, tick labels, titles and series."""
    area = _compute_plot_area(figure)
    bottom_axis, left_axis = (
        (area.y_axis, area.x_axis) if area.is_transposed else (area.x_axis, area.y_axis)
    )
    label_width = (
        max((len(_truncate_text(text)) for _, text in bottom_axis.ticks), default=0)
        * _CHARACTER_WIDTH
    )
    is_rotated = label_width * len(bottom_axis.ticks) > area.width
    bottom = _TOP_MARGIN + area.height
    height = bottom + 40 + (label_width * 0.7 if is_rotated else 0)
    svg = create_element(
        "svg", viewBox=f"0 0 {_WIDTH} {height:.0f}", role="img", aria_label=figure.title
    )
    for tick, text in bottom_axis.ticks:
        x, y = area.left + bottom_axis.normalize_coordinate(tick) * area.width, bottom + 14
        rotation = (
            {"class_": "end", "transform": f"rotate(-40 {x:.0f} {y:.0f})"} if is_rotated else {}
        )
        svg.append(_render_path([[(x, _TOP_MARGIN), (x, bottom)]], class_="rule"))
        svg.append(create_element("text", _truncate_text(text), x=x, y=y, **rotation))
    for tick, text in left_axis.ticks:
        y = _TOP_MARGIN + area.height * (
            left_axis.normalize_coordinate(tick)
            if area.is_transposed
            else 1 - left_axis.normalize_coordinate(tick)
        )
        if not area.is_transposed:
            svg.append(_render_path([[(area.left, y), (_WIDTH - _RIGHT_MARGIN, y)]], class_="rule"))
        svg.append(
            create_element("text", _truncate_text(text), x=area.left - 5, y=y + 4, class_="end")
        )
    bottom_title = _truncate_text(
        figure.y_label if area.is_transposed else figure.x_label, _MAX_TITLE_LENGTH
    )
    svg.append(create_element("text", bottom_title, x=area.left + area.width / 2, y=height - 6))
    if not area.is_transposed:
        transform = f"translate(11 {_TOP_MARGIN + area.height / 2:.0f}) rotate(-90)"
        svg.append(create_element("text", _truncate_text(figure.y_label, 40), transform=transform))
    bar_series = [series for series in figure.series if series.kind in _BAR_KINDS]
    for series, color in assign_colors(figure):
        if series.kind in _BAR_KINDS:
            svg.append(_render_bars(series, color, area, bar_series.index(series), len(bar_series)))
        svg.extend(_render_marks(series, color, area))
    return svg


def _compute_plot_area(figure: Figure) -> _PlotArea:
    """Build the axes of `figure`, and size the left margin to the longest tick label."""
    kinds = {series.kind for series in figure.series}
    is_transposed = "ranking" in kinds
    xs = [value for series in figure.series for value in series.x]
    ys: list[Cell] = [v for s in figure.series for v in (*s.y, *(s.lower or ()), *(s.upper or ()))]
    margin = 0.04 + (0.5 / max(len(xs) - 1, 1) if "bars" in kinds else 0)
    x = build_axis(xs, "category" if is_transposed else figure.x_scale, margin)
    y = build_axis([*ys, 0] if kinds & _BAR_KINDS else ys, figure.y_scale)
    label_length = max(
        (len(_truncate_text(text)) for _, text in (x if is_transposed else y).ticks), default=0
    )
    height = _BAR_PITCH * max(len(x.ticks), 2) if is_transposed else _PLOT_HEIGHT
    return _PlotArea(
        x, y, is_transposed, label_length * _CHARACTER_WIDTH + (12 if is_transposed else 26), height
    )


def _render_bars(
    series: Series, color: str, area: _PlotArea, series_index: int, series_count: int
) -> Element:
    """Draw bars as thick lines from zero, offset so that several series are side by side."""
    extent = area.height if area.is_transposed else area.width * 0.92
    thickness = 0.8 * extent / max(len(series.x), 1) / series_count
    shift = thickness * (series_index - (series_count - 1) / 2)
    dx, dy = 0 if area.is_transposed else shift, shift * int(area.is_transposed)
    return _render_path(
        area.project_points(series.x, series.y, [0] * len(series.x)),
        stroke=color,
        stroke_width=thickness,
        transform=f"translate({dx:.1f} {dy:.1f})",
    )


def _render_marks(series: Series, color: str, area: _PlotArea) -> Iterator[Element]:
    """Yield the paths for a band, points or a line, and for any error bars."""
    x, y = series.x, series.y
    if series.kind == "band":
        pairs = list(area.project_points(x, y, series.upper or y))
        outline = [low for low, _ in pairs] + [high for _, high in reversed(pairs)]
        yield _render_path([outline], fill=color)
        return
    if series.kind == "points" or (series.kind == "line" and len(x) == 1):
        size = 3 if len(x) > 400 else 5
        # A zero-length segment with round caps draws a dot in a fifth of the bytes of a <circle>.
        dots = (dot * 2 for dot in area.project_points(x, y))
        yield _render_path(dots, stroke=color, stroke_width=size, class_="dots")
    elif series.kind not in _BAR_KINDS:
        line = [point for (point,) in area.project_points(x, y)]
        yield _render_path([line], stroke=color, class_=series.kind)
    if series.lower and series.upper:
        yield _render_path(area.project_points(x, series.lower, series.upper), class_="reach")


def _render_path(lines: Iterable[Sequence[Point]], **attributes: object) -> Element:
    moves = ("M" + " ".join(f"{x:.1f} {y:.1f}" for x, y in line) for line in lines if line)
    return create_element("path", d="".join(moves), **attributes)


def _truncate_text(text: str, max_length: int = _MAX_TICK_LENGTH) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"
