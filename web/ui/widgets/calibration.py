"""Calibration on a labelled file, which creates a new model with intervals and scores."""

from ui import operations
from ui.browser import announce_message, create_blob, generate_key
from ui.markup import bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.queries import Upload
from ui.renderer import UserFacingError, renderer
from ui.widgets import column_mapping
from ui.widgets.controls import render_details, render_file_button, render_select_field
from ui.widgets.notes import render_error, render_note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _CalibrationRequest:
    def __init__(self, entry: ModelEntry, upload: Upload) -> None:
        self.entry, self.table_file = entry, upload
        self.options: dict[str, Any] = {"columns": {}}
        self.error: dict[str, Any] | None = None


_requests_by_model: "dict[str, _CalibrationRequest]" = {}  # removed on success


def render_prompt(entry: ModelEntry) -> object:
    """Render a calibration prompt if `entry` is an imported model without intervals."""
    if entry.card["metrics"]:
        return None
    return render_note(
        {"text": entry.card["interval"], "severity": "warning"}, actions=_render_controls(entry)
    )


def render_panel(entry: ModelEntry) -> object:
    if entry.card["target_kind"] != "number" or not entry.card["metrics"]:
        return render_prompt(entry)
    hint = (
        f"Makes a copy of this model whose intervals and scores come from rows with "
        f"“{entry.card['target']}” that it was not trained on."
    )
    return render_details(
        "calibrate-" + entry.key,
        "Calibrate",
        h("p.help", hint),
        h("div.row", _render_controls(entry)),
    )


def _render_controls(entry: ModelEntry) -> object:
    button = render_file_button(
        "Calibrate on a labelled file", "Labelled data", bind_args(_start_calibration, entry)
    )
    request = _requests_by_model.get(entry.key)
    if not request:
        return button
    return [
        button,
        h("div.stack", _render_error_form(request) if request.error else "Calibrating…"),
    ]


def _render_error_form(request: _CalibrationRequest) -> object:
    error, options = request.error or {}, request.options

    def apply_fix(changes: "dict[str, Any]") -> "Any":
        option_changes = {
            name: value for name, value in changes.items() if name in ("level", "outcome")
        }
        options.update(option_changes)
        file_changes = {
            name: value for name, value in changes.items() if name not in option_changes
        }
        column_mapping.apply_fix(options["columns"], request.table_file, file_changes)
        return _run_calibration(request)

    outcome_field = None
    if error.get("option") == "outcome" or options.get("outcome"):
        header = operations.READ_HEADER.get_query_state({"table": request.table_file}).current_value
        choices = [(None, "Choose a column")] + [
            (name, name) for name in (header["column_names"] if header else [])
        ]
        selected = options.get("outcome")
        select = render_select_field(
            "labelled", "Outcome", choices, selected, lambda name: apply_fix({"outcome": name})
        )
        outcome_field = h("div.fields", select)
    inputs = [column["name"] for column in request.entry.card["inputs"]]
    selects = column_mapping.render_selects(options["columns"], inputs, error)
    retry_button = selects and h(
        "div", h("button", "Calibrate", on_click=bind_args(_run_calibration, request))
    )
    return [render_error(error, apply_fix), outcome_field, selects, retry_button]


def _start_calibration(entry: ModelEntry, upload: Upload) -> "Any":
    _requests_by_model[entry.key] = _CalibrationRequest(entry, upload)
    return _run_calibration(_requests_by_model[entry.key])


async def _run_calibration(request: _CalibrationRequest) -> None:
    entry, request.error = request.entry, None
    renderer.schedule_render()
    try:
        card, package = await operations.CALIBRATE_MODEL.send_request(
            {
                "model": entry.package,
                "edits": {"name": entry.name},
                "table": request.table_file,
                "options": request.options,
            }
        )
    except UserFacingError as error:
        request.error = error.details
        return
    _requests_by_model.pop(entry.key, None)
    model_store.selected = await model_store.add_model(
        generate_key(), card, create_blob(package), entry.project_key
    )
    announce_message(f"{card['name']} is ready.")
