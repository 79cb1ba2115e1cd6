"""Step 1: load a table and show how it was parsed."""

import js

from ui import catalogue
from ui.browser import format_count, generate_key
from ui.main_worker import main_worker
from ui.markup import Html, bind_args, h
from ui.projects import project_manager
from ui.queries import QueryState, Upload
from ui.renderer import UserFacingError
from ui.widgets import columns, project_status, reader_options
from ui.widgets.blocks import render_blocks
from ui.widgets.controls import (
    render_card,
    render_details,
    render_drop_zone,
    render_file_button,
    render_heading,
    render_paste_box,
)
from ui.widgets.notes import render_error
from ui.widgets.table_views import render_table_view
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.data.statistics import TableOverview

FILE_INPUT_LABEL = "Training data"


def render_step() -> object:
    if workspace.pending_upload:
        return render_heading(workspace.pending_upload.name, _get_loading_message(), is_live=True)
    if workspace.table_file:
        return _render_loaded_table(workspace.table_file, workspace.query_table())
    hint = "A CSV or a workbook, with the column names on top. You can also drop or paste it."
    return [
        render_heading(
            "From a table to a model with true error bars",
            "Everything runs in this browser. Your data never leaves this device.",
        ),
        project_status.render_missing_table_note(),
        render_drop_zone("training-data", FILE_INPUT_LABEL, hint, project_manager.open_table),
        h("h2", "Or try an example"),
        _render_examples(),
        render_paste_box("training-cells", project_manager.open_table),
    ]


def _render_loaded_table(upload: Upload, query: "QueryState[TableOverview]") -> object:
    table = query.value
    if table:
        shape_text = format_count(table["rows"], "row") + ", "
        shape_text += format_count(len(table["columns"]), "column") + "."
        lead = f"{shape_text} {table['how_read']}"
    else:
        lead = "" if query.error else _get_loading_message()
    file_button = render_file_button(
        "Choose another file", FILE_INPUT_LABEL, project_manager.open_table
    )
    return [
        h("div.row.apart", render_heading(upload.name, lead, is_live=True), file_button),
        query.error and render_error(query.error),
        table and render_blocks(table["notes"]),
        table and project_status.render_table_status(project_manager.current, upload),
        not (query.is_pending and not table)
        and reader_options.render_options(
            "reading", upload, table and table["layout"], is_open=bool(query.error)
        ),
        table
        and h(
            "div.stack",
            _render_table_contents(table, upload),
            aria_busy=query.is_pending and "true",
        ),
        workspace.attribution and h("p.help", workspace.attribution),
        render_details("other-sources", "Try an example instead", _render_examples()),
    ]


def _get_loading_message() -> str:
    return "Reading…" if main_worker.ready_stage else "Waiting for Python to start…"


def _render_table_contents(table: "TableOverview", upload: Upload) -> object:
    return [
        render_card("Columns", columns.render_column_cards(table, upload.reading)),
        render_card("", render_table_view(table["preview"]), render_blocks(table["listings"])),
    ]


def _render_examples() -> Html:
    buttons = [
        h(
            "button.example",
            h("strong", example["title"]),
            h("span", example["summary"]),
            on_click=bind_args(_open_example, example),
        )
        for example in catalogue.declarations["examples"]
    ]
    return h("div.columns", buttons)


async def _open_example(example: "dict[str, Any]") -> None:
    try:
        blob = await (await js.fetch("examples/" + example["file"])).blob()
    except Exception:
        raise UserFacingError(
            {"message": f"The example {example['file']} did not load. Check the connection."}
        ) from None
    attribution = f"Data: {example['credit']}. Licence: {example['licence']}."
    options = {"target": example["target"]} | example["options"]
    await project_manager.open_table(
        Upload(generate_key(), example["file"], blob), options, attribution
    )
    js.scrollTo(0, 0)
