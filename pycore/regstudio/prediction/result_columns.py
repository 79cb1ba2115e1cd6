"""The result columns of a prediction. Exported Python files run the same function."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from regstudio.base.arrays import Array
from regstudio.prediction.applicability import assess_applicability
from regstudio.prediction.pipeline.regression import IntervalKind
from regstudio.prediction.pipeline.unions import AnyPipeline


def predict_typed_frame(
    pipeline: AnyPipeline,
    frame: pd.DataFrame,
    cell_errors: Mapping[int, str],
    confidence_level: float | None,
    kind: IntervalKind | None,
) -> pd.DataFrame:
    """Return the predictions, bounds, status and reason for the typed inputs in `frame`.

    `cell_errors` describes unreadable cells, by line number.
    """
    columns: dict[str, Array] = {}
    row_warnings = []
    for suffix, output in pipeline.split_by_output().items():
        estimate: Any = output.compute_estimate(frame, kind)
        columns |= {
            name + suffix: values
            for name, values in output.build_result_columns(
                estimate, confidence_level, kind
            ).items()
        }
        row_warnings += output.list_row_warnings(estimate)
    columns |= assess_applicability(pipeline, frame, cell_errors, row_warnings)
    return pd.DataFrame(columns, index=frame.index)
