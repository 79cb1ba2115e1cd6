"""Conversion of the core's figures to Plotly specs. Plotly parses labels as HTML: escape them."""

from ui.markup import escape_html
from ui.widgets import dense_scatter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Spec = dict[str, Any]

MAX_LABEL_LENGTH = 24
_CHARACTER_WIDTH_PX = 7
_LEGEND_LAYOUT = {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "font": {"size": 11}}


def is_ranking(figure: "Spec") -> bool:
    return any(series["kind"] == "ranking" for series in figure["series"])


def compute_plot_height(figure: "Spec") -> int:
    bar_count = max(
        [3] + [len(series["x"]) for series in figure["series"] if series["kind"] == "ranking"]
    )
    return 90 + 26 * bar_count if is_ranking(figure) else 360


def build_plotly_spec(figure: "Spec", theme: "dict[str, str]", has_title: bool = False) -> "Spec":
    """Return Plotly's data, layout and config. `has_title` is for exported images."""
    colours, traces = theme["series"].split(), []
    data_series = [series for series in figure["series"] if series["kind"] not in ("guide", "band")]
    shapes: list[Spec] = []
    categories = dense_scatter.index_categories(figure)
    for series in figure["series"]:
        index = next((i for i, other in enumerate(data_series) if other is series), 0)
        colour = theme["muted"] if series["kind"] == "guide" else colours[index % len(colours)]
        trace = _build_trace(series, colour)
        if not has_title and dense_scatter.is_dense_scatter(series, figure):
            shapes += dense_scatter.build_shapes(series, trace, categories)
        elif series.get("lower") and series.get("upper") and series["kind"] != "band":
            trace["error_x" if series["kind"] == "ranking" else "error_y"] = _build_error_bars(
                series, colour
            )
        traces.append(trace)
    x_axis = _build_axis(figure, "x", theme)
    y_axis = _build_axis(figure, "y", theme)
    if shapes and categories:
        x_axis["categoryarray"] = [
            escape_html(str(c)) for c in sorted(categories, key=categories.__getitem__)
        ]
    legend_count = sum(trace["showlegend"] for trace in traces)
    # Plotly redraws the whole plot to widen a margin, so these margins are oversized.
    top_margin = 64 if legend_count > 2 else 44 if legend_count == 2 else 8  # 1 or 2 legend lines
    margin = {"l": 72, "r": 12, "b": 52, "t": 90 if has_title else top_margin}
    if data_series and data_series[0]["kind"] == "ranking":
        names = [str(name) for name in data_series[0]["x"]]
        ticks = {"tickvals": list(range(len(names))), "ticktext": list(map(_truncate_label, names))}
        margin["l"] = 16 + _CHARACTER_WIDTH_PX * min(max(map(len, names + [""])), MAX_LABEL_LENGTH)
        x_axis, y_axis = (
            y_axis,
            ticks
            | {
                "autorange": "reversed",
                "automargin": True,
                "showgrid": False,
                "zeroline": False,
                "fixedrange": True,
                "ticklabelstandoff": 6,
            },
        )
    layout = {
        "xaxis": x_axis,
        "yaxis": y_axis,
        "font": {"family": theme["font"], "size": 12, "color": theme["muted"]},
        "paper_bgcolor": theme["surface"],
        "plot_bgcolor": theme["surface"],
        "margin": margin,
        "shapes": shapes,
        "showlegend": legend_count > 1,
        # A legend click would hide a trace, but not its dense_scatter shapes.
        "legend": _LEGEND_LAYOUT
        | ({"itemclick": False, "itemdoubleclick": False} if shapes else {}),
        "hovermode": "closest",
        "dragmode": False,
        "bargap": 0.15,
        "title": {
            "text": escape_html(figure["title"]) if has_title else "",
            "font": {"color": theme["ink"]},
        },
    }
    return {
        "data": traces,
        "layout": layout,
        "config": {"displayModeBar": False, "responsive": True},
    }


def _build_axis(figure: "Spec", name: str, theme: "dict[str, str]") -> "Spec":
    label, scale = figure[name + "_label"], figure.get(name + "_scale", "linear")
    return {
        "title": {"text": escape_html(label), "standoff": 8, "font": {"size": 12}},
        "type": scale,
        "gridcolor": theme["line"],
        "zerolinecolor": theme["line"],
        "exponentformat": "power",
        "minexponent": 6,
        # automargin measures the tick labels, which nearly doubles the render time.
        "automargin": scale != "linear" or not _has_short_ticks(figure, name),
        "fixedrange": True,  # a touch drag scrolls the page instead of zooming
    }


def _has_short_ticks(figure: "Spec", name: str) -> bool:
    """Return whether tick labels fit the default margins (at most seven characters)."""
    values = [v for series in figure["series"] for v in series[name] if v is not None]
    if not values or any(isinstance(value, str) for value in values):
        return False
    low, high = min(values), max(values)
    magnitude = max(abs(low), abs(high), 1)
    return magnitude < 50_000 and high - low >= magnitude / 100


def _build_trace(series: "Spec", colour: str) -> "Spec":
    kind, y = series["kind"], series["y"]
    x = [escape_html(value) if isinstance(value, str) else value for value in series["x"]]
    trace = {"name": escape_html(series["name"]), "x": x, "y": y, "marker": {"color": colour}}
    # Guides are explained in the caption, so that the legend fits on a phone.
    trace["showlegend"] = kind != "guide"
    if series.get("labels"):
        trace["hovertext"] = list(map(escape_html, series["labels"]))
    if kind == "points":
        size = 4 if len(y) > 400 else 7
        return trace | {
            "mode": "markers",
            "marker": {"color": colour, "size": size, "opacity": 0.7},
        }
    if kind == "bars":
        return trace | {"type": "bar"}
    if kind == "ranking":
        horizontal = {"x": y, "y": list(range(len(y))), "hovertext": x, "hoverinfo": "x+text"}
        return trace | horizontal | {"type": "bar", "orientation": "h"}
    if kind == "band":
        outline = {"x": x + x[::-1], "y": y + series["upper"][::-1], "hoverinfo": "skip"}
        return trace | outline | {"mode": "none", "fill": "toself", "fillcolor": colour + "2e"}
    line = {"color": colour, "width": 2, "dash": "solid"}
    if kind == "guide":
        line = {"color": colour, "width": 1.2, "dash": "dash"}
    return trace | {"mode": "lines" if len(y) > 1 else "markers", "line": line}


def _build_error_bars(series: "Spec", colour: str) -> "Spec":
    def compute_distances(bounds: "list[Any]") -> "list[Any]":
        return [
            None if None in (bound, y) else abs(bound - y) for bound, y in zip(bounds, series["y"])
        ]

    is_faint = series["kind"] == "points" and len(series["y"]) > 30
    return {
        "array": compute_distances(series["upper"]),
        "arrayminus": compute_distances(series["lower"]),
        "color": colour + "38" if is_faint else "#888888",
        "thickness": 1,
        "width": 0,
    }


def _truncate_label(name: str) -> str:
    return escape_html(
        name if len(name) <= MAX_LABEL_LENGTH else name[: MAX_LABEL_LENGTH - 1] + "…"
    )
