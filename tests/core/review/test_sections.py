"""Tests of the review sections, as serialized for the page."""

from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.base.views import Block, Figure
from regstudio.data.examples import PENGUINS
from regstudio.interfaces.api.run import Run
from regstudio.review import SECTIONS
from regstudio.review.sections import build_section, list_control_choices
from regstudio.training.outcomes import SplitPredictions


@pytest.fixture(scope="module")
def run():
    return regstudio.train(PENGUINS.path, PENGUINS.target, "linear")


def build_all_blocks(model, outcomes, part="validation"):
    """Build and check the blocks of all sections and features, and round-trip them as JSON."""
    blocks = [
        block for section in SECTIONS for block in build_section(model, outcomes, section, part)
    ]
    for feature in list_control_choices(model, outcomes)["feature"]:
        blocks += build_section(model, outcomes, "feature", part, feature)
    for figure in (block for block in blocks if isinstance(block, Figure)):
        assert figure.caption
        assert all(len(series.x) == len(series.y) for series in figure.series)
    return msgspec.json.decode(msgspec.json.encode(blocks), type=list[Block])


def make_frame(row_count):
    """Return a frame with a partly missing number, a category and a date as features."""
    rng = np.random.default_rng(0)
    a = rng.normal(size=row_count)
    return pd.DataFrame(
        {
            "a": np.where(np.arange(row_count) % 7, a, np.nan),
            "site": [f"s{i % 9}" for i in range(row_count)],
            "day": pd.date_range("2020-01-01", periods=row_count, freq="5D"),
            "y": a + rng.normal(size=row_count),
        }
    )


CASES = {
    "tiny": (make_frame(12), {"features": ["a"]}),
    "every row": (make_frame(200), {"split": (100, 0, 0)}),
    "sources": (make_frame(200), {"split_by": "group", "split_column": "site"}),
    "regimes": (make_frame(200), {"split_by": "regime", "regimes": 3}),
    "time": (make_frame(200), {"split_by": "time", "split_column": "day", "model": "tree"}),
    "one category": (make_frame(200), {"features": ["site"], "model": "tree"}),
    "exact": (make_frame(200).dropna().assign(y=lambda frame: 2 * frame.a), {"features": ["a"]}),
}


@pytest.mark.parametrize("case", CASES)
def test_every_section_builds_with_and_without_table(case):
    frame, options = CASES[case]
    run = regstudio.train(frame, "y", **{"model": "linear"} | options)
    assert (
        len(build_all_blocks(run.model, run.outcomes)) > len(build_all_blocks(run.model, None)) > 7
    )


@pytest.mark.parametrize("part", ["train", "validation"])
def test_sections_of_other_parts_are_independent_of_test_rows_and_scores(part):
    run = regstudio.train(PENGUINS.path, PENGUINS.target, "ridge", split=(70, 15, 15))
    dataset, record = run.outcomes.dataset, run.model.record
    frame = dataset.frame.copy()
    frame.loc[frame.index[dataset.parts["test"]], [PENGUINS.target, "bill_length_mm"]] = -1e6
    overrides = {"test": record.metrics["train"]}
    model = run.model.amended(
        metrics=record.metrics | overrides, baseline=record.baseline | overrides
    )
    outcomes = SplitPredictions(replace(dataset, frame=frame), model.pipeline)
    assert build_all_blocks(model, outcomes, part) == build_all_blocks(
        run.model, run.outcomes, part
    )
    assert build_section(model, outcomes, "errors", "test") != run.review("errors", "test")


def test_large_scatter_is_subsampled_and_retains_worst_row():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30_000, 2)), columns=["a", "y"])
    run = regstudio.train(frame, "y", "linear")
    figure = next(block for block in run.review("fit") if isinstance(block, Figure))
    labels = [label for series in figure.series for label in series.labels or ()]
    assert len(labels) < 1700
    assert f"line {run.worst_rows(1).index[0] + 1}" in labels
    assert "of the 3,000 rows are drawn" in figure.caption


def test_worst_rows_and_group_scores_match_source_file(run):
    source_frame = pd.read_csv(PENGUINS.path).rename(index=lambda row: row + 2)
    worst_rows, rows = run.worst_rows(5), run.predictions("validation")
    assert worst_rows.actual.tolist() == source_frame[PENGUINS.target][worst_rows.index].tolist()
    squared_errors = (
        ((rows.actual - rows.prediction) ** 2).groupby(source_frame.island[rows.index]).mean()
    )
    assert run.by_group("island").rmse.to_dict() == pytest.approx(np.sqrt(squared_errors).to_dict())


def test_reopen_requires_training_table(run):
    model = regstudio.Model.from_bytes(run.model.to_bytes())
    reopened = Run.reopen(model, regstudio.read_table(PENGUINS.path))
    pd.testing.assert_frame_equal(reopened.predictions(), run.predictions())
    with pytest.raises(regstudio.StudioError, match="is not the table"):
        Run.reopen(model, pd.read_csv(PENGUINS.path).iloc[1:])


def test_reopen_requires_same_part_files():
    frame = make_frame(200)
    run = regstudio.train(frame[:150], "y", "linear", test_file=frame[150:])
    reopened = Run.reopen(run.model, frame[:150], {"test": (frame[150:], None)})
    assert reopened.review("errors", "test") == run.review("errors", "test")
    for files, message in (
        (None, "that file too"),
        ({"test": (frame[151:], None)}, "not the table"),
    ):
        with pytest.raises(regstudio.StudioError, match=message):
            Run.reopen(run.model, frame[:150], files)


@pytest.mark.parametrize("option", ["section", "part", "feature", "group_by"])
def test_unknown_name_is_rejected(run, option):
    section = "feature" if option == "feature" else "errors"
    with pytest.raises(regstudio.StudioError, match="“nonsense”") as error:
        run.review(**{"section": section, option: "nonsense"})
    assert error.value.option == option
