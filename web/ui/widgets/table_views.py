"""Rendering of the core's table blocks as HTML."""

from ui.browser import format_number
from ui.markup import Html, h

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MAX_ROWS, MAX_COLUMNS = 300, 60
_LONG_TEXT_LENGTH = 40


def render_table_view(block: "dict[str, Any]") -> Html:
    # A table has no event handlers, so its HTML is cached in `block`.
    if "html" not in block:
        block["html"] = _build_table_html(block)
    return block["html"]


def render_scroll_area(label: str, table: Html, is_full_height: bool = False) -> Html:
    selector = "div.scroller.whole" if is_full_height else "div.scroller"
    return h(selector, table, tabindex=0, role="group", aria_label=label + " (scrolls)")


def _build_table_html(block: "dict[str, Any]") -> Html:
    names, rows = block["columns"][:MAX_COLUMNS], block["rows"][:MAX_ROWS]
    css_classes = [_get_column_class([row[i] for row in rows]) for i in range(len(names))]
    header_cells = [h("th" + css_classes[i], name, scope="col") for i, name in enumerate(names)]
    body = [
        h(
            "tr",
            [h("td" + css_class, format_number(row[i])) for i, css_class in enumerate(css_classes)],
        )
        for row in rows
    ]
    table = h("table", h("thead", h("tr", header_cells)), h("tbody", body))
    caption = [block.get("caption")]
    if len(block["rows"]) > MAX_ROWS:
        caption.append(f" Only the first {MAX_ROWS} of {len(block['rows']):,} rows are shown.")
    if len(block["columns"]) > MAX_COLUMNS:
        caption.append(f" Only the first {MAX_COLUMNS} columns are shown.")
    title = block["title"]
    return h(
        "div.stack.tight",
        title and h("h3", title),
        render_scroll_area(title or "Table", table),
        h("p.help", caption),
    )


def _get_column_class(cells: "list[Any]") -> str:
    texts = [cell for cell in cells if isinstance(cell, str)]
    if not texts:
        return ".number"
    return ".wordy" if max(map(len, texts)) > _LONG_TEXT_LENGTH else ""
