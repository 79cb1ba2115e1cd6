"""The editor of search ranges: one row per tunable hyperparameter."""

from ui.markup import Html, bind_args, h
from ui.widgets.controls import render_checkbox, render_select
from ui.widgets.forms import format_input_value, parse_number

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RANGE_FIELDS = ("low", "high", "spacing", "points")
_SPACINGS = (("linear", "Linear"), ("log", "Logarithmic"))


def render_editor(axes: "list[dict[str, Any]]", options: "dict[str, Any]") -> object:
    """Render the range editor. `axes` are the defaults; the first edit copies them."""
    default_ranges = {axis["key"]: [axis[name] for name in _RANGE_FIELDS] for axis in axes}
    ranges = options.get("ranges") or default_ranges
    is_grid = options["search"] == "grid"

    def set_range_value(key: str, index: int, value: object) -> None:
        ranges[key][index] = value
        options["ranges"] = ranges

    def toggle_range(key: str, is_checked: bool) -> None:
        ranges.pop(key, None)
        if is_checked:
            ranges[key] = default_ranges[key]
        options["ranges"] = ranges
        if not ranges:
            options["search"] = "manual"

    def render_row(key: str, label: str) -> Html:
        def render_input(index: int, field_label: str) -> Html:
            control = h(
                "input",
                value=format_input_value(ranges[key][index]),
                on_change=lambda element: set_range_value(
                    key, index, parse_number(element.value.strip())
                ),
            )
            return h("label.help", field_label, control)

        controls = key in ranges and [
            render_input(0, "From"),
            render_input(1, "To"),
            h(
                "label.help",
                "Spacing",
                render_select(_SPACINGS, ranges[key][2], bind_args(set_range_value, key, 2)),
            ),
            is_grid and render_input(3, "Points"),
        ]
        checkbox = render_checkbox(label, key in ranges, bind_args(toggle_range, key))
        return h("div.range", checkbox, controls, role="group", aria_label=label + " range")

    reset_button = h(
        "button.quiet", "Usual ranges", on_click=bind_args(options.pop, "ranges", None)
    )
    rows = [render_row(axis["key"], axis["label"]) for axis in axes]
    return h("div", rows, bool(options.get("ranges")) and reset_button)
