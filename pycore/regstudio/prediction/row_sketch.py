"""A summary of the fitted rows that detects them in a later file, without storing them.

It is a Bloom filter over a hash of each row's inputs and target. One unseen row in eight matches
too, so a single match proves nothing, but the share of matches in a file does.
"""

import math
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec import Struct

from regstudio.base.arrays import Array, check_invariant
from regstudio.base.splitmix import mix_bits
from regstudio.data.columns import normalize_label, to_codes, to_days, to_numbers

# With these, half of the bits are set, and the false-positive rate is 1/8.
_HASH_COUNT = 3
_BITS_PER_ROW = _HASH_COUNT / math.log(2)
MAX_SKETCHED_ROWS = 50_000
MAX_FILTERS = 20
_SIGNIFICANCE = 1e-3
_MIN_LEARNT_SHARE = 0.05  # a smaller share hardly changes a score
# A repeated run gives an equal target at most this many times as often as two arbitrary rows do.
_REPLICATE_TIE_FACTOR = 10


class RowFilter(Struct, frozen=True):
    """The Bloom filter of the rows of one fit."""

    bits: bytes
    sample_rate: float  # the share of the hash range whose rows were inserted
    repeat_rate: float  # the probability that a new row equals a fitted row

    def __post_init__(self) -> None:
        check_invariant(
            self.bits and 0 < self.sample_rate <= 1 and 0 <= self.repeat_rate <= 1,
            "a row filter with bits, and rates between 0 and 1",
        )


class RowSketch(Struct, frozen=True):
    """The filters of a model's own fit and of the fits that it continues, nearest first."""

    filters: tuple[RowFilter, ...]

    def __post_init__(self) -> None:
        check_invariant(len(self.filters) <= MAX_FILTERS, f"at most {MAX_FILTERS} row filters")

    def __repr__(self) -> str:
        return f"<RowSketch of {sum(len(item.bits) for item in self.filters)} bytes>"


def build_row_sketch(
    inputs: pd.DataFrame, target: pd.Series, parent: RowSketch | None = None
) -> RowSketch:
    """Return the sketch of the fitted rows, and of those in `parent`.

    `inputs` and `target` have a Table's dtypes. `target` is untransformed.
    """
    input_hashes, hashes = _hash_rows(inputs, target)
    distinct, counts = np.unique(hashes, return_counts=True)
    sample_rate = min(1.0, MAX_SKETCHED_ROWS / len(distinct))
    sampled = distinct[_select_sample(distinct, sample_rate)]
    bits = np.zeros(8 * math.ceil(_BITS_PER_ROW * len(sampled) / 8), bool)
    bits[_compute_bit_indices(sampled, len(bits))] = True
    repeat_rate = max(
        _estimate_duplicate_rate(counts), _estimate_replicate_rate(inputs, input_hashes, target)
    )
    own_filter = RowFilter(np.packbits(bits).tobytes(), sample_rate, round(repeat_rate, 4))
    filters = dict.fromkeys([own_filter, *(parent.filters if parent else ())])
    return RowSketch(tuple(filters)[:MAX_FILTERS])


def estimate_learnt_rows(sketch: RowSketch, inputs: pd.DataFrame, target: pd.Series) -> int:
    """Estimate how many of these rows are in `sketch`. Return 0 unless the count is significant."""
    # Equal rows match together, so each counts once as evidence.
    hashes = np.unique(_hash_rows(inputs, target)[1])
    filters = [item for item in sketch.filters if _count_matches([item], hashes).is_significant]
    return round(_count_matches(filters, hashes).learnt_share * len(target)) if filters else 0


class _MatchCount(NamedTuple):
    row_count: int
    match_rate: float
    chance_rate: float  # the expected `match_rate` of new rows

    @property
    def learnt_share(self) -> float:
        excess = self.match_rate - self.chance_rate
        return excess / (1 - self.chance_rate) if excess > 0 else 0.0

    @property
    def is_significant(self) -> bool:
        """Whether the Chernoff bound on the binomial tail is below `_SIGNIFICANCE`."""
        if self.learnt_share < _MIN_LEARNT_SHARE:
            return False
        rate, chance = self.match_rate, self.chance_rate
        divergence = sum(
            p * math.log(p / q) for p, q in ((rate, chance), (1 - rate, 1 - chance)) if p
        )
        return self.row_count * divergence > -math.log(_SIGNIFICANCE)


