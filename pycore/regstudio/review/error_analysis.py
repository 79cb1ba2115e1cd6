"""The groups and rows with the largest errors."""

import numpy as np
import pandas as pd

from regstudio.base.formatting import format_count, format_number
from regstudio.base.views import Figure, Series, TableView, TextBlock
from regstudio.prediction.metrics import METRIC_LABELS
from regstudio.review.figures import build_table_view, round_values
from regstudio.review.scored_rows import ScoredRows

WORST_ROW_COUNT = 20
MAX_DISPLAYED_FEATURES = 12
_COLUMN_LABELS = ["Actual", "Predicted", "Residual", "Lower", "Upper"]


def find_worst_rows(scored: ScoredRows, max_rows: int = WORST_ROW_COUNT) -> pd.DataFrame:
    """Return the `max_rows` rows with the largest absolute residuals, indexed by line number.

    The columns are actual, prediction, residual, lower and upper, followed by the features.
    """
    indices = np.argsort(-abs(scored.residuals), kind="stable")[:max_rows]
    inputs = scored.outcomes.dataset.get_inputs(scored.row_indices[indices])
    columns = {
        "actual": scored.actual[indices],
        "prediction": scored.prediction[indices],
        "residual": scored.residuals[indices],
        "lower": scored.lower[indices],
        "upper": scored.upper[indices],
    }
    results = pd.DataFrame(columns, inputs.index)
    return pd.concat([results, inputs], axis=1).rename_axis("line")


def build_worst_rows_table(scored: ScoredRows) -> TableView:
    """Tabulate `find_worst_rows`, with at most `MAX_DISPLAYED_FEATURES` features."""
    table = find_worst_rows(scored).iloc[:, : len(_COLUMN_LABELS) + MAX_DISPLAYED_FEATURES]
    table = table.set_axis([*_COLUMN_LABELS, *table.columns[len(_COLUMN_LABELS) :]], axis=1)
    return build_table_view(
        "The rows with the largest errors",
        table.rename_axis("Line"),
        f"Look these lines up in {scored.file_name}. Correct a typing or measuring mistake; "
        "keep a row that is merely hard to predict, or the scores will flatter the model.",
    )


def summarize_errors(scored: ScoredRows, groups: pd.DataFrame | None) -> TextBlock:
    """Describe how concentrated the squared error is, and the worst and best of `groups`."""
    squared_errors = np.sort(scored.residuals**2)[::-1]
    if not squared_errors[0]:
        return TextBlock(f"The model is exact on {scored.row_count_text}.")
    worst_count = int(np.searchsorted(np.cumsum(squared_errors), squared_errors.sum() / 2)) + 1
    text = (
        f"Of {scored.row_count_text}, half of the squared error comes from "
        f"the worst {worst_count:,}."
    )
    if groups is not None and len(groups) > 1:
        worst, best = (
            f"“{label}” ({format_number(row['rmse'], 3)}, "
            f"on {format_count(int(row['rows']), 'row')})"
            for label, row in groups.iloc[[0, -1]].iterrows()
        )
        text += f" By {groups.index.name}, RMSE is highest for {worst} and lowest for {best}."
    return TextBlock(text)


def plot_group_errors(scores: pd.DataFrame, loss: str) -> Figure:
    """Plot the metric `loss` for each group in `scores`."""
    return Figure(
        f"Error by {scores.index.name}",
        str(scores.index.name),
        METRIC_LABELS[loss],
        (
            Series(
                METRIC_LABELS[loss], "ranking", scores.index.tolist(), round_values(scores[loss])
            ),
        ),
        "A longer bar is a larger error. A small group's bar is partly luck: the table has the "
        "number of rows.",
    )
