"""Tables of the scores in a model's record."""

from collections.abc import Sequence

import pandas as pd

from regstudio.base.views import TableView
from regstudio.prediction.metrics import METRIC_LABELS
from regstudio.prediction.options.split import SCORE_LABELS
from regstudio.prediction.record import Record
from regstudio.review.figures import build_table_view
from regstudio.review.scored_rows import list_visible_parts

COVERAGE_SCORES = ("rows", "coverage", "coverage_low", "coverage_high", "coverage_error")
INTERVAL_SCORES = (*COVERAGE_SCORES, "interval_width", "normalised_width", "interval_score")
INTERVAL_CAPTION = (
    "Coverage is the share of rows within their interval; with 95% confidence, the true share lies "
    "between “at least” and “at most”. Normalised width is the mean width over the range of the "
    "target. The interval score adds a penalty for each miss to the width: lower is better."
)


def collect_part_scores(record: Record, part: str, names: Sequence[str]) -> pd.DataFrame:
    """Return the metrics `names` by part, omitting parts (cross-validation) that lack the last."""
    parts = [p for p in list_visible_parts(record, part) if names[-1] in record.metrics[p]]
    index = pd.Index([SCORE_LABELS.get(name, name) for name in parts], name="Part")
    return pd.DataFrame([record.metrics[name] for name in parts], index, names, float)


def build_score_table(
    title: str, scores: pd.DataFrame, names: Sequence[str], caption: str
) -> TableView:
    table = scores[list(names)].astype({"rows": "Int64"}).rename(columns=METRIC_LABELS)
    return build_table_view(title, table, caption)
