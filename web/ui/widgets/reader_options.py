"""The reader options form, for both training and prediction files."""

from ui import catalogue
from ui.markup import Html, h
from ui.queries import Upload
from ui.widgets.controls import render_details, render_select_field
from ui.widgets.forms import render_form

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def render_options(
    key: str, upload: Upload, layout: "dict[str, Any] | None", is_open: bool = False
) -> object:
    """Render the reader options. If `layout` is None (a read error), render all of them."""
    text_options = ("encoding", "separator", "sample") if layout and layout["sheets"] else ()
    fields = render_form(
        key, catalogue.get_option_group("reading"), upload.reading, None, ("sheet",) + text_options
    )
    reset_button = upload.reading and h(
        "div", h("button", "Read as at first", on_click=upload.reading.clear)
    )
    return [
        layout and len(layout["sheets"]) > 1 and _render_sheet_select(key, upload, layout),
        render_details(
            key + "-options",
            "Change how the file is read",
            fields,
            reset_button or None,
            is_open=is_open,
        ),
    ]


def _render_sheet_select(key: str, upload: Upload, layout: "dict[str, Any]") -> Html:
    def select_sheet(sheet: str) -> None:
        upload.reading = {"sheet": sheet}  # discard the previous sheet's options

    sheets = [(name, name) for name in layout["sheets"]]
    return h(
        "div.fields",
        render_select_field(key + "-sheet", "Sheet", sheets, layout["sheet"], select_sheet),
    )
