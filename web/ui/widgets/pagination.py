"""Pagination and search for long lists of columns."""

from ui.markup import bind_args, h

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Paginator:
    def __init__(self, key: str, page_size: int) -> None:
        self._key, self._page_size = key, page_size
        self._search_text, self._offset = "", 0

    def paginate_columns(
        self, columns: "list[dict[str, Any]]"
    ) -> "tuple[list[dict[str, Any]], object]":
        """Return the current page's columns, and the controls (None if one page suffices)."""
        if len(columns) <= self._page_size:
            return columns, None
        matches = [
            column for column in columns if self._search_text.lower() in column["name"].lower()
        ]
        start = self._offset if self._offset < len(matches) else 0
        end = min(start + self._page_size, len(matches))
        search_input = h(
            "input",
            type="search",
            id=self._key + "-search",
            value=self._search_text,
            placeholder="Find a column",
            aria_label="Find a column",
            on_input=self._handle_search_input,
        )
        range_label = h("span.muted", f"{min(start + 1, end)}–{end} of {len(matches):,}")
        previous_button = h(
            "button",
            "Previous",
            on_click=bind_args(self._set_offset, start - self._page_size),
            disabled=not start,
        )
        next_button = h(
            "button",
            "More",
            on_click=bind_args(self._set_offset, end),
            disabled=end == len(matches),
        )
        return matches[start:end], h(
            "div.row.apart", search_input, h("div.row", range_label, previous_button, next_button)
        )

    def _handle_search_input(self, element: "Any") -> None:
        self._search_text, self._offset = element.value, 0

    def _set_offset(self, offset: int) -> None:
        self._offset = offset
