"""Views of an approval history, and its export as JSON and CSV."""

from collections.abc import Sequence

import msgspec
import pandas as pd

from regstudio.base.formatting import format_count, format_list, format_number
from regstudio.base.views import Block, Cell, TableView, TextBlock
from regstudio.data.columns import format_date
from regstudio.data.csv_writer import to_csv
from regstudio.prediction.approval.acceptance import CriterionCheck
from regstudio.prediction.approval.history import Approval, ApprovalEvent, Standing, SubmissionEvent
from regstudio.prediction.preprocessing.encoder import InputColumn
from regstudio.prediction.record import Record

# The exported JSON keys of the fields of `CriterionCheck`, in field order.
_CHECK_KEYS = ("name", "label", "limit", "found", "detail")
_CSV_COLUMNS = (
    *("model_id", "at", "state", "owner", "intended_use", "prohibited_use", "limits", "result"),
    *("checks", "reviewer", "self_approved", "review_date", "conditions", "reason"),
)


def build_status_blocks(standing: Standing) -> list[Block]:
    """Return the summary of `standing`, as a warning if it is one, followed by its terms."""
    warnings: list[Block] = [note for note in standing.notes() if note.text == standing.summary]
    terms = [TextBlock(text, label) for label, text in standing.terms]
    return [*(warnings or [TextBlock(standing.summary)]), *terms]


def build_acceptance_blocks(approval: Approval) -> list[Block]:
    """Return the table of the latest submission's checks."""
    if not (submission := approval.latest_submission):
        return [TextBlock("No criteria have been set.")]
    rows: list[list[Cell]] = [
        [c.label, "passed" if c.has_passed else "failed", c.limit, c.actual, c.detail]
        for c in submission.checks
    ]
    row_count_text = format_count(int(submission.evidence.scores.get("rows") or 0), "test row")
    caption = f"Measured on {row_count_text}."
    if len({event.criteria for event in approval.submissions}) > 1:
        caption += " The criteria were changed after an evaluation: the history has each version."
    columns = ["Criterion", "Result", "Limit", "Found", "Detail"]
    return [TableView(f"Acceptance criteria: {submission.result}", columns, rows, caption)]


def build_history_table(approval: Approval) -> TableView:
    """Return a table with one row per approval event."""
    rows: list[list[Cell]] = [
        [f"{event.at:%Y-%m-%d %H:%M %z}", event.state, *_describe_event(approval, event)]
        for event in approval.history
    ]
    return TableView("History", ["When", "State", "By", "Record"], rows)


def build_schema_table(record: Record, inputs: Sequence[InputColumn]) -> TableView:
    """Return the kind, unit, training values and description of each input and target."""
    columns: list[tuple[str, str, str | None]] = [
        (column.name, column.kind, _format_training_values(column)) for column in inputs
    ]
    columns += [(target, "target", None) for target in record.targets]
    units = {name: convention.unit for name, convention in record.habits.items()} | record.units
    rows: list[list[Cell]] = [
        [name, kind, units.get(name, ""), values, record.descriptions.get(name, "")]
        for name, kind, values in columns
    ]
    caption = "A prediction from values outside these is flagged. Units are never converted."
    return TableView("", ["Column", "Kind", "Unit", "In training", "Description"], rows, caption)


def to_json(approval: Approval) -> bytes:
    """Return `approval` as JSON, with its current state and latest checks."""
    checks = approval.latest_submission.checks if approval.latest_submission else []
    document = msgspec.structs.asdict(approval) | msgspec.structs.asdict(Standing.of(approval))
    document["terms"] = dict(document["terms"])
    document["checks"] = [
        dict(zip(_CHECK_KEYS, check, strict=True)) | {"passed": check.has_passed}
        for check in checks
    ]
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def export_csv(approval: Approval) -> bytes:
    """Return `approval` as CSV, with one row per event."""
    rows = []
    for event in approval.history:
        row = {"model_id": approval.model_id, "at": event.at.isoformat(), "state": event.state}
        if isinstance(event, SubmissionEvent):
            results = {"result": event.result, "checks": _format_checks(event.checks)}
            rows.append(row | msgspec.structs.asdict(event.purpose) | results)
        else:
            flag = "yes" if approval.is_self_approval(event.decision) else "no"
            rows.append(row | msgspec.structs.asdict(event.decision) | {"self_approved": flag})
    return to_csv(pd.DataFrame(rows, columns=_CSV_COLUMNS, dtype=object))


def _describe_event(approval: Approval, event: ApprovalEvent) -> tuple[str, str]:
    """Return the author and description of `event`."""
    if isinstance(event, SubmissionEvent):
        return event.purpose.owner, f"{event.result.capitalize()}. {_format_checks(event.checks)}"
    decision = event.decision
    fields = {
        "Until": decision.review_date,
        "Conditions:": decision.conditions,
        "": decision.reason,
    }
    description = "; ".join(f"{label} {text}".strip() for label, text in fields.items() if text)
    suffix = " (self-approved)" if approval.is_self_approval(decision) else ""
    return decision.reviewer + suffix, description


def _format_checks(checks: Sequence[CriterionCheck]) -> str:
    return "; ".join(
        f"{label}: limit {format_number(limit)}, "
        f"found {'none' if actual is None else format_number(actual)}"
        for _, label, limit, actual, _ in checks
    )


def _format_training_values(column: InputColumn) -> str | None:
    """Return the training range or categories of `column`, or None if it has neither."""
    if column.low is None or column.high is None:
        return format_list(column.categories, 30) or None
    bounds = (column.low, column.high)
    return " to ".join(
        format_date(bound) if column.kind == "date" else f"{bound:.6g}" for bound in bounds
    )
