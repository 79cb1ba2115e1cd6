"""Dense scatter plots as a few path shapes. Plotly needs an element and 0.2 ms per marker.

A dot is a zero-length path with a round cap (see content.css). The trace remains, with one
visible marker, for the axis ranges, the legend and hover labels.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Spec = dict[str, Any]

MAX_MARKERS = 320
# Opacity does not accumulate within a shape, so several layers are needed to show point density.
_LAYER_COUNT = 4


def is_dense_scatter(series: "Spec", figure: "Spec") -> bool:
    """Return whether `series` is a scatter that exceeds its share of MAX_MARKERS."""
    scatter_count = sum(other["kind"] == "points" for other in figure["series"])
    return series["kind"] == "points" and len(series["x"]) > MAX_MARKERS / scatter_count


def index_categories(figure: "Spec") -> "dict[Any, int]":
    """Return each category's index on the x axis, in order of first occurrence."""
    category_indices: dict[Any, int] = {}
    if figure.get("x_scale") == "category":
        for series in figure["series"]:
            for name in series["x"]:
                if name is not None:
                    category_indices.setdefault(name, len(category_indices))
    return category_indices


def build_shapes(series: "Spec", trace: "Spec", category_indices: "dict[Any, int]") -> "list[Spec]":
    """Return the shapes for the points and error bars, and limit `trace` to one marker."""
    marker = trace["marker"]
    marker["maxdisplayed"] = 1
    x_coordinates = [_to_path_coordinate(x, category_indices) for x in series["x"]]
    shapes = []
    if series.get("lower") and series.get("upper"):
        intervals = zip(x_coordinates, series["lower"], series["upper"])
        bars = [f"M{x},{low}V{high}" for x, low, high in intervals if None not in (x, low, high)]
        shapes.append(_build_path_shape(bars, marker["color"], 1, 0.25))
    dots = [
        f"M{x},{y}Z" for x, y in zip(x_coordinates, series["y"]) if x is not None and y is not None
    ]
    for layer in range(min(_LAYER_COUNT, len(dots))):
        shapes.append(
            _build_path_shape(
                [dots[i] for i in range(layer, len(dots), _LAYER_COUNT)],
                marker["color"],
                marker["size"],
                0.6,
            )
        )
    return shapes


def _to_path_coordinate(x: "Any", category_indices: "dict[Any, int]") -> "Any":
    if category_indices:
        return category_indices.get(x)
    return x.replace(" ", "_") if isinstance(x, str) else x  # a date


def _build_path_shape(segments: "list[str]", colour: str, width: int, opacity: float) -> "Spec":
    line = {"color": colour, "width": width}
    return {
        "type": "path",
        "path": "".join(segments),
        "line": line,
        "opacity": opacity,
        "layer": "between",
    }
