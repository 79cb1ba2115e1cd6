"""Downloads of a model in standalone export formats."""

from ui import catalogue, operations
from ui.browser import create_blob, download_blob
from ui.markup import Html, bind_args, h
from ui.model_store import ModelEntry
from ui.renderer import UserFacingError
from ui.widgets.controls import render_details
from ui.widgets.notes import render_error

# The last export error, by (model key, format id).
_export_errors: "dict[tuple[str, str], dict[str, str]]" = {}


def render_panel(entry: ModelEntry) -> Html:
    buttons = [_render_export_button(entry, format) for format in catalogue.declarations["exports"]]
    return render_details("export-" + entry.key, "Export", buttons)


def _render_export_button(entry: ModelEntry, format: "dict[str, str]") -> Html:
    error = _export_errors.get((entry.key, format["id"]))
    return h(
        "div.stack.tight",
        h(
            "div.row",
            h("button", format["label"], on_click=bind_args(_download_export, entry, format)),
        ),
        render_error(error, bind_args(_download_export, entry, format))
        if error
        else h("p.help", format["help"]),
    )


async def _download_export(
    entry: ModelEntry, format: "dict[str, str]", changes: "dict[str, bool] | None" = None
) -> None:
    """Download the export. `changes` come from the fix of an earlier error."""
    _export_errors.pop((entry.key, format["id"]), None)
    try:
        _, file = await operations.EXPORT_MODEL.send_request(
            {
                "model": entry.package,
                "edits": {"name": entry.name},
                "format": format["id"],
                "allow_withdrawn": bool(changes and changes.get("allow_withdrawn")),
            }
        )
    except UserFacingError as error:
        _export_errors[entry.key, format["id"]] = error.details
        return
    download_blob(create_blob(file), f"{entry.card['target']} - {entry.name}{format['suffix']}")
