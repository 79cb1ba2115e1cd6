"""Missing-value markers that are numbers, such as -999."""

import numpy as np

from regstudio.data.cell_text import to_object_array
from regstudio.data.reading import numbers
from regstudio.data.reading.cells import Array


def mask_numeric_markers(values: Array, markers: frozenset[str]) -> tuple[Array, list[str]]:
    """Return `values` with `markers` as NaN, and the markers that matched (-999 matches -999.0)."""
    matched_markers = []
    for marker in sorted(markers):
        profile = numbers.profile_numbers(to_object_array([marker]), np.ones(1, int))
        if (is_marker := values == profile.parse_values(profile.decimal_mark or "point")[0]).any():
            values = np.where(is_marker, np.nan, values)
            matched_markers.append(marker)
    return values, matched_markers
