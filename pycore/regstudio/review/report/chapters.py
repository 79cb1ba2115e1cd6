"""The report's content: the model's approval status, then the evidence from the review."""

from datetime import date

from regstudio.base.notes import Note
from regstudio.base.version import __version__
from regstudio.base.views import Block, TableView, TextBlock
from regstudio.prediction.approval import records
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.targets.kinds import get_target_kind
from regstudio.review.report.aggregation import aggregate_rows
from regstudio.review.report.document import render_document
from regstudio.review.sections import NO_ROWS_NOTE, build_section
from regstudio.training.outcomes import SplitPredictions

# Review section -> chapter title.
_CHAPTER_TITLES = {
    **dict.fromkeys(("fit", "residuals", "errors"), "Performance"),
    **dict.fromkeys(("intervals", "probabilities", "ranges"), "Uncertainty"),
    **dict.fromkeys(("explanation", "feature"), "Explanation"),
    "details": "Method and data",
}


def render_report(
    model: FittedModel, outcomes: SplitPredictions | None = None, show_rows: bool = False
) -> bytes:
    """Return the HTML report. Plots of rows need `outcomes`, and are binned unless `show_rows`."""
    record, approval = model.record, model.approval
    chapters = {
        "Status": [
            *records.build_status_blocks(model.standing),
            _build_identity_table(model),
            *_list_caveats(model, outcomes),
        ],
        "Acceptance": records.build_acceptance_blocks(approval),
        "Inputs": [records.build_schema_table(record, model.pipeline.preprocessor.inputs)],
        **_build_review_chapters(model, outcomes, show_rows),
        "Decisions": [records.build_history_table(approval)]
        if approval.history
        else [TextBlock("None so far.")],
    }
    subtitle = f"Validation report · {date.today()} · Regression Studio {__version__}"
    return render_document(f"{record.name} for {record.target}", subtitle, chapters)


def _build_review_chapters(
    model: FittedModel, outcomes: SplitPredictions | None, show_rows: bool
) -> dict[str, list[Block]]:
    """Group the review's sections by chapter, omitting duplicates and covered test scores."""
    record = model.record
    parts = ["validation"] if record.test_scores == "covered" else ["test", "validation"]
    part = next((part for part in parts if part in record.metrics), "train")
    chapters: dict[str, list[Block]] = {title: [] for title in _CHAPTER_TITLES.values()}
    for section, title in _CHAPTER_TITLES.items():
        if section in get_target_kind(record).sections:
            blocks = [
                block if show_rows else aggregate_rows(block)
                for block in build_section(model, outcomes, section, part, hides_names=True)
                if _is_shareable(block)
            ]
            chapters[title] += [block for block in blocks if block not in chapters[title]]
    return chapters


def _is_shareable(block: Block) -> bool:
    """Return whether `block` belongs in a report, which is shared and so lists no data rows."""
    return block is not NO_ROWS_NOTE and not (
        isinstance(block, TableView) and block.columns[0] == "Line"
    )


def _build_identity_table(model: FittedModel) -> TableView:
    """Return a table of the model's id, family, source files, test status and signature."""
    record, signature = model.record, model.seal and model.seal.signature
    source_items = {
        f"{role.capitalize()} file": f"{source.name}\n{source.fingerprint}"
        for role, source in record.sources.items()
    }
    signature_text = (
        signature and f"Names the key {signature.key_id}. This report does not check it."
    )
    items = {"Model id": model.id, "Family": record.family, **source_items}
    items |= {"Test scores": record.test_scores.capitalize(), "Signature": signature_text or "None"}
    return TableView("Identity", ["Item", "Value"], [list(item) for item in items.items()])


def _list_caveats(model: FittedModel, outcomes: SplitPredictions | None) -> list[Note]:
    """Return notes on previously viewed test scores and on omitted plots."""
    notes = []
    if model.record.test_scores == "uncovered before training":
        text = "Test scores on this table had been seen before this model was trained."
        notes.append(Note(text, "warning", "They may have guided its settings, and flatter it."))
    if not (outcomes or model.record.detached):
        notes.append(Note("This report was made without the table, so it has no plots of rows."))
    return notes
