"""Synthetic rows and the model's predictions for them at the time it was saved.

They verify that the machine that loads a package reproduces the results of the one that saved it.
"""

import random
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct

from regstudio.base.arrays import Array, check_invariant
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.preprocessing.preprocessor import InputColumn

SELF_TEST_ROWS = 8
# Relative to the largest absolute prediction. Processors and libraries round differently.
RELATIVE_TOLERANCE = 1e-7


class SelfTest(Struct, frozen=True, forbid_unknown_fields=True, rename={"predictions": "answers"}):
    inputs: dict[str, list[float | str | None]]
    predictions: dict[str, list[float | None]]


def create_self_test(pipeline: AnyPipeline) -> SelfTest:
    """Return seeded synthetic inputs and the predictions of `pipeline` for them."""
    rng = random.Random(0)
    # The last row is all missing values, to test imputation.
    inputs = {
        column.name: [
            *(_draw_synthetic_value(column, rng) for _ in range(SELF_TEST_ROWS - 1)),
            None,
        ]
        for column in pipeline.preprocessor.inputs
    }
    return SelfTest(
        inputs, {k: v.tolist() for k, v in _compute_predictions(pipeline, inputs).items()}
    )


def run_self_test(test: SelfTest, pipeline: AnyPipeline) -> bool:
    """Return whether `pipeline` reproduces the predictions in `test`."""
    check_invariant(
        all(len(values) == SELF_TEST_ROWS for values in test.inputs.values()),
        f"{SELF_TEST_ROWS} self-test rows",
    )
    for name, actual in _compute_predictions(pipeline, test.inputs).items():
        expected = np.array(test.predictions[name], dtype=np.float64)
        # JSON has neither NaN nor infinity: both were saved as null.
        actual = np.where(np.isfinite(actual), actual, np.nan)
        tolerance = RELATIVE_TOLERANCE * abs(np.nan_to_num(expected)).max()
        if not np.allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True):
            return False
    return True


def _draw_synthetic_value(column: InputColumn, rng: random.Random) -> float | str | None:
    """Return a random value for `column`, within its training range or categories if any."""
    if column.kind == "category":
        return rng.choice(column.categories) if column.categories else None
    if column.low is None or column.high is None:
        return rng.gauss(column.typical) if isinstance(column.typical, float) else None
    value = rng.uniform(column.low, column.high)
    return str(np.datetime64(round(value * 86_400), "s")) if column.kind == "date" else value


def _compute_predictions(pipeline: AnyPipeline, inputs: dict[str, list[Any]]) -> dict[str, Array]:
    """Return the self-test predictions of every output, by column name."""
    # Encoders accept object columns, and converting dtypes would take longer than predicting.
    names = [column.name for column in pipeline.preprocessor.inputs]
    cells = np.array([inputs[name] for name in names], dtype=object).reshape(-1, SELF_TEST_ROWS)
    frame = pd.DataFrame(cells.T, columns=names, dtype=object)
    return {
        name + suffix: values
        for suffix, output in pipeline.split_by_output().items()
        for name, values in output.predict_self_test(frame).items()
    }
