"""The approval step: the selected model's state, allowed actions and approval history."""

import js

from ui import accessibility, catalogue, operations
from ui.browser import announce_message, create_blob, download_blob
from ui.markup import Html, bind_args, h
from ui.model_store import ModelEntry, model_store
from ui.renderer import UserFacingError, renderer
from ui.steps.review import resolve_training_files
from ui.widgets import approval_status, schema
from ui.widgets.blocks import render_blocks, render_query
from ui.widgets.controls import (
    render_card,
    render_checkbox,
    render_details,
    render_file_button,
    render_heading,
)
from ui.widgets.forms import render_form, rendered_errors
from ui.widgets.notes import render_error, render_note
from ui.workspace import workspace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from regstudio.interfaces.bridge.protocol import ApprovalStatus, ModelResponse, TrainingFiles

    FormValues = dict[str, Any]

_UNSIGN_PROMPT = "This change removes the model's signature. Go on?"
_RETIRE_PROMPT = "A retired model can never be approved again. Retire it?"


class _ApprovalFormState:
    """The unsubmitted form values and validation errors of one model."""

    def __init__(self, entry: "ModelEntry | None") -> None:
        self.entry = entry
        self.values: dict[str, FormValues] = {}  # by operation
        self.errors: dict[str, FormValues] = {}
        self.last_submission: object = None  # the initial values of the submission form
        self.is_busy = False
        self.report_shows_rows = False

    async def record_change(
        self, operation: str, options: "FormValues", files: "TrainingFiles | None" = None
    ) -> None:
        """Apply `operation` to the model and replace its package, or store the error."""
        entry = self.entry
        if not entry or self.is_busy or (entry.card["seal"] and not js.confirm(_UNSIGN_PROMPT)):
            return
        self.is_busy, self.errors = True, {}
        try:
            previous_package = entry.package
            card, package = await _send_change(operation, entry, options, files)
            if operation == "submit":
                model_store.reveal_test_scores([entry])
            await entry.replace_package(card, create_blob(package), previous_package)
            if operation != "submit":
                self.values.pop(operation, None)
            announce_message(card["approval"]["summary"])
            if operation != "describe":
                js.scrollTo(0, 0)
        except UserFacingError as error:
            self.errors[operation] = error.details | {"fixes": []}  # shown beside the field
            renderer.render_now()
            accessibility.scroll_to_error()
        finally:
            self.is_busy = False


_form_state = _ApprovalFormState(None)


def render_step() -> object:
    global _form_state
    entry, open_button = (
        model_store.selected,
        render_file_button("Open a model file", "Open a saved file", model_store.open_model),
    )
    if not entry:
        return [
            render_heading("Approval", "Train a model, or open one to review."),
            h("div", open_button),
        ]
    if entry.card["further"]:
        lead = "Approval is for one target at a time. In Review, keep an output as its own model."
        return [render_heading("Approval", lead), h("div", h("a.button", "Review", href="#review"))]
    if _form_state.entry is not entry:
        _form_state = _ApprovalFormState(entry)
        operations.GET_APPROVAL_STATUS.clear_query()
    query = operations.GET_APPROVAL_STATUS.get_query_state(
        {"model": entry.package, "date": approval_status.get_current_date()}
    )
    return [
        h("div.row.apart", render_heading("Approval"), open_button),
        query.error and render_error(query.error),
        render_query(query, lambda status: _render_cards(entry, status)),
    ]


def _render_cards(entry: ModelEntry, status: "ApprovalStatus") -> object:
    title = h("h2", entry.name, h("span.muted", " for " + entry.card["target"]))
    badges = h(
        "div.row",
        approval_status.render_state_badge(entry),
        approval_status.render_signature_badge(entry),
    )
    downloads = [
        h("button", "Download model", on_click=entry.download_package),
        h("button", "Download report", on_click=bind_args(_download_report, entry)),
        status["history_blocks"]
        and [
            h(
                "button.quiet",
                "Record as " + suffix.upper(),
                on_click=bind_args(_download_approval, entry, suffix),
            )
            for suffix in ("json", "csv")
        ],
    ]
    contents = " and ".join(entry.card["holds"])
    submission = "submit" in status["allowed_actions"] and _render_submission_form(entry, status)
    decision = _render_decision_form(status["allowed_actions"])
    if status["history_blocks"]:
        resubmission = submission and render_details("submit-again", "Submit it again", submission)
        next_steps = (decision or resubmission) and render_card("Decision", decision, resubmission)
    else:
        next_steps = render_card(
            "Submit for review", submission, render_details("retire", "Retire it", decision)
        )
    return [
        render_card(
            "",
            h("div.row.apart", title, badges),
            render_blocks(status["status_blocks"]),
            h("p.muted", approval_status.describe_integrity(entry)),
            approval_status.render_signature_warning(entry),
            h("div.row", downloads),
            bool(_get_training_files(entry)["table"])
            and render_checkbox(
                "Plot single rows in the report",
                _form_state.report_shows_rows,
                bind_args(setattr, _form_state, "report_shows_rows"),
            ),
            contents
            and h("p.muted", f"This model's file holds {contents}: share it as you would those."),
        ),
        next_steps,
        render_card(
            "Inputs",
            render_blocks(status["schema_blocks"]),
            not status["has_decision"] and _render_schema_form(entry),
        ),
        status["history_blocks"] and render_card("", render_blocks(status["history_blocks"])),
    ]


