"""Detection of numbers that stand for a missing value, such as -999."""

import re
from itertools import product

import numpy as np

from regstudio.base.arrays import Array

_MAX_CODES_PER_SIDE = 3
# Only a code such as -999 can stand out among fewer distinct values.
_MIN_DISTINCT_VALUES = 6
_CODE_PATTERN = re.compile(
    r"""
    -?(99+[78]?|777|888|(?P<digit>\d)(?P=digit){3,})(\.(9+|8+|25))?  # 99, 998, 8888, -999.25
    | -?9\.99+
    | -(9|10*|(?P<negative>\d)(?P=negative)+)                        # -9, -1, -1000, -77
    | -?(3276[78]|65535|214748364[78]|4294967295)                    # limits of integer types
    | -?[\d.]+e\+[3-9]\d | -?[\d.]+e\+\d{3}                          # overflow, such as 9.9e37
    """,
    re.VERBOSE,
)


def find_placeholders(values: Array) -> list[float]:
    """Return the extremes of `values` that are code-like or repeated, and far from all others.

    Zero is never a placeholder. NaN is ignored.
    """
    values = values[~np.isnan(values)]
    # Most columns are rejected here, without a sort.
    if not len(values) or not any(
        extreme and (_is_code_like(extreme) or np.count_nonzero(values == extreme) > 1)
        for extreme in (values.min(), values.max())
    ):
        return []
    distinct, counts = np.unique(values, return_counts=True)
    # One code would mask another, so the largest sets of extremes are tested first.
    for low_count, high_count in sorted(
        product(range(_MAX_CODES_PER_SIDE + 1), repeat=2), key=sum, reverse=True
    ):
        end = len(distinct) - high_count
        if end - low_count < 2:
            continue
        others, other_counts = distinct[low_count:end], counts[low_count:end]
        indices = [*range(low_count), *range(end, len(distinct))]
        if all(_is_placeholder(distinct[i], counts[i], others, other_counts) for i in indices):
            return distinct[indices].tolist()
    return []


def _is_code_like(value: float) -> bool:
    return bool(_CODE_PATTERN.fullmatch(f"{value:.15g}"))


def _is_placeholder(value: float, count: int, others: Array, other_counts: Array) -> bool:
    """Return whether `value`, in `count` rows, stands apart from the sorted, distinct `others`."""
    is_code_like = _is_code_like(value)
    if value == 0 or not (is_code_like or count > 1):
        return False
    nearest = others[0] if value < others[0] else others[-1]
    gap, span = abs(value - nearest), others[-1] - others[0]
    # Among a few values, a short number such as 99 is often that far out by chance.
    is_weak = abs(value) < 100 and other_counts.sum() < 2 * _MIN_DISTINCT_VALUES
    if is_code_like and gap > (4 if is_weak else 1) * span:
        return True
    if len(others) < _MIN_DISTINCT_VALUES:
        return False
    # In a designed experiment, every level is repeated.
    is_spike = count >= max(3, 2 * np.median(other_counts))
    if value < 0 <= others[0] and (is_code_like or (is_spike and value % 1 == 0)):
        # A negative code in a positive quantity can be much nearer than `span`.
        spacing = (others[_MIN_DISTINCT_VALUES - 1] - others[0]) / (_MIN_DISTINCT_VALUES - 1)
        if gap > (2 if is_spike else 8) * spacing or others[0] >= max(-50 * value, spacing):
            return True
    if count < 2 or gap <= (1 if is_spike else 10) * span:
        return False
    # The end of a long tail is far on a linear scale, but not on a logarithmic one.
    is_tail = value * nearest > 0 and abs(value) > abs(nearest)
    return not is_tail or bool(value / nearest > (nearest / np.median(abs(others))) ** 2)
