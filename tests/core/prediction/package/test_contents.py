"""Tests that a package contains only the training data that its manifest discloses."""

import re

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.data.examples import CONCRETE
from regstudio.prediction.package import archive
from sample_models import MODEL_CASES, make_sample_frame, train_sample_model

# Summary statistics that can equal a row's value: the minimum, maximum, median and deciles.
MAX_STORED_VALUES = 12


def make_marked_frame():
    """Return the sample frame with a distinct "zebra" marker in each kind of text cell."""
    frame = make_sample_frame()
    frame["remark"] += " zebraword"
    frame["grade"] = frame["grade"].replace("soft", "zebralevel")
    frame["serial"] = [f"zebraserial{row}" for row in range(len(frame))]
    frame["site"] = [f"zebrasite{row % 15}" for row in range(len(frame))]
    frame["speed"] = frame["speed"].astype(object)
    frame.loc[5, "speed"] = "zebrabadcell"
    return frame


def count_stored_values(values, parts):
    """Count the distinct `values` that occur in `parts` as JSON text, float64 or float32."""
    text = b" ".join(part for name, part in parts.items() if name.endswith(".json"))
    json_numbers = np.array(re.findall(rb"-?\d+\.\d{5,}", text), float)
    binary_data = b"".join(part for name, part in parts.items() if name.endswith(".bin"))
    return sum(
        np.isclose(json_numbers, value, rtol=1e-7, atol=0).any()
        or any(np.array(value, dtype).tobytes() in binary_data for dtype in ("<f8", "<f4"))
        for value in values.dropna().unique()
    )


def assert_contents_match_manifest(model):
    """Assert that the package stores only the data its manifest discloses; return its parts."""
    manifest, parts = archive.unpack_archive(model.to_bytes())
    markers = set(re.findall(rb"zebra[a-z]+", b" ".join(parts.values())))
    allowed_markers = {
        "category names": b"zebralevel",
        "words from the training text": b"zebraword",
    }
    assert markers == {
        allowed_markers[disclosure]
        for disclosure in manifest.disclosed_data
        if disclosure in allowed_markers
    }
    if "training rows" not in manifest.disclosed_data:
        for column in ("load", "wear"):
            assert count_stored_values(make_sample_frame()[column], parts) <= MAX_STORED_VALUES, (
                column
            )
    return parts


@pytest.mark.parametrize("kind", MODEL_CASES)
def test_model_family_stores_only_disclosed_data(kind):
    # Without scaling, stored rows equal the table's values. Multinomial NB requires scaling.
    scaling = "min_max" if kind == "class_multinomial_nb" else "none"
    assert_contents_match_manifest(train_sample_model(kind, make_marked_frame(), scaling=scaling))


def test_count_stored_values_detects_training_rows():
    parts = assert_contents_match_manifest(
        train_sample_model("knn", make_marked_frame(), scaling="none")
    )
    assert count_stored_values(make_sample_frame()["load"], parts) > 90


@pytest.mark.parametrize(
    "options",
    [
        {"search": "grid", "folds": 3},
        {"split_by": "group", "split_column": "site"},
        {"split_by": "regime_holdout", "split_column": "site"},
        {"split_by": "time", "split_column": "day", "drop_duplicates": True},
    ],
)
def test_notes_and_histories_contain_no_cell_values(options):
    model = train_sample_model("ridge", make_marked_frame(), ["load", "speed"], **options)
    assert model.training_data_held == []
    assert_contents_match_manifest(model)


def test_gaussian_process_package_of_2000_rows_is_under_1_mb():
    frame = pd.read_csv(CONCRETE.path).sample(2000, replace=True, random_state=0)
    frame *= np.random.default_rng(0).normal(1, 0.01, frame.shape)
    settings = {"mode": "exact", "search": "none"}
    model = regstudio.train(frame, CONCRETE.target, "gp", settings, split=(100, 0, 0)).model
    assert model.pipeline.predictor.training_rows.shape == (2000, 8)
    assert len(model.to_bytes()) < 1_000_000
