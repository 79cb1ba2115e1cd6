"""Runtime support for an exported file: input conversion, the self-check and the command."""

import argparse
import base64
import sys
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.memory import Device, use_device
from regstudio.data.cell_text import (
    deduplicate_names,
    format_cell_value,
    normalize_text,
    to_object_array,
)
from regstudio.data.csv_writer import to_csv
from regstudio.data.name_matching import match_names
from regstudio.data.reading.categories import build_categorical
from regstudio.data.reading.missing_markers import DEFAULT_MISSING_MARKERS, infer_text_markers
from regstudio.prediction.conformal import MAX_LEVEL, MIN_LEVEL
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.preprocessing.encoder import InputColumn
from regstudio.prediction.result_columns import predict_typed_frame

PredictFunction = Callable[..., pd.DataFrame]
ColumnValues = Mapping[str, Sequence[Any]]
# Relative to the largest expected magnitude. Other processors and libraries round differently.
CHECK_TOLERANCE = 1e-6


def unpack_array(dtype: str, shape: tuple[int, ...], text: str) -> Array:
    """Decode an array from zlib-compressed bytes in Base64."""
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype).reshape(shape)


def predict_frame(
    pipeline: RegressionPipeline, frame: pd.DataFrame, confidence_level: float | None
) -> pd.DataFrame:
    """Match and convert the input columns of `frame`, and return the result columns."""
    if confidence_level is not None and not MIN_LEVEL <= confidence_level <= MAX_LEVEL:
        raise ValueError(
            f"The level must be from {MIN_LEVEL} to {MAX_LEVEL}, not {confidence_level}."
        )
    optional = pipeline.optional_columns
    inputs = (
        *pipeline.preprocessor.inputs,
        *(InputColumn(name=name, kind=kind) for name, kind in optional.items()),
    )
    names = deduplicate_names([normalize_text(format_cell_value(name)) for name in frame.columns])
    mapping = match_names([column.name for column in inputs], names, {})
    if missing := [c.name for c in inputs if c.name not in (*mapping, *optional)]:
        raise ValueError(f"The table lacks the columns {missing}.")
    converted = {
        c.name: _convert_column(c, frame.iloc[:, names.index(mapping[c.name])])
        for c in inputs
        if c.name in mapping
    }
    table = pd.DataFrame(converted, index=range(len(frame)))
    try:
        with use_device(Device("computer", sys.maxsize)):  # An exported file has no memory budget.
            return predict_typed_frame(pipeline, table, {}, confidence_level, None).set_axis(
                frame.index
            )
    except StudioError as error:  # The file's callers cannot import this class.
        raise ValueError(error.message) from None


def _convert_column(spec: InputColumn, column: pd.Series) -> Any:
    """Convert `column` to `spec.kind`. Raise ValueError for an invalid number or date."""
    if spec.kind == "number" and column.dtype.kind in "fiu" and not np.isinf(column).any():
        return column.to_numpy(float, na_value=np.nan)
    codes, unique_values = pd.factorize(column)
    # A missing cell has code -1, which selects the trailing empty string.
    texts = to_object_array(
        [*(normalize_text(format_cell_value(value)) for value in unique_values.tolist()), ""]
    )
    markers = set(DEFAULT_MISSING_MARKERS)
    if spec.kind in ("category", "text"):
        markers = (
            markers - set(spec.categories) if spec.categories else infer_text_markers(texts, ())
        )
    is_missing = np.array([not text or text in markers for text in texts])
    if spec.kind == "category":
        return build_categorical(texts, is_missing, codes, spec.categories)
    if spec.kind == "text":
        return np.where(is_missing, np.nan, texts)[codes]
    if spec.kind == "date":
        values = pd.to_datetime(
            np.where(is_missing, "", texts), format="ISO8601", utc=True, errors="coerce"
        )
        values, example = values.tz_localize(None).to_numpy(), "2024-01-31"
    else:
        values, example = np.array([_parse_float(text) for text in texts]), "1234.5"
    if len(invalid := texts[~np.isfinite(values) & ~is_missing]):
        raise ValueError(f"{invalid[0]!r} in {spec.name!r} is not a {spec.kind} like {example}.")
    return values[codes]


def _parse_float(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def run_self_check(predict: PredictFunction, inputs: ColumnValues, expected: ColumnValues) -> None:
    """Raise ValueError unless `predict` reproduces `expected` for `inputs`."""
    actual = predict(pd.DataFrame(inputs))
    for name, values in expected.items():
        if actual[name].dtype.kind == "f":
            tolerance = CHECK_TOLERANCE * max((abs(v) for v in values if np.isfinite(v)), default=0)
            matches = np.allclose(actual[name], values, rtol=0, atol=tolerance, equal_nan=True)
        else:
            matches = actual[name].tolist() == list(values)
        if not matches:
            raise ValueError(f"The self-check failed for {name!r}. Export the model again.")


def run_command(predict: PredictFunction, self_check: Callable[[], None]) -> None:
    """Run the self-check, then write the CSV file named in argv to stdout with predictions."""
    parser = argparse.ArgumentParser(description="Add predictions to the rows of a CSV file.")
    parser.add_argument("file", nargs="?", help="Without one, only the self-check is run.")
    parser.add_argument("--level", type=float, help="From 0.5 to 0.999. Default: as trained.")
    arguments = parser.parse_args()
    try:
        self_check()
        if not arguments.file:
            sys.stdout.write("The self-check passed.\n")
            return
        # The header is read as a row, so that pandas neither renames columns nor makes an index.
        with open(arguments.file, "rb") as file:  # noqa: PTH123
            cells = pd.read_csv(file, header=None, dtype=str, keep_default_na=False)
        table = cells[1:].set_axis(cells.iloc[0], axis=1)
        table = pd.concat([table, predict(table, arguments.level)], axis=1)
        data = to_csv(table.set_axis(deduplicate_names(list(table.columns)), axis=1))
        # A separate buffer, so that a write error is raised here and not again at exit.
        with open(sys.stdout.fileno(), "wb", closefd=False) as output:
            output.write(data)
    except (OSError, ValueError) as error:
        parser.exit(2, f"{error}\n")
