"""Integrity checks of an approved package. They detect corruption, but do not authenticate."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from regstudio.base.arrays import check_invariant
from regstudio.exchange.importers.lrs.schema import CheckVector
from regstudio.prediction.pipeline.regression import RegressionPipeline

_UNHASHED_KEYS = ("integrity", "organizationalSignature")


def verify_digest(data: bytes, expected_digest: str) -> None:
    """Check the SHA-256 of the key-sorted JSON. Numbers keep the text that JavaScript wrote."""
    package = msgspec.json.Decoder(float_hook=msgspec.Raw).decode(data)
    text = msgspec.json.encode(
        _sort_keys({k: v for k, v in package.items() if k not in _UNHASHED_KEYS})
    )
    check_invariant(
        hashlib.sha256(text).hexdigest() == expected_digest, "the SHA-256 that it was exported with"
    )


def verify_test_vectors(pipeline: RegressionPipeline, vectors: Sequence[CheckVector]) -> None:
    """Check that `pipeline` reproduces the expected prediction of each test vector."""
    columns = {}
    for column in pipeline.preprocessor.inputs:
        raw_values = [vector.input.get(column.name) for vector in vectors]
        cells = pd.Series([None if cell is None else str(cell) for cell in raw_values], dtype="str")
        if column.kind == "number":
            cells = (
                cells.str.strip()
                .str.replace(",", "")
                .str.replace(r"^\((.*)\)$", r"-\1", regex=True)
            )
            cells = pd.to_numeric(cells, errors="coerce")
        columns[column.name] = cells
    expected = [vector.expected_prediction for vector in vectors]
    matches = np.allclose(
        pipeline.predict_points(pd.DataFrame(columns)), expected, rtol=1e-7, atol=1e-8
    )
    check_invariant(matches, "the saved predictions for its self-test rows")


def _sort_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sort_keys(value[key]) for key in sorted(value, key=_get_javascript_sort_key)}
    return [_sort_keys(item) for item in value] if isinstance(value, list) else value


def _get_javascript_sort_key(key: str) -> tuple[float, bytes]:
    """Return a key for JavaScript's property order: array indices first, in numeric order."""
    is_index = key.isascii() and key.isdigit() and str(int(key)) == key and int(key) < 2**32 - 1
    return int(key) if is_index else np.inf, key.encode("utf-16-be")
