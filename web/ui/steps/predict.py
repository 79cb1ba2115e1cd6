"""Step 7: predict for a file or for a single row."""

from ui import catalogue, operations, site
from ui.browser import create_blob, download_blob
from ui.markup import bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.queries import Upload
from ui.widgets import approval_status, calibration, column_mapping, reader_options, what_if
from ui.widgets.blocks import render_blocks, render_query
from ui.widgets.controls import (
    render_card,
    render_checkbox,
    render_details,
    render_drop_zone,
    render_file_button,
    render_heading,
    render_paste_box,
    render_select_field,
    render_tabs,
)
from ui.widgets.forms import render_form
from ui.widgets.notes import render_error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from regstudio.interfaces.bridge.protocol import FilePredictions

FILE_INPUT_LABEL = "Prediction data"
_WITHDRAWN_STATES = ("suspended", "rejected", "retired")


class _PredictState:
    def __init__(self) -> None:
        self.mode = "file"
        self.table_file: Upload | None = None
        self.column_map: dict[str, str] = {}  # model input name -> file column name
        self.options: dict[str, Any] = {}
        self.allowed_package_key: str | None = None  # of a withdrawn model that may predict


_state = _PredictState()


def handle_upload(upload: Upload) -> None:
    _state.mode, _state.table_file, _state.column_map = "file", upload, {}
    operations.PREDICT_FILE.clear_query()


def render_step() -> object:
    entry, open_button = (
        model_store.selected,
        render_file_button("Open a model file", "Open a saved file", model_store.open_model),
    )
    if not entry:
        return [
            render_heading("Predict", "Train a model first, or open one that you were sent."),
            h("div", open_button),
        ]
    choices = [(e, f"{e.name} for {e.card['target']}") for e in reversed(model_store.entries)]
    options = dict(_state.options) if entry.card["intervals"] else {}
    if options.get("interval") not in entry.card["intervals"]:
        options.pop("interval", None)
    modes = (("file", "A file"), ("case", "What if"))
    usage_error = approval_status.render_usage_error(entry)
    is_withdrawn = approval_status.get_approval_state(entry) in _WITHDRAWN_STATES
    is_allowed = not is_withdrawn or _state.allowed_package_key == entry.package.key
    if is_withdrawn:
        options["allow_withdrawn"] = is_allowed
    return [
        h("div.row.apart", render_heading("Predict"), open_button),
        render_card(
            "",
            h(
                "div.fields",
                render_select_field("predictor", "Predict with", choices, entry, _select_model),
            ),
            h("p", entry.card["summary"]),
            not site.PREDICT_ONLY and calibration.render_prompt(entry),
            not usage_error and approval_status.render_summary(entry),
            is_withdrawn
            and not usage_error
            and render_checkbox(
                "Predict with it anyway", is_allowed, bind_args(_allow_withdrawn, entry)
            ),
            not site.PREDICT_ONLY
            and h("div.row", h("a.button.quiet", "Approval and report", href="#approval")),
            bool(entry.card["intervals"])
            and render_details(
                "interval-options", "Change the interval", _render_interval_form(entry)
            ),
        ),
        usage_error
        or (
            is_allowed
            and render_card(
                "",
                render_tabs(modes, _state.mode, bind_args(setattr, _state, "mode")),
                _render_file_tab(entry, options)
                if _state.mode == "file"
                else what_if.render_panel(entry, options),
            )
        ),
    ]


def _allow_withdrawn(entry: ModelEntry, is_allowed: bool) -> None:
    _state.allowed_package_key = entry.package.key if is_allowed else None


def _select_model(entry: ModelEntry) -> None:
    model_store.selected = entry
    operations.PREDICT_FILE.clear_query()
    operations.PREDICT_ROW.clear_query()


def _render_interval_form(entry: ModelEntry) -> object:
    level_field, kind_field = catalogue.get_option_group("prediction")
    choices = [choice for choice in kind_field["choices"] if choice[0] in entry.card["intervals"]]
    return render_form(
        "prediction", [level_field, kind_field | {"choices": choices}], _state.options
    )


def _render_file_tab(entry: ModelEntry, options: "dict[str, Any]") -> object:
    upload, names = _state.table_file, [column["name"] for column in entry.card["inputs"]]
    if not upload:
        listing = ", ".join(names[:12]) + (
            f" and {len(names) - 12} more" if len(names) > 12 else ""
        )
        return [
            render_drop_zone(
                "prediction-data",
                FILE_INPUT_LABEL,
                f"It needs the columns {listing}.",
                handle_upload,
            ),
            h(
                "div",
                h(
                    "button.quiet",
                    "Download a blank template",
                    on_click=bind_args(_download_template, entry),
                ),
            ),
            render_paste_box("prediction-cells", handle_upload),
        ]
    columns = column_mapping.filter_by_inputs(_state.column_map, names)
    query = operations.PREDICT_FILE.get_query_state(
        {"model": entry.package, "table": upload, "options": options | {"columns": columns}}
    )
    error = query.error
    return [
        h(
            "div.row.apart",
            h("h2", upload.name),
            render_file_button("Choose another file", FILE_INPUT_LABEL, handle_upload),
        ),
        error and render_error(error, _apply_fix),
        column_mapping.render_selects(_state.column_map, names, error or {}),
        render_query(query, lambda response: _render_results(upload, *response), "Predicting…"),
        reader_options.render_options(
            "prediction-reading", upload, query.value and query.value[0]["layout"]
        ),
    ]


def _render_results(upload: Upload, result: "FilePredictions", file: bytes) -> object:
    def download_predictions() -> None:
        download_blob(
            create_blob(file, "text/csv"), upload.name.rsplit(".", 1)[0] + " - predictions.csv"
        )

    button = h("button.primary", "Download predictions", on_click=download_predictions)
    return [
        h("div.row.apart", h("p.answer", result["summary"], data_news=True), button),
        h("p.muted", result["interval"]),
        render_blocks(result["blocks"], _apply_fix),
        h("p.help", result["read_summary"]),
    ]


def _apply_fix(changes: "dict[str, Any]") -> None:
    column_mapping.apply_fix(_state.column_map, _state.table_file, changes)


async def _download_template(entry: ModelEntry) -> None:
    _, file = await operations.EXPORT_TEMPLATE.send_request({"model": entry.package})
    download_blob(create_blob(file, "text/csv"), entry.card["target"] + " - template.csv")
