"""`model.json` has no display text, so rewording a message never changes a model's id."""

import json
import re

import pytest

import regstudio
from regstudio import Model
from regstudio.prediction.package import archive
from regstudio.review.fact_labels import get_fact_label
from sample_models import (
    BASIC_FEATURES,
    MODEL_CASES,
    get_sample_model,
    make_imported_model,
    make_peer_artifact,
    make_sample_frame,
    train_multi_output_model,
    train_sample_model,
)

# The sample table's column names, categories and words are valid identifiers too.
ALLOWED_STRING = re.compile(r"[a-z][a-z0-9_]*|model/\d+\.bin|\d{4}-\d\d-\d\d")
IMPORTED_MISSING_MARKERS = {"None", "NA", "N/A", "NaN"}


def import_peer_model():
    artifact = make_peer_artifact("wear", "load", "grade", ["hard", "__MISSING__", "__OTHER__"])
    return Model.from_bytes(json.dumps(artifact).encode())


MODEL_FACTORIES = {kind: lambda kind=kind: get_sample_model(kind) for kind in MODEL_CASES} | {
    "pooled_and_truncated": lambda: train_sample_model("ridge", max_levels=2, text_terms=3),
    "one_class_svm": lambda: train_sample_model(
        "linear", novelty="one_class_svm", categories="ordinal"
    ),
    "several_targets": train_multi_output_model,
    "imported": make_imported_model,
    "imported_lrs": import_peer_model,
    "calibrated": lambda: get_sample_model("linear").calibrated(
        make_sample_frame(seed=2), name="New rows.csv"
    ),
}


def iterate_strings(value):
    """Yield every string in the JSON `value`, including object keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from iterate_strings([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from iterate_strings(item)


@pytest.mark.parametrize("name", MODEL_FACTORIES)
def test_model_json_and_fact_keys_contain_only_identifiers(name):
    model = MODEL_FACTORIES[name]()
    _, parts = archive.unpack_archive(model.to_bytes())
    strings = set(iterate_strings(json.loads(parts["model.json"]))) - IMPORTED_MISSING_MARKERS
    assert [text for text in strings if not ALLOWED_STRING.fullmatch(text)] == []
    assert [fact_id for fact_id in model.record.facts if get_fact_label(fact_id) == fact_id] == []


def test_id_is_independent_of_the_calibration_file_name():
    first, second = (
        get_sample_model("linear").calibrated(make_sample_frame(seed=2), name=name)
        for name in ("a.csv", "b.csv")
    )
    assert first.id == second.id
    assert "rows of b.csv" in second.interval


def test_warm_start_inherits_preprocessing_notes():
    parent = Model.from_bytes(
        train_sample_model("network", features=BASIC_FEATURES, max_levels=2).to_bytes()
    )
    (note,) = parent.record.preprocessing_notes
    assert "pooled as (other)" in note.text
    assert note in parent.record.notes
    assert note in regstudio.train(make_sample_frame(seed=2), parent=parent).notes
