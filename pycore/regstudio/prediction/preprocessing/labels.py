"""A target's class labels, and the ranks 0, 1, 2, … that encode them for fitting."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array, FittedStruct, check_invariant
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.base.notes import Fix
from regstudio.data.columns import count_codes, format_label, sort_categories, to_codes

MAX_CLASSES = 100
_ORIGIN_DESCRIPTIONS = {"given": "as you gave it", "numeric": "from the labels' values"}
_USE_CLASSES_FIX = Fix(
    "Treat them as classes, in no order", {"target_kind": "class", "model": "auto"}
)


class Labels(FittedStruct, frozen=True):
    """A target's ordered levels or classes, as returned by `Model.labels`.

    Attributes
    ----------
    names : tuple of str
        The labels, lowest first if they are ordered. A label's index is its rank.
    origin : {"given", "numeric", "unordered"}
        The source of their order.

    Examples
    --------
    >>> regstudio.train(graded, "grade", "logistic").model.labels.names
    ('high', 'low')
    """

    names: tuple[str, ...]
    origin: Literal["given", "numeric", "unordered"]

    def __post_init__(self) -> None:
        is_unique = len(set(self.names)) == len(self.names)
        check_invariant(
            is_unique and 2 <= len(self.names) <= MAX_CLASSES, "two or more distinct labels"
        )

    def __len__(self) -> int:
        return len(self.names)

    @property
    def values(self) -> Array:
        """The labels as numbers or booleans if that round-trips, else as text (such as “007”)."""
        if set(self.names) == {"False", "True"}:
            return np.array(self.names) == "True"
        numbers = [_parse_number(name) for name in self.names]
        if not all(map(math.isfinite, numbers)) or [*map(format_label, numbers)] != [*self.names]:
            return np.array(self.names, dtype=object)
        is_integer = all(number.is_integer() and abs(number) < 2**53 for number in numbers)
        return np.array(numbers, dtype=np.int64 if is_integer else np.float64)

    def encode_ranks(self, column: pd.Series) -> Array:
        """Convert labels to ranks.

        Parameters
        ----------
        column : Series
            The labels to convert.

        Returns
        -------
        ndarray of float
            Each label's index in `names`, or NaN if it is missing or unknown.

        Examples
        --------
        >>> labels = regstudio.train(graded, "grade", "logistic").model.labels
        >>> labels.encode_ranks(pd.Series(["low", "other"])).tolist()
        [1.0, nan]
        """
        codes, observed = to_codes(column)
        rank_by_name = {name: rank for rank, name in enumerate(self.names)}
        return np.array([*(rank_by_name.get(name, np.nan) for name in observed), np.nan])[codes]

    def decode_ranks(self, ranks: Array) -> Array:
        """Convert ranks to labels.

        Parameters
        ----------
        ranks : ndarray of float
            Indices into `names`, or NaN.

        Returns
        -------
        ndarray
            The corresponding `values`, and NaN for NaN.

        Examples
        --------
        >>> labels = regstudio.train(graded, "grade", "logistic").model.labels
        >>> labels.decode_ranks(np.array([1.0, 0.0])).tolist()
        ['low', 'high']
        """
        known = ~np.isnan(ranks)
        labels = self.values[np.where(known, ranks, 0).astype(np.intp)]
        return labels if known.all() else np.where(known, labels, np.nan)

    def format_order(self) -> str:
        """Describe the labels and their order.

        Returns
        -------
        str
            One sentence.

        Examples
        --------
        >>> regstudio.train(graded, "grade", "logistic").model.labels.format_order()
        'Classes, in no order: high, low.'
        """
        if self.origin == "unordered":
            return f"Classes, in no order: {', '.join(self.names)}."
        return f"Level order, {_ORIGIN_DESCRIPTIONS[self.origin]}: {' < '.join(self.names)}."


def list_class_labels(column: pd.Series) -> list[str]:
    """Return the labels in `column`, sorted for display. Only numeric labels sort ordinally."""
    codes, names = to_codes(column)
    observed = [names[code] for code in np.flatnonzero(count_codes(codes, len(names)))]
    if len(observed) > MAX_CLASSES:
        is_numeric = column.dtype.kind == "f"
        fix = Fix("Predict it as a number", {"target_kind": "number", "model": "auto"})
        raise StudioError(
            f"The target “{column.name}” has {len(observed):,} different values, and the limit "
            f"for levels or classes is {MAX_CLASSES}. Group them, or choose another target.",
            *([fix] if is_numeric else []),
            option="target",
        )
    if len(observed) < 2:
        message = f"The target “{column.name}” is “{observed[0]}” in every row that can be used."
        raise StudioError(f"{message} There is nothing to learn.", option="target")
    return sort_categories(observed)


def has_numeric_order(names: Sequence[str]) -> bool:
    """Return whether `names` parse as distinct finite numbers."""
    numbers = {_parse_number(name) for name in names}
    return len(numbers) == len(names) and all(map(math.isfinite, numbers))


def build_class_labels(column: pd.Series) -> Labels:
    return Labels(tuple(list_class_labels(column)), "unordered")


def build_ordinal_labels(column: pd.Series, label_order: Sequence[str] | None) -> Labels:
    """Return the labels of `column` in `label_order`, or in numeric order if that is None."""
    observed = list_class_labels(column)
    if label_order is None:
        if not has_numeric_order(observed):
            raise StudioError(
                f"The order of the levels of “{column.name}” cannot be told from their labels: "
                f"{format_quoted_list(observed, 12)}. Give the levels in order, lowest first.",
                _USE_CLASSES_FIX,
                option="levels",
            )
        return Labels(tuple(observed), "numeric")
    names = [_match_label(observed, name) for name in label_order]
    if duplicates := [name for name in dict.fromkeys(names) if names.count(name) > 1]:
        raise StudioError(
            f"The levels list {format_quoted_list(duplicates)} more than once.", option="levels"
        )
    if unlisted := [name for name in observed if name not in names]:
        raise StudioError(
            f"“{column.name}” holds {format_quoted_list(unlisted, 12)}, which the levels lack. "
            "Add each label to the level order, or correct the table.",
            option="levels",
        )
    if len(names) > MAX_CLASSES:
        message = f"There are {len(names):,} levels, and the limit is {MAX_CLASSES}."
        raise StudioError(message, option="levels")
    return Labels(tuple(names), "given")


def _match_label(observed: Sequence[str], name: str) -> str:
    """Return the observed label that is numerically equal to `name` (3 for 3.0), else `name`."""
    matches = [label for label in observed if _parse_number(label) == _parse_number(name)]
    return matches[0] if name not in observed and len(matches) == 1 else name


def _parse_number(label: str) -> float:
    try:
        return float(label)
    except ValueError:
        return math.nan
