"""Conversion of feature columns to the design matrix. Fitted on training rows only."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array, FittedStruct, check_invariant
from regstudio.base.formatting import format_count
from regstudio.base.memory import CHUNK_BYTES, iter_chunks, require_memory
from regstudio.base.notes import Fix
from regstudio.base.views import Cell, TableView
from regstudio.prediction.preprocessing.categories import CategoryEncoder
from regstudio.prediction.preprocessing.dates import DateEncoder
from regstudio.prediction.preprocessing.encoder import InputColumn, InputFlag, Term
from regstudio.prediction.preprocessing.numbers import NumberEncoder, ScalarEncoder
from regstudio.prediction.preprocessing.text import TextEncoder

__all__ = ["InputColumn", "InputFlag", "Preprocessor", "Term"]

AnyEncoder = NumberEncoder | CategoryEncoder | DateEncoder | TextEncoder
MAX_TERMS = 10_000


class Preprocessor(FittedStruct, frozen=True, kw_only=True, dict=True):
    """One fitted encoder per feature column, in the order of the design matrix."""

    encoders: tuple[AnyEncoder, ...]

    def __post_init__(self) -> None:
        names = {encoder.input.name for encoder in self.encoders}
        check_invariant(len(names) == len(self.encoders), "one encoder per column")
        check_invariant(sum(self._widths) <= MAX_TERMS, f"at most {MAX_TERMS} terms")

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(term for encoder in self.encoders for term in encoder.list_terms())

    @property
    def inputs(self) -> tuple[InputColumn, ...]:
        return tuple(encoder.input for encoder in self.encoders)

    @property
    def has_vocabulary(self) -> bool:
        """Whether a saved model would contain words from the training text."""
        return any(isinstance(e, TextEncoder) and e.vocabulary for e in self.encoders)

    @cached_property
    def _widths(self) -> list[int]:
        return [len(encoder.list_terms()) for encoder in self.encoders]

    def iter_term_slices(self) -> Iterator[tuple[AnyEncoder, slice]]:
        """Yield each encoder with the columns of the matrix that it fills."""
        start = 0
        for encoder, width in zip(self.encoders, self._widths, strict=True):
            yield encoder, slice(start, start + width)
            start += width

    def transform(self, frame: pd.DataFrame) -> Array:
        """Return a finite matrix with one column per term. `frame` has a Table's dtypes."""
        shape = (len(frame), sum(self._widths))
        if 8 * shape[0] * shape[1] > CHUNK_BYTES:
            require_matrix_memory(*shape)
        matrix = np.zeros(shape)
        for encoder, terms in self.iter_term_slices():
            encoder.encode_column(frame[encoder.input.name], matrix[:, terms])
        return matrix

    def transform_chunks(self, frame: pd.DataFrame, copies: int = 2) -> Iterator[Array]:
        """Return the matrix in row chunks, sized so that `copies` copies fit in CHUNK_BYTES."""
        chunks = list(iter_chunks(len(frame), 8 * copies * len(self.terms)))
        # Skip `iloc` for a single chunk: slicing has a per-column cost even if it selects all rows.
        return (self.transform(frame.iloc[rows] if len(chunks) > 1 else frame) for rows in chunks)

    def compute_flags(self, frame: pd.DataFrame) -> list[InputFlag]:
        """Return the input flags that apply to at least one row of `frame`."""
        return [
            InputFlag(row_mask, encoder.input.name, cause)
            for encoder in self.encoders
            for cause, row_mask in encoder.compute_flags(frame[encoder.input.name]).items()
            if row_mask.any()
        ]

    def compute_excess(self, frame: pd.DataFrame) -> dict[str, Array]:
        """Return each row's distance past the limits, for each input that has such a row.

        The unit is the training standard deviation, on the scale of the limits. The depth in a
        gap counts, and so does a later time, which is not flagged.
        """
        excess_by_input = {}
        for encoder in self.encoders:
            if isinstance(encoder, ScalarEncoder) and (limits := encoder.effective_limits):
                excess = limits.compute_excess(encoder.read_values(frame[encoder.input.name]))
                if excess.any():
                    excess_by_input[encoder.input.name] = excess
        return excess_by_input

    def find_unknown_values(self, frame: pd.DataFrame) -> dict[str, Array]:
        """Return a mask of the imputed, unseen or unknown values of each input that has any."""
        masks: dict[str, Array] = {}
        for row_mask, name, cause in self.compute_flags(frame):
            if cause in ("imputed", "unseen", "unknown_words"):
                masks[name] = masks[name] | row_mask if name in masks else row_mask
        return masks

    def build_parameter_table(self) -> TableView:
        """Return a table of each term's fill value, offset and scale."""
        rows: list[list[Cell]] = [
            [term.name, None if index else encoder.describe_fill_value(), term.offset, term.scale]
            for encoder in self.encoders
            for index, term in enumerate(encoder.list_terms())
        ]
        return TableView(
            "What preparation learned from the training rows",
            ["Term", "Stands in for missing", "Offset", "Scale"],
            rows,
            "The model sees (value − offset) / scale.",
        )


def require_matrix_memory(
    row_count: int, term_count: int, advice: str = "Use fewer rows.", *fixes: Fix
) -> None:
    """Raise StudioError if a float64 matrix of this shape exceeds the memory budget."""
    operation = f"Preparing {format_count(row_count, 'row')} of {format_count(term_count, 'term')}"
    require_memory(8 * row_count * term_count, operation, advice, *fixes)
