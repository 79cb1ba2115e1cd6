"""Figures and tables as plain data, built by the core and rendered by the page and the CLI."""

from typing import Literal

from msgspec import Struct

from regstudio.base.notes import Note

Cell = str | int | float | None


class Series(Struct, frozen=True, omit_defaults=True):
    """One data series of a figure.

    A "band" spans `y` to `upper`. A "guide" is a dashed reference line. A "ranking" is horizontal
    bars with labels in `x`. For "points", `lower` and `upper` are error bars and `labels` names
    each point.
    """

    name: str
    kind: Literal["points", "line", "guide", "band", "bars", "ranking"]
    x: list[Cell]
    y: list[float | None]
    lower: list[float | None] | None = None
    upper: list[float | None] | None = None
    labels: list[str] | None = None


class Figure(Struct, frozen=True, tag="figure", omit_defaults=True):
    """A plot of one or more series on shared axes."""

    title: str
    x_label: str
    y_label: str
    series: tuple[Series, ...]
    caption: str = ""  # explains the figure; also its text alternative
    x_scale: Literal["linear", "log", "date", "category"] = "linear"
    y_scale: Literal["linear", "log"] = "linear"


class TableView(Struct, frozen=True, tag="grid", omit_defaults=True):
    """A table for display. Renderers round floats, but not integers."""

    title: str
    columns: list[str]
    rows: list[list[Cell]]
    caption: str = ""


class TextBlock(Struct, frozen=True, tag="text", omit_defaults=True):
    """A paragraph or, with `verbatim`, preformatted text such as an equation or rules."""

    text: str
    title: str = ""
    verbatim: bool = False


Block = Figure | TableView | Note | TextBlock
