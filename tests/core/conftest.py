"""Fixtures shared by the core tests."""

import numpy as np
import pandas as pd
import pytest

from regstudio.base.memory import GB, Device, use_device
from regstudio.data.table import Table

COLUMN_KIND_BY_DTYPE = {"f": "number", "M": "date"}


@pytest.fixture
def fixed_memory_budget():
    """Use a budget of 1 GB, so that limits do not depend on the machine."""
    with use_device(Device("browser", GB)):
        yield


@pytest.fixture
def table_of():
    """Return a Table factory. String columns become categories unless `text` names them."""

    def build_table(columns, text=()):
        frame = pd.DataFrame(columns)
        frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), "float64"))
        kinds = {
            name: "text"
            if name in text
            else COLUMN_KIND_BY_DTYPE.get(column.dtype.kind, "category")
            for name, column in frame.items()
        }
        frame = frame.astype({name: kind for name, kind in kinds.items() if kind == "category"})
        return Table("test.csv", frame.set_axis(np.arange(2, len(frame) + 2)), kinds)

    return build_table


@pytest.fixture
def mixed(table_of):
    """Return a table with a number, category, date and text column, each 5% missing."""
    rng, row_count = np.random.default_rng(0), 400
    words = ["rust", "worn", "seal", "new", "leak", "Paint"]
    frame = pd.DataFrame(
        {
            "load": rng.normal(50, 9, row_count),
            "rig": rng.choice(list("ABCDEFGHIJ"), row_count),
            "when": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 20_000, row_count), "h"),
            "remark": [" ".join(rng.choice(words, 4)) for _ in range(row_count)],
        }
    )
    return table_of(frame.mask(rng.random(frame.shape) < 0.05), text=["remark"])