def _render_submission_form(entry: ModelEntry, status: "ApprovalStatus") -> object:
    if _form_state.last_submission != status["last_submission"]:
        _form_state.last_submission = status["last_submission"]
        _form_state.values["submit"] = {
            k: v for group in status["last_submission"] for k, v in group.items()
        }
    values, error, training_files = (
        _form_state.values["submit"],
        _form_state.errors.get("submit"),
        _get_training_files(entry),
    )
    criteria = [_resolve_column_choices(entry, f) for f in catalogue.get_option_group("criteria")]
    criteria = [field for field in criteria if field["name"] in status["criteria"]]
    source_name = entry.card["sources"]["data"]["name"]
    hint = f"To look for critical findings or the worst group, load {source_name} in step 1."
    submit_action = bind_args(_form_state.record_change, "submit", values, training_files)
    return [
        render_form("purpose", catalogue.get_option_group("purpose"), values, error),
        h("h3", "Acceptance criteria"),
        render_form("criteria", criteria, values, error),
        status["uses_table"] and not training_files["table"] and render_note({"text": hint}),
        entry.has_hidden_test_scores
        and render_note(
            {"text": "This uncovers the test scores, so choose your model before you submit."}
        ),
        _render_submit_button("Evaluate and submit", submit_action, error),
    ]


def _resolve_column_choices(entry: ModelEntry, field: "FormValues") -> "FormValues":
    """Return `field` with the model's categorical columns as its choices.

    The model's training table may differ from the table that is loaded.
    """
    if not field["column"]:
        return field
    has_training_table = entry.training_files and workspace.target == entry.card["target"]
    columns = workspace.get_columns() if has_training_table else entry.card["inputs"]
    names = [column["name"] for column in columns if column["kind"] == "category"]
    return field | {"column": False, "choices": [(name, name) for name in names]}


def _render_decision_form(allowed_actions: "list[str]") -> object:
    action, *other_fields = catalogue.get_option_group("decision")
    choices = [choice for choice in action["choices"] if choice[0] in allowed_actions]
    if not choices:
        return None
    values, error = _form_state.values.setdefault("decide", {}), _form_state.errors.get("decide")
    if values.get("action") not in allowed_actions:
        values["action"] = None
    fields = [action | {"choices": choices}] + other_fields

    async def record_decision() -> None:
        if values["action"] != "retire" or js.confirm(_RETIRE_PROMPT):
            await _form_state.record_change("decide", catalogue.get_active_values(fields, values))

    return [
        render_form("decision", fields, values, error),
        _render_submit_button("Record the decision", record_decision, error),
    ]


def _render_schema_form(entry: ModelEntry) -> Html:
    values = _form_state.values.setdefault("describe", {"units": {}, "descriptions": {}})
    save_button = _render_submit_button(
        "Save units",
        bind_args(_form_state.record_change, "describe", values),
        _form_state.errors.get("describe"),
    )
    return render_details(
        "schema", "Edit units and descriptions", schema.render_editor(entry, values), save_button
    )


def _render_submit_button(label: str, action: "Any", error: "FormValues | None") -> object:
    form_error = error and error not in rendered_errors and render_error(error)
    return [
        form_error,
        h("div", h("button.primary", label, on_click=action, disabled=_form_state.is_busy)),
    ]


def _get_training_files(entry: ModelEntry) -> "TrainingFiles":
    table_file, holdout_files = resolve_training_files(
        entry, workspace.identify_setup(entry.card["target"])
    )
    return {"table": table_file, "holdout_files": holdout_files}


async def _send_change(
    action: str, entry: ModelEntry, options: "FormValues", files: "TrainingFiles | None"
) -> "ModelResponse":
    """Send `action`: "submit", "decide" or "describe". Only "submit" has `files`."""
    model, edits = entry.package, entry.edits
    if files:
        return await operations.SUBMIT_MODEL.send_request(
            {"model": model, "edits": edits, "options": options, "training_files": files}
        )
    operation = operations.RECORD_DECISION if action == "decide" else operations.DESCRIBE_INPUTS
    return await operation.send_request({"model": model, "edits": edits, "options": options})


async def _download_report(entry: ModelEntry) -> None:
    _, file = await operations.EXPORT_REPORT.send_request(
        {
            "model": entry.package,
            "edits": entry.edits,
            "training_files": _get_training_files(entry),
            "show_rows": _form_state.report_shows_rows,
        }
    )
    download_blob(
        create_blob(file, "text/html"), f"{entry.card['target']} - {entry.name} - report.html"
    )


async def _download_approval(entry: ModelEntry, suffix: "Literal['json', 'csv']") -> None:
    _, file = await operations.EXPORT_APPROVAL.send_request(
        {"model": entry.package, "format": suffix}
    )
    download_blob(create_blob(file), f"{entry.card['target']} - {entry.name} - approval.{suffix}")
