"""Histograms of the training inputs, stored in a package for drift detection."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from msgspec import Struct

from regstudio.base.arrays import Array, check_invariant
from regstudio.base.splitmix import sample_indices
from regstudio.data.columns import count_codes, normalize_label, to_codes, to_numbers
from regstudio.prediction.applicability import assess_applicability
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.preprocessing.encoder import InputColumn

MAX_SUMMARY_ROWS = 5_000
_MAX_ASSESSED_ROWS = 500
_MAX_BINS = 10
_ROWS_PER_BIN = 10  # finer bins would nearly disclose a small table's values


class InputHistogram(
    Struct,
    frozen=True,
    omit_defaults=True,
    rename={"missing_count": "missing", "bin_edges": "cuts", "categories": "levels"},
):
    """The cumulative row count at each bin edge, or the row count of each category."""

    counts: tuple[int, ...]
    missing_count: int
    bin_edges: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_invariant(
            len(self.bin_edges or self.categories) == len(self.counts) <= _MAX_BINS,
            f"one count per bin, and at most {_MAX_BINS} bins",
        )

    def bin_column(self, column: pd.Series) -> InputHistogram:
        """Return the histogram of `column` with the same bins."""
        if column.dtype.kind == "f":
            values = to_numbers(column)
            counts = [int((values <= edge).sum()) for edge in self.bin_edges]
            return InputHistogram(tuple(counts), int(np.isnan(values).sum()), self.bin_edges)
        return _build_category_histogram(self.categories, _count_categories(column), len(column))


class InputSummary(
    Struct,
    frozen=True,
    rename={"row_count": "rows", "assessed_count": "assessed", "flagged_count": "flagged"},
):
    """The histogram of each training input, and the number of flagged holdout rows."""

    row_count: int
    inputs: dict[str, InputHistogram]
    assessed_count: int = 0  # holdout rows whose applicability was assessed
    flagged_count: int = 0  # assessed rows whose status is not "ok"

    def __post_init__(self) -> None:
        check_invariant(
            0 < self.row_count <= MAX_SUMMARY_ROWS
            and 0 <= self.flagged_count <= self.assessed_count,
            f"a row_count from 1 to {MAX_SUMMARY_ROWS} and flagged_count <= assessed_count",
        )
        for histogram in self.inputs.values():
            present_count = self.row_count - histogram.missing_count
            in_range = all(0 <= count <= present_count for count in histogram.counts)
            check_invariant(
                in_range and 0 <= present_count <= self.row_count,
                "histogram counts from 0 to row_count",
            )


def summarize_training_inputs(
    pipeline: AnyPipeline, frame: pd.DataFrame, train_rows: Array, holdout_rows: Array | None
) -> InputSummary:
    """Summarise a sample of `train_rows`, and count flags in a sample of `holdout_rows`."""
    sample = frame.take(train_rows[sample_indices(len(train_rows), MAX_SUMMARY_ROWS)])
    summary = summarize_inputs(pipeline.preprocessor.inputs, sample)
    if holdout_rows is None:
        return summary
    holdout = frame.take(holdout_rows[sample_indices(len(holdout_rows), _MAX_ASSESSED_ROWS)])
    status = assess_applicability(pipeline, holdout, {}, explain_novelty=False)["status"]
    return InputSummary(summary.row_count, summary.inputs, len(status), int((status != "ok").sum()))


def summarize_inputs(inputs: Sequence[InputColumn], frame: pd.DataFrame) -> InputSummary:
    """Return the histograms of the numeric and categorical `inputs` in `frame`.

    Dates are omitted because later dates always differ, and text because it has no bins.
    """
    binned = [column for column in inputs if column.kind in ("number", "category")]
    return InputSummary(len(frame), {c.name: _build_histogram(c, frame[c.name]) for c in binned})


def _build_histogram(spec: InputColumn, column: pd.Series) -> InputHistogram:
    """Return the histogram of `column` over its most frequent categories or its quantiles."""
    if spec.kind == "category":
        frequencies = _count_categories(column)
        labels = {normalize_label(label): label for label in spec.categories}
        top_keys = sorted(labels, key=lambda key: -frequencies.get(key, 0))[:_MAX_BINS]
        return _build_category_histogram(
            tuple(labels[key] for key in top_keys), frequencies, len(column)
        )
    values = np.sort(to_numbers(column))
    values = values[: np.count_nonzero(~np.isnan(values))]
    bin_count = min(_MAX_BINS, max(2, len(values) // _ROWS_PER_BIN)) if len(values) else 1
    edges = tuple(
        dict.fromkeys(values[np.arange(1, bin_count) * (len(values) - 1) // bin_count].tolist())
    )
    counts = values.searchsorted(edges, "right").tolist()
    return InputHistogram(tuple(counts), len(column) - len(values), edges)


def _build_category_histogram(
    categories: tuple[str, ...], frequencies: dict[str, int], row_count: int
) -> InputHistogram:
    counts = tuple(frequencies.get(normalize_label(category), 0) for category in categories)
    return InputHistogram(counts, row_count - sum(frequencies.values()), categories=categories)


def _count_categories(column: pd.Series) -> dict[str, int]:
    """Return the row count of each normalised label in `column`."""
    codes, labels = to_codes(column)
    counts: dict[str, int] = {}
    for label, count in zip(labels, count_codes(codes, len(labels)).tolist(), strict=True):
        counts[normalize_label(label)] = counts.get(normalize_label(label), 0) + count
    return counts
