"""Rendering of the core's output blocks: text, notes, tables and figures."""

from ui.markup import Html, h
from ui.queries import QueryState
from ui.widgets import plots
from ui.widgets.notes import render_note
from ui.widgets.table_views import render_table_view
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ui.queries import Response
    from ui.widgets.notes import FixHandler


def render_blocks(
    blocks: "list[dict[str, Any]]", apply_fix: "FixHandler" = workspace.apply_fix
) -> "list[object]":
    """Render `blocks`, with consecutive figures side by side."""
    elements: list[object] = []
    figures: list[Html] = []
    for index, block in enumerate(blocks):
        if block["type"] == "figure":
            figures.append(plots.render_figure(block))
            if index + 1 == len(blocks) or blocks[index + 1]["type"] != "figure":
                elements.append(h("div.figures", figures))
                figures = []
        elif block["type"] == "note":
            elements.append(render_note(block, apply_fix))
        else:
            elements.append(
                render_table_view(block) if block["type"] == "grid" else _render_text_block(block)
            )
    return elements


def render_query(
    query: "QueryState[Response]",
    render_value: "Callable[[Response], object]",
    pending_text: str = "Working…",
) -> Html:
    """Render the value of `query`. A stale value is dimmed and inert while it is pending."""
    if query.value is None:
        return h("div.stack", query.is_pending and h("p.muted", pending_text))
    is_busy = query.is_pending
    return h("div.stack", render_value(query.value), aria_busy=is_busy and "true", inert=is_busy)


def _render_text_block(block: "dict[str, Any]") -> Html:
    body = h("pre", block["text"], tabindex=0) if block.get("verbatim") else h("p", block["text"])
    return h("div.stack.tight", block.get("title") and h("h3", block["title"]), body)
