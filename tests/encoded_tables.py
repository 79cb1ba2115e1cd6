"""A simulated table with a column for each inferred encoding."""

import numpy as np
import pandas as pd

EXPECTED_ENCODINGS = {"wind": "degrees", "dose": "log", "tool": "category", "shop": "effects"}


def simulate_encoded_table(seed, row_count=400):
    """Return rows whose target "y" has noise of 1. Every seed has the same effects."""
    effect_rng, rng = np.random.default_rng(99), np.random.default_rng(seed)
    tool, shop = rng.integers(0, 8, row_count), rng.integers(0, 70, row_count)
    wind, dose = rng.uniform(0, 360, row_count), 10 ** rng.uniform(-1, 3, row_count)
    rating, is_missing = rng.normal(size=row_count), rng.random(row_count) < 0.2
    y = 4 * np.cos(np.radians(wind - 20)) + np.log(dose) + np.where(is_missing, 6, rating)
    y += np.array([3, -4, 5, -2, 0, 6, -5, 2])[tool] + effect_rng.normal(0, 2, 70)[shop]
    return pd.DataFrame(
        {
            "wind": wind,
            "dose": dose,
            "tool": np.array([104, 230, 311, 318, 560, 702, 850, 977])[tool],
            "shop": [f"S{index}" for index in shop],
            "rating": np.where(is_missing, np.nan, rating),
            "y": y + rng.normal(size=row_count),
        }
    )
