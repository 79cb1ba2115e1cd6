"""The confusion matrix, per-class scores and the worst misclassified rows."""

import numpy as np
import pandas as pd

from regstudio.base.formatting import format_count
from regstudio.base.views import Cell, Figure, Series, TableView, TextBlock
from regstudio.prediction.metrics import (
    compute_confusion_matrix,
    compute_log_losses,
    compute_precision_recall,
)
from regstudio.review.error_analysis import MAX_DISPLAYED_FEATURES, WORST_ROW_COUNT
from regstudio.review.figures import build_table_view, round_values
from regstudio.review.scored_rows import ScoredRows

_COLUMN_LABELS = {
    "actual": "Actual",
    "prediction": "Predicted",
    "probability": "Probability of actual",
}


def build_confusion_frame(scored: ScoredRows) -> pd.DataFrame:
    """Return the confusion matrix, with actual classes as rows and predicted ones as columns."""
    class_labels = scored.outcomes.dataset.class_labels
    counts = compute_confusion_matrix(scored.actual, scored.prediction, len(class_labels))
    return pd.DataFrame(
        counts, pd.Index(class_labels, name="actual"), pd.Index(class_labels, name="predicted")
    )


def build_confusion_table(scored: ScoredRows) -> TableView:
    table = build_confusion_frame(scored).add_prefix("Predicted ").rename_axis("Actual")
    return build_table_view(
        "Confusion matrix", table, f"Of {scored.row_count_text}. The diagonal is what is right."
    )


def plot_class_counts(scored: ScoredRows) -> Figure:
    """Plot the actual, predicted and correctly predicted row counts of each class."""
    counts = build_confusion_frame(scored).to_numpy()
    names: list[Cell] = list(scored.outcomes.dataset.class_labels)
    bars = {
        "Actual": counts.sum(axis=1),
        "Predicted": counts.sum(axis=0),
        "Both": counts.diagonal(),
    }
    return Figure(
        "Actual and predicted rows",
        scored.record.target,
        "Rows",
        tuple(
            Series(name, "bars", names, round_values(row_counts))
            for name, row_counts in bars.items()
        ),
        "“Both” counts the rows predicted rightly. For a perfect model, the three bars are level.",
        "category",
    )


def build_class_score_table(scored: ScoredRows) -> TableView:
    """Tabulate the row count, precision and recall of each class."""
    counts = build_confusion_frame(scored)
    precision, recall = compute_precision_recall(counts.to_numpy())
    table = pd.DataFrame({"Rows": counts.sum(axis=1), "Precision": precision, "Recall": recall})
    return build_table_view(
        "Precision and recall",
        table.rename_axis(scored.record.target),
        "Precision is the share of its predictions that are right. Recall is the share of its rows "
        "that are found.",
    )


def summarize_misclassifications(scored: ScoredRows) -> TextBlock:
    """Describe the number of misclassified rows and the most frequent confusion."""
    counts = build_confusion_frame(scored)
    off_diagonal = counts.mask(np.eye(len(counts), dtype=bool), 0).stack()
    if not off_diagonal.any():
        return TextBlock(f"The model is right for all of {scored.row_count_text}.")
    actual, predicted = off_diagonal.idxmax()
    return TextBlock(
        f"Of {scored.row_count_text}, it gets {off_diagonal.sum():,} wrong. Most often, "
        f"“{actual}” is taken for “{predicted}” ({format_count(int(off_diagonal.max()), 'row')})."
    )


def find_worst_rows(scored: ScoredRows, max_rows: int = WORST_ROW_COUNT) -> pd.DataFrame:
    """Return misclassified rows with their features, by descending error and then log loss."""
    dataset, probabilities = scored.outcomes.dataset, scored.estimate.probabilities
    log_losses = np.zeros(len(scored))
    if probabilities is not None:
        log_losses = compute_log_losses(scored.actual, probabilities)
    error = dataset.target_kind.compute_row_errors(scored.actual, scored.prediction)
    indices = np.lexsort((-log_losses, -error))[: min(max_rows, np.count_nonzero(error))]
    assert dataset.labels
    to_labels, inputs = dataset.labels.decode_ranks, dataset.get_inputs(scored.row_indices[indices])
    results = {
        "actual": to_labels(scored.actual[indices]),
        "prediction": to_labels(scored.prediction[indices]),
    }
    if probabilities is not None:
        results["probability"] = probabilities[indices, scored.actual[indices]]
    return pd.concat([pd.DataFrame(results, inputs.index), inputs], axis=1).rename_axis("line")


def build_worst_rows_table(scored: ScoredRows) -> TableView:
    """Tabulate `find_worst_rows`, with at most `MAX_DISPLAYED_FEATURES` features."""
    table = find_worst_rows(scored)
    result_count = len(table.columns) - len(scored.outcomes.dataset.feature_kinds)
    table = table.set_axis(
        [*map(_COLUMN_LABELS.get, table.columns[:result_count]), *table.columns[result_count:]],
        axis=1,
    )
    return build_table_view(
        "The rows that it gets most wrong",
        table.iloc[:, : result_count + MAX_DISPLAYED_FEATURES].rename_axis("Line"),
        f"Look these lines up in {scored.file_name}. Correct a wrong label; keep a row that is "
        "merely hard to predict, or the scores will flatter the model.",
    )
