"""Conversion of table columns to NumPy arrays."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array

# A relative range up to this is rounding error (0.1 + 0.2 versus 0.3), not variation.
_RELATIVE_TOLERANCE = 4 * np.finfo(np.float64).eps
_EPOCH = np.datetime64(0, "s")


def to_numbers(column: pd.Series) -> Array:
    """Return `column` as float64, with NaN for non-finite values. The result may be a view."""
    values = np.asarray(column.array, dtype=np.float64)
    is_infinite = np.isinf(values)
    return np.where(is_infinite, np.nan, values) if is_infinite.any() else values


def to_days(column: pd.Series) -> Array:
    """Return `column` as days since 1970-01-01, with NaN for missing dates."""
    timestamps = np.asarray(column.array, dtype="datetime64[us]")
    return (timestamps - _EPOCH) / np.timedelta64(1, "D")


def format_date(days: float) -> str:
    """Format `days` since 1970-01-01 as ISO 8601, to the second. Omit the time at midnight."""
    timestamp = _EPOCH + np.timedelta64(round(days * 86_400), "s")
    return str(timestamp).removesuffix("T00:00:00").replace("T", " ")


def to_codes(column: pd.Series) -> tuple[Array, list[str]]:
    """Return each row's index into the labels (-1 if missing), and the labels, possibly unused."""
    values = column.array
    if isinstance(values, pd.Categorical) and len(values.categories) <= max(len(values), 100):
        codes, unique_values = values.codes, values.categories
    else:
        codes, unique_values = values.factorize()
    return codes, [format_label(value) for value in unique_values.tolist()]


def format_label(value: object) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def count_codes(codes: Array, label_count: int) -> Array:
    return np.bincount(codes[codes >= 0], minlength=label_count)


def sort_categories(categories: Sequence[str]) -> list[str]:
    """Sort numerically if all `categories` are numbers; else alphabetically, case breaking ties."""
    try:
        if all(math.isfinite(float(label)) for label in categories):
            return sorted(categories, key=lambda label: (float(label), label))
    except ValueError:
        pass
    return sorted(categories, key=lambda label: (label.casefold(), label.swapcase()))


def normalize_label(label: str) -> str:
    """Return a comparison key for `label` that ignores case and extra whitespace."""
    return " ".join(label.casefold().split())


def is_constant(low: float, high: float) -> bool:
    """Return whether `low` and `high` are equal up to rounding error."""
    return bool(high - low <= _RELATIVE_TOLERANCE * max(abs(low), abs(high)))
