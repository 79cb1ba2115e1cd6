"""The editor in which the user orders and confirms the classes of an ordinal target."""

import js

from ui import operations
from ui.browser import announce_message
from ui.markup import Html, bind_args, h
from ui.renderer import renderer
from ui.widgets.blocks import render_query
from ui.widgets.forms import render_field_error
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.interfaces.bridge.protocol import TargetLabels

# The unconfirmed order, which is not yet in workspace.options.
_draft_order: "list[str]" = []


def render_panel(error: "dict[str, Any] | None") -> object:
    query = operations.LIST_LABELS.get_query_state(
        {"table": workspace.get_table_file(), "target": workspace.target}
    )
    return [render_query(query, _render_editor), render_field_error("levels", error)]


def _render_editor(result: "TargetLabels") -> object:
    labels, confirmed_order = result["labels"], workspace.options.get("levels") or []
    order = confirmed_order + [label for label in labels if label not in confirmed_order]
    is_active = order == confirmed_order or (result["is_ordered"] and not confirmed_order)
    if not is_active and sorted(_draft_order) == sorted(order):
        order = list(_draft_order)

    def move_class(index: int, offset: int, button_id: str) -> None:
        if 0 <= index + offset < len(order):
            order.insert(index + offset, order.pop(index))
            _draft_order[:] = order
            announce_message(
                f"{order[index + offset]} is level {index + offset + 1} of {len(order)}."
            )
            if is_active:
                _set_class_order(order)
            # Moving a button in the DOM removes its keyboard focus.
            renderer.render_now()
            js.document.getElementById(button_id).focus()

    def render_row(index: int, label: str) -> Html:
        key = f"level-{sorted(order).index(label)}"
        buttons = [
            h(
                "button",
                arrow,
                id=f"{key}-{direction}",
                aria_label=f"Move {label} {direction}",
                aria_disabled=not 0 <= index + offset < len(order) and "true",
                on_click=bind_args(move_class, index, offset, f"{key}-{direction}"),
            )
            for arrow, direction, offset in (("↑", "up", -1), ("↓", "down", 1))
        ]
        badge_text = "lowest" if index == 0 else "highest" if index == len(order) - 1 else ""
        return h(
            "li", h("span", label, " ", badge_text and h("span.badge", badge_text)), buttons, id=key
        )

    if not is_active:
        status = "Put the lowest level first, then confirm."
        action: object = h(
            "button.primary", "Confirm this order", on_click=bind_args(_set_class_order, order)
        )
    elif confirmed_order:
        status = "This order is in use, as you gave it."
        action = result["is_ordered"] and h(
            "button", "Order by value", on_click=bind_args(_set_class_order, None)
        )
    else:
        status, action = "The labels are numbers, so they order themselves.", None
    return [
        h("p.muted", status),
        h(
            "ol.order",
            [render_row(*item) for item in enumerate(order)],
            aria_label="Levels, lowest first",
        ),
        action and h("div", action),
    ]


def _set_class_order(order: "list[str] | None") -> None:
    workspace.options["levels"] = order
