"""The base class of column encoders, and the types that they share."""

from typing import Literal, NamedTuple

import pandas as pd

from regstudio.base.arrays import Array, FittedStruct, check_invariant
from regstudio.data.options import ColumnKind

FlagCause = Literal["imputed", "unseen", "unknown_words", "outside", "gap"]
_MAX_NAME_CHARACTERS = 10_000_000


class InputFlag(NamedTuple):
    """Rows in which a column was missing, unknown, or outside its limits."""

    row_mask: Array
    column: str
    cause: FlagCause


class Term(FittedStruct, frozen=True, kw_only=False):
    """One column of the processed matrix: processed = (raw − offset) / scale."""

    name: str
    column: str
    offset: float = 0.0
    scale: float = 1.0


class InputColumn(
    FittedStruct,
    frozen=True,
    kw_only=True,
    rename={"categories": "levels", "is_integer": "whole", "missing_count": "missing"},
):
    """Summary statistics of a feature column in the training rows.

    For a date, `low` and `high` are days since 1970 and `typical` is an ISO string. `typical` is
    the median or the most frequent category, and None for text and for a column without values.
    An imported model may have a typical value but no range; then no value is flagged as outside.
    """

    name: str
    kind: ColumnKind
    low: float | None = None
    high: float | None = None
    typical: float | str | None = None
    categories: tuple[str, ...] = ()
    is_integer: bool = False  # every value was an integer, or a date without a time
    missing_count: int = 0

    def __post_init__(self) -> None:
        is_string = isinstance(self.typical, str)
        check_invariant(
            self.typical is None or is_string != (self.kind == "number"), "a value of its kind"
        )
        if self.low is None or self.high is None:
            check_invariant(self.low is self.high, "both ends of a range, or neither")
        else:
            check_invariant(self.low <= self.high, "a range with low <= high")


class Encoder(FittedStruct, frozen=True, kw_only=True, dict=True):
    """Encodes one column as a block of the design matrix. `dict=True` enables cached_property."""

    input: InputColumn

    def check_name_length(self, term_count: int) -> None:
        """Raise ValueError if the names of `term_count` terms would be too long in total.

        Every term name repeats the column name, so a small file could expand to a huge text.
        """
        check_invariant(
            len(self.input.name) * term_count <= _MAX_NAME_CHARACTERS, "a shorter column name"
        )

    def list_terms(self) -> list[Term]:
        raise NotImplementedError

    def encode_column(self, column: pd.Series, out: Array) -> None:
        """Write the encoded `column` to `out`, which is zero-filled with one column per term."""
        raise NotImplementedError

    def compute_flags(self, column: pd.Series) -> dict[FlagCause, Array]:
        """Return a boolean row mask for each flag cause."""
        raise NotImplementedError

    def describe_fill_value(self) -> float | str:
        """Return the value imputed for a missing cell, for display."""
        raise NotImplementedError