def _count_matches(filters: Sequence[RowFilter], hashes: Array) -> _MatchCount:
    """Count the `hashes` that are in any of `filters`, among those that all of them sample."""
    hashes = hashes[_select_sample(hashes, min(item.sample_rate for item in filters))]
    is_match, miss_rate = np.zeros(len(hashes), bool), 1.0
    for item in filters:
        bits = np.unpackbits(np.frombuffer(item.bits, np.uint8))
        is_match |= bits[_compute_bit_indices(hashes, len(bits))].all(axis=0)
        miss_rate *= (1 - float(bits.mean()) ** _HASH_COUNT) * (1 - item.repeat_rate)
    return _MatchCount(len(hashes), int(is_match.sum()) / max(len(hashes), 1), 1 - miss_rate)


def _estimate_duplicate_rate(counts: Array) -> float:
    """Return an upper limit on the share of duplicated rows. `counts` is by distinct row."""
    row_count = int(counts.sum())
    rate = int(counts[counts > 1].sum()) / row_count
    return min(1.0, rate + 2 * math.sqrt(2 * rate * (1 - rate) / row_count))


def _estimate_replicate_rate(inputs: pd.DataFrame, input_hashes: Array, target: pd.Series) -> float:
    """Return the probability that a repeated run of a factorial design equals a fitted row.

    Such a design has no duplicates of its own, although new rows fall on the same grid.
    """
    grid_share = float(len(pd.unique(input_hashes)))
    for _, column in inputs.items():
        grid_share /= column.nunique(dropna=False)
        if grid_share < 1e-4:
            return 0.0
    counts = target.value_counts().to_numpy(float)
    tie_rate = float((counts * (counts - 1)).sum()) / max(len(target) * (len(target) - 1), 1)
    return grid_share * min(1.0, _REPLICATE_TIE_FACTOR * tie_rate)


def _select_sample(hashes: Array, sample_rate: float) -> Array:
    return (hashes >> np.uint64(11)) / 2.0**53 < sample_rate


def _compute_bit_indices(hashes: Array, bit_count: int) -> Array:
    """Return indices of shape (_HASH_COUNT, rows)."""
    offsets = np.arange(1, _HASH_COUNT + 1, dtype=np.uint64)[:, None]
    return (mix_bits(hashes + offsets) % np.uint64(bit_count)).astype(np.intp)


def _hash_rows(inputs: pd.DataFrame, target: pd.Series) -> tuple[Array, Array]:
    """Return each row's uint64 hash without and with `target`, for any order of the columns."""
    hashes = np.ones(len(target), np.uint64)
    for name in sorted(inputs.columns):
        hashes = mix_bits(hashes + _encode_column(inputs[name]))
    return hashes, mix_bits(hashes + _encode_column(target))


def _encode_column(column: pd.Series) -> Array:
    """Return a uint64 for each cell that is the same in any file format."""
    if column.dtype.kind == "M":
        seconds = np.round(to_days(column) * 86_400) + 0.0
        return np.where(np.isnan(seconds), np.inf, seconds).view(np.uint64)
    if column.dtype.kind in "fiu":
        return _encode_numbers(to_numbers(column))
    codes, labels = to_codes(column)
    # A numeric label is encoded as its number: a target of levels can be read as either kind.
    numbers = np.append(pd.to_numeric(np.array(labels, object), errors="coerce"), np.nan)
    encoded = _encode_numbers(numbers)
    for index in np.flatnonzero(np.isnan(numbers[:-1])):
        text = normalize_label(labels[index]).encode(errors="replace")
        encoded[index] = 2**32 + zlib.crc32(text)
    return encoded[codes]  # the code of a missing cell, −1, selects the appended NaN


def _encode_numbers(values: Array) -> Array:
    """Return the bits of `values` in single precision, which survives a spreadsheet's rounding."""
    with np.errstate(over="ignore"):
        rounded = np.where(np.isnan(values), np.inf, values).astype(np.float32)
    return (rounded + np.float32(0)).view(np.uint32).astype(np.uint64)  # + 0 turns −0 into 0
