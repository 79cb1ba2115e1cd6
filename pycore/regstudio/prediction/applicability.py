"""The applicability status of each predicted row, relative to the training data."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.formatting import format_quoted_list
from regstudio.prediction.pipeline.regression import RowWarning
from regstudio.prediction.pipeline.unions import AnyPipeline

# (status, singular template, plural template) by increasing severity. The most severe wins.
_CAUSE_MESSAGES = {
    "imputed": ("imputed", "{} is missing and was filled in", "{} are missing and were filled in"),
    "gap": (
        "outside range",
        "{} is in a gap between the training values",
        "{} are in gaps between the training values",
    ),
    "outside": (
        "outside range",
        "{} is outside the training range",
        "{} are outside the training range",
    ),
    "unknown_words": (
        "unknown words",
        "{} has no word that the model knows",
        "{} have no word that the model knows",
    ),
    "unseen": (
        "unseen category",
        "{} has a category that training did not have",
        "{} have categories that training did not have",
    ),
}
_NOVELTY_REASON = "the values are each in range, but unusual together"


def assess_applicability(
    pipeline: AnyPipeline,
    frame: pd.DataFrame,
    cell_errors: Mapping[int, str],
    row_warnings: Sequence[RowWarning] = (),
    explain_novelty: bool = True,
) -> dict[str, Array]:
    """Return the "status" and "reason" columns for the rows of `frame`.

    `cell_errors` describes unreadable cells, by line number. If `explain_novelty` is True, the
    reason for an unusual combination names its columns, which takes a second pass.
    """
    status = np.full(len(frame), "ok", dtype=object)
    reason = np.full(len(frame), "", dtype=object)
    is_flagged = np.zeros(len(frame), dtype=bool)

    def flag_rows(rows: Array, new_status: str, detail: str | Array) -> None:
        status[rows], is_flagged[rows] = new_status, True
        reason[rows] = np.where(reason[rows] == "", "", reason[rows] + "; ") + detail

    flags = pipeline.preprocessor.compute_flags(frame)
    for cause, (new_status, singular, plural) in _CAUSE_MESSAGES.items():
        if masks := {flag.column: flag.row_mask for flag in flags if flag.cause == cause}:
            rows, reasons = _format_reasons(masks, singular, plural)
            flag_rows(rows, new_status, reasons)
    if cell_errors:
        rows = frame.index.get_indexer(list(cell_errors))
        flag_rows(rows, "bad cell", np.array(list(cell_errors.values()), dtype=object))
    if novelty := pipeline.novelty:
        # Skip flagged rows: their cause already explains the novelty, or they have imputed values.
        rows = np.flatnonzero(novelty.detect_outliers(pipeline.preprocessor, frame) & ~is_flagged)
        if len(rows):
            column_pairs = (
                novelty.find_outlying_columns(pipeline.preprocessor, frame.iloc[rows])
                if explain_novelty
                else None
            )
            detail = (
                ""
                if column_pairs is None
                else ", most of all “" + column_pairs[:, 0] + "” and “" + column_pairs[:, 1] + "”"
            )
            flag_rows(rows, "unusual combination", _NOVELTY_REASON + detail)
    for warning in row_warnings:
        flag_rows(np.flatnonzero(warning.row_mask), warning.status, warning.reason)
    return {"status": status, "reason": reason}


def _format_reasons(masks: Mapping[str, Array], singular: str, plural: str) -> tuple[Array, Array]:
    """Return the rows that are True in any of `masks`, and for each a reason naming its columns."""
    names, cell_mask = np.array(list(masks), dtype=object), np.column_stack(list(masks.values()))
    rows = np.flatnonzero(cell_mask.any(axis=1))
    packed = np.packbits(cell_mask[rows], axis=1)
    patterns = packed.view(f"V{packed.shape[1]}").ravel()
    _, first_indices, inverse = np.unique(patterns, return_index=True, return_inverse=True)
    name_groups = (names[cell_mask[row]] for row in rows[first_indices])
    reasons = [
        (plural if len(group) > 1 else singular).format(format_quoted_list(group))
        for group in name_groups
    ]
    return rows, np.array(reasons, dtype=object)[inverse]
