"""Array types and checks, and the base class of all fitted, serialisable objects."""

from typing import Any

import numpy as np
from msgspec import Struct

# Saved structs use this bare name, which the package format recognises.
Array = np.ndarray


class FittedStruct(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Base class of objects saved in a package. Fields are plain values, arrays or FittedStructs.

    A subclass validates its arrays in `__post_init__`, which also runs when a package is loaded.
    Arrays need explicit dtype widths, as the browser's default integer has 32 bits.
    """


def make_strided_slice(row_count: int, max_rows: int) -> slice:
    """Return a slice that selects at most `max_rows` evenly spaced rows out of `row_count`."""
    return slice(None, None, max(1, -(-row_count // max_rows)))


def check_invariant(condition: Any, expectation: str) -> None:
    """Raise ValueError naming `expectation` unless `condition` is true."""
    if not condition:
        raise ValueError(f"expected {expectation}")


def check_float_array(array: Array, *shape: int | None) -> None:
    """Raise ValueError unless `array` has a float dtype and `shape`. None matches any length."""
    shape_matches = array.ndim == len(shape) and all(
        expected in (None, actual) for expected, actual in zip(shape, array.shape, strict=True)
    )
    check_invariant(
        array.dtype.kind == "f" and shape_matches, f"numbers of shape {shape}, not {array.shape}"
    )


def check_index_array(array: Array, length: int | None, bound: int) -> None:
    """Raise ValueError unless `array` is `length` integers in [0, `bound`). None is any length."""
    is_valid = array.dtype.kind in "iu" and array.ndim == 1 and length in (None, len(array))
    check_invariant(
        is_valid and ((array >= 0) & (array < bound)).all(), f"a list of indices below {bound}"
    )
