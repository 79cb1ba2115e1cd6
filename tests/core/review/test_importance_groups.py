"""Importance of near copies, and the sentence that summarises an importance table."""

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.review.importance import _merge_groups, _summarize_importance


def test_near_copies_rank_as_one_input():
    rng = np.random.default_rng(0)
    level, flow = rng.normal(size=(2, 300))
    probes = {f"p{index}": level + rng.normal(0, 0.1, 300) for index in range(6)}
    y = 3 * level + flow + rng.normal(0, 0.5, 300)
    frame = pd.DataFrame({"flow": flow, **probes, "related": level + rng.normal(size=300), "y": y})
    run = regstudio.train(frame, "y", "ridge")
    table = run.importance()
    assert table["group"].to_dict() == dict.fromkeys(probes, "p0") | {
        "flow": "flow",
        "related": "related",
    }
    # Shuffling an input with slope b adds 2 b² to the mean squared error of 0.5².
    assert table.loc["p3", "importance"] == pytest.approx(18.25**0.5 - 0.5, rel=0.15)
    assert table.loc["flow", "importance"] == pytest.approx(2.25**0.5 - 0.5, rel=0.15)
    text = run.review("explanation")[0].text
    assert text.startswith("The model relies most on “p0”, “p1”, “p2” and 3 more (near copies)")


def test_summary_follows_order_of_table():
    names = ["rw", "Hu", "L"]
    columns = {"importance": [40, 5, 0.1], "lower": [-1, 2, -1], "upper": [70, 8, 1]}
    table = _merge_groups(pd.DataFrame(columns, names).assign(group=names))
    assert _summarize_importance(table, "9 rows", "RMSE").text == (
        "The model relies most on “rw” (uncertain): shuffling it raises RMSE by 40. Next: “Hu”. "
        "On 9 rows, there is no clear gain from “L”."
    )
