"""The monitoring report, and the monitoring records that are stored with a model."""

import js

from ui import operations
from ui.browser import announce_message, create_blob, download_blob, format_count
from ui.markup import Html, bind_args, h
from ui.model_store import ModelEntry
from ui.widgets.blocks import render_blocks, render_query
from ui.widgets.controls import render_card, render_select_field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from ui.widgets.notes import FixHandler

    MonitoringRecord = dict[str, Any]

_MEDIA_TYPES = {"json": "application/json", "csv": "text/csv"}
_selected_records: "dict[str, MonitoringRecord | None]" = {}  # by model key


def render_report(
    record: "MonitoringRecord",
    blocks: "list[Any]",
    entry: "ModelEntry | None",
    apply_fix: "FixHandler",
) -> object:
    actions: list[object] = _render_download_buttons(
        "Download", [record], record["file"]["name"].rsplit(".", 1)[0]
    )
    if entry and record in entry.monitoring_records:
        actions.append(
            h("span.muted", entry.save_error or (entry.is_saved and "Kept with the model"))
        )
    elif entry:
        actions.append(
            h("button.primary", "Keep this record", on_click=bind_args(_save_record, entry, record))
        )
    return [
        _render_summary(blocks),
        render_blocks(blocks[1:2]),
        h("div.row", actions),
        render_blocks(blocks[2:], apply_fix),
    ]


def render_saved_records(entry: ModelEntry) -> "Html | None":
    records = [record for record in entry.monitoring_records if record.get("kind") == "monitoring"]
    if not records:
        return None
    selected = (
        _selected_records.get(entry.key) if _selected_records.get(entry.key) in records else None
    )
    choices = [(None, format_count(len(records), "record"))] + [
        (r, _format_title(r)) for r in reversed(records)
    ]

    def select_record(record: "MonitoringRecord | None") -> None:
        _selected_records[entry.key] = record

    return render_card(
        "Kept records",
        h(
            "div.fields",
            render_select_field("kept-record", "Show a record", choices, selected, select_record),
        ),
        h(
            "div.row",
            _render_download_buttons("Download all as", records, entry.name),
            selected
            and h(
                "button.quiet",
                "Delete this record",
                on_click=bind_args(_delete_record, entry, selected),
            ),
        ),
        selected
        and render_query(
            operations.RENDER_MONITORING_RECORD.get_query_state({"record": selected}),
            lambda blocks: [_render_summary(blocks), render_blocks(blocks[1:])],
        ),
    )


def _render_summary(blocks: "list[Any]") -> Html:
    return h("p.answer", blocks[0]["text"], data_news=True)


def _format_title(record: "MonitoringRecord") -> str:
    fired_count = len([check for check in record["triggers"] if check["state"] == "fired"])
    result = format_count(fired_count, "trigger") + " fired" if fired_count else "no trigger fired"
    return f"{record['date']}, {record['file']['name']}: {result}"


def _render_download_buttons(
    label_prefix: str, records: "list[MonitoringRecord]", name: str
) -> "list[object]":
    async def download_records(extension: "Literal['json', 'csv']") -> None:
        _, file = await operations.EXPORT_MONITORING_RECORDS.send_request(
            {"records": records, "format": extension}
        )
        download_blob(
            create_blob(file, _MEDIA_TYPES[extension]), f"{name} - monitoring.{extension}"
        )

    return [
        h(
            "button",
            f"{label_prefix} {extension.upper()}",
            on_click=bind_args(download_records, extension),
        )
        for extension in ("json", "csv")
    ]


async def _save_record(entry: ModelEntry, record: "MonitoringRecord") -> None:
    entry.monitoring_records.append(record)
    await entry.save_changes()
    announce_message(entry.save_error or "The record is kept with the model.")


async def _delete_record(entry: ModelEntry, record: "MonitoringRecord") -> None:
    if js.confirm(f"Delete the record of {_format_title(record)}?"):
        entry.fields["records"] = [other for other in entry.monitoring_records if other != record]
        await entry.save_changes()
