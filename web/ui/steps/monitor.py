"""Step 8: evaluate a model on outcomes that were observed after training."""

from ui import catalogue, operations
from ui.markup import bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.queries import Upload
from ui.widgets import approval_status, column_mapping, monitoring_records, reader_options
from ui.widgets.blocks import render_query
from ui.widgets.controls import (
    render_card,
    render_details,
    render_drop_zone,
    render_file_button,
    render_heading,
    render_paste_box,
    render_select_field,
)
from ui.widgets.forms import render_form
from ui.widgets.notes import render_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.interfaces.bridge.protocol import MonitoringResult

FILE_INPUT_LABEL = "Later outcomes"
_PREDICTION_ROLES = ("prediction", "lower", "upper", "status")
_REQUIRED_ROLES = ("outcome", "prediction")


class _MonitorState:
    def __init__(self) -> None:
        self.table_file: Upload | None = None
        self.uses_file_predictions = False
        self.candidate: ModelEntry | None = None
        self.roles: dict[str, Any] = {}
        self.column_map: dict[str, str] = {}
        self.limits: dict[str, dict[str, Any]] = {}  # by model key, in the target's units


_state = _MonitorState()


def handle_upload(upload: Upload) -> None:
    _state.table_file, _state.roles, _state.column_map = upload, {}, {}
    operations.MONITOR_MODEL.clear_query()
    operations.READ_HEADER.clear_query()


def render_step() -> object:
    entries = list(reversed(model_store.list_models(model_store.project_key)))
    entry = None if _state.uses_file_predictions else model_store.selected
    others = [e for e in entries if e is not entry]
    others = [e for e in others if not entry or e.card["target"] == entry.card["target"]]
    candidate = _state.candidate if _state.candidate in others else None
    model_choices = _build_model_choices(entries) + [(None, "None: the file has the predictions")]
    set_candidate = bind_args(setattr, _state, "candidate")
    model_selects = [
        render_select_field("monitored", "Model in use", model_choices, entry, _select_model),
        others
        and render_select_field(
            "candidate",
            "Candidate to compare",
            [(None, "None")] + _build_model_choices(others),
            candidate,
            set_candidate,
        ),
    ]
    errors = [approval_status.render_usage_error(model) for model in (entry, candidate) if model]
    return [
        h(
            "div.row.apart",
            render_heading(
                "Monitor", "Check that a model still holds on outcomes that came later."
            ),
            render_file_button("Open a model file", "Open a saved file", model_store.open_model),
        ),
        entries and render_card("", h("div.fields", model_selects)),
        [error for error in errors if error]
        or (
            _render_file_results(_state.table_file, entry, candidate)
            if _state.table_file
            else _render_upload_prompt(entry)
        ),
        entry and monitoring_records.render_saved_records(entry),
    ]


def _build_model_choices(entries: "list[ModelEntry]") -> "list[Any]":
    return [(entry, f"{entry.name} for {entry.card['target']}") for entry in entries]


def _select_model(entry: "ModelEntry | None") -> None:
    _state.uses_file_predictions, model_store.selected = (
        entry is None,
        entry or model_store.selected,
    )
    operations.MONITOR_MODEL.clear_query()


def _render_upload_prompt(entry: "ModelEntry | None") -> object:
    hint = "A file of earlier predictions, with a column added for what was measured."
    if entry:
        hint = (
            f"Later rows with the model's inputs, or its predictions, and “{entry.card['target']}”."
        )
    return render_card(
        "",
        render_drop_zone("outcomes", FILE_INPUT_LABEL, hint, handle_upload),
        render_paste_box("outcome-cells", handle_upload),
    )


def _render_file_results(
    upload: Upload, entry: "ModelEntry | None", candidate: "ModelEntry | None"
) -> object:
    limits = _state.limits.setdefault(entry.key if entry else "", {})
    inputs = [column["name"] for e in (entry, candidate) if e for column in e.card["inputs"]]
    options = (
        limits
        | _state.roles
        | {"columns": column_mapping.filter_by_inputs(_state.column_map, inputs)}
    )
    header = operations.READ_HEADER.get_query_state({"table": upload}).value
    query = operations.MONITOR_MODEL.get_query_state(
        {
            "table": upload,
            "model": _get_named_package(entry),
            "candidate": _get_named_package(candidate),
            "options": options,
        }
    )
    error, record = query.error or {}, query.value and query.value["record"]
    triggers = catalogue.get_option_group("triggers")
    unused_options = query.value["unused_options"] if query.value else ()
    is_limit_error = error.get("option") in [field["name"] for field in triggers]
    is_role_error = error.get("option") in [
        field["name"] for field in catalogue.get_option_group("roles")
    ]

    def render_result(result: "MonitoringResult") -> object:
        return monitoring_records.render_report(
            result["record"], result["blocks"], entry, _apply_fix
        )

    return [
        render_card(
            "",
            h(
                "div.row.apart",
                h("h2", upload.name),
                render_file_button("Choose another file", FILE_INPUT_LABEL, handle_upload),
            ),
            error and not is_limit_error and render_error(error, _apply_fix),
            column_mapping.render_selects(_state.column_map, inputs, error),
            header
            and render_details(
                "roles",
                "Columns",
                _render_roles_form(header["column_names"], record),
                is_open=is_role_error,
            ),
            render_details(
                "limits",
                "Limits",
                render_form("limit", triggers, limits, error, unused_options),
                is_open=is_limit_error,
            ),
            reader_options.render_options("outcome-reading", upload, header and header["layout"]),
        ),
        (query.value or query.is_pending)
        and render_card("", render_query(query, render_result, "Scoring…")),
    ]


def _get_named_package(entry: "ModelEntry | None") -> "Upload | None":
    return Upload(entry.package.key, entry.name, entry.package.blob) if entry else None


def _render_roles_form(names: "list[str]", record: "dict[str, Any] | None") -> object:
    """Render a column select for each role, with the detected column as its default."""
    role_columns, fields = record["columns"] if record else {}, []
    for field in catalogue.get_option_group("roles"):
        role = field["name"]
        if record and role in _PREDICTION_ROLES and "prediction" not in role_columns:
            continue  # the predictions come from the model, not from the file
        if field["column"]:
            none_choice = [] if role in _REQUIRED_ROLES else [("", "None")]
            is_detected = role in role_columns and _state.roles.get(role) is None
            field = field | {
                "column": False,
                "choices": none_choice + [(name, name) for name in names],
                "blank": f"automatic: {role_columns[role]}" if is_detected else "automatic",
            }
        fields.append(field)
    return render_form("role", fields, _state.roles)


def _apply_fix(changes: "dict[str, Any]") -> None:
    column_mapping.apply_fix(_state.column_map, _state.table_file, changes)
