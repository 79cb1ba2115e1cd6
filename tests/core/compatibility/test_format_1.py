"""Format 1 packages are converted on load, and remain format 1 when they are saved again."""

import json
from pathlib import Path

import pandas as pd
import pytest

import regstudio
from regstudio import Model
from regstudio.interfaces.api.run import Run
from regstudio.interfaces.bridge import project_file
from regstudio.interfaces.bridge.cards import build_card
from regstudio.prediction.package import archive
from regstudio.prediction.package.serialization import compute_model_id
from regstudio.review.model_details import collect_model_facts
from sample_models import BASIC_FEATURES, make_sample_frame, train_sample_model

DIRECTORY = Path(__file__).parent
ROWS_PATH = DIRECTORY / "rows.csv"
PACKAGES = {path.stem: path.read_bytes() for path in sorted(DIRECTORY.glob("*.rsmodel"))}
FORMAT_1_NAMES = [
    name for name, data in PACKAGES.items() if archive.unpack_archive(data)[0].format == 1
]


def read_record(data):
    return json.loads(archive.unpack_archive(data)[1]["record.json"])


@pytest.mark.parametrize("name", FORMAT_1_NAMES)
def test_rename_changes_only_the_stored_name(name):
    data = PACKAGES[name]
    renamed = Model.from_bytes(data).amended(name="Renamed").to_bytes()
    (expected, _), (actual, _) = archive.unpack_archive(data), archive.unpack_archive(renamed)
    assert (actual.format, actual.id) == (1, expected.id)
    assert actual.parts | {"record.json": ""} == expected.parts | {"record.json": ""}
    assert read_record(renamed) == read_record(data) | {"name": "Renamed"}


@pytest.mark.parametrize("name", FORMAT_1_NAMES)
def test_details_and_card_show_the_stored_facts(name):
    model, stored = Model.from_bytes(PACKAGES[name]), read_record(PACKAGES[name])
    assert all(fact_id.isidentifier() and fact_id.islower() for fact_id in model.record.facts)
    assert stored["facts"].keys() <= collect_model_facts(model).keys()
    card = build_card(model)
    assert (card["facts"], card["own_assumption"]) == (stored["facts"], stored["own_assumption"])


def test_display_text_is_restored_after_conversion():
    linear, calibrated, dates = (
        Model.from_bytes(PACKAGES[name]) for name in ("linear", "calibrated", "dates_and_text")
    )
    assert linear.record.own_assumption == (
        "It assumes a linear relationship, and normal errors of one size."
    )
    assert "on 70 training rows, each left out in turn. It assumes only" in linear.interval
    assert "on 150 rows of table. It assumes only" in calibrated.interval
    assert {"day (season, cosine)", "grade=(missing)"} <= {*dates.coefficients().index}


def test_preprocessor_notes_move_to_the_record():
    manifest, parts = archive.unpack_archive(PACKAGES["linear"])
    parts["model.json"] = parts["model.json"].replace(
        b'"notes":[]', b'"notes":[{"type":"note","text":"Rare levels are pooled."}]'
    )
    model = Model.from_bytes(
        archive.pack_archive(compute_model_id(parts), manifest.disclosed_data, parts, 1)
    )
    assert [note.text for note in model.record.preprocessing_notes] == ["Rare levels are pooled."]


@pytest.mark.cpython_only
def test_id_is_unchanged_by_describe_submit_decide_and_sign(tmp_path):
    from regstudio.prediction.package import signing

    original, path = Model.from_bytes(PACKAGES["ridge"]), tmp_path / "model.rsmodel"
    original.save(path)
    for update_model in (
        lambda model: model.describe(units={"load": "kN"}),
        lambda model: model.submit(owner="A", intended_use="Tests", max_rmse=10, findings=False),
        lambda model: model.decide("approve", reviewer="B", review_date="2999-12-31"),
    ):
        update_model(regstudio.load(path)).save(path)
    private_key, public_key = tmp_path / "test.key", tmp_path / "test.pub"
    signing.generate_keys(private_key, public_key)
    path.write_bytes(signing.sign_package(path.read_bytes(), private_key))

    actual = regstudio.load(path, [public_key], require_approval=True)
    assert (actual.id, actual.seal.manifest.format) == (original.id, 1)
    assert actual.record == original.amended(units={"load": "kN"}).record
    pd.testing.assert_frame_equal(actual.predict(ROWS_PATH), original.predict(ROWS_PATH))


def test_submit_accepts_outcomes_from_separate_load_of_same_package():
    first, second = (Model.from_bytes(PACKAGES["ridge"]) for _ in range(2))
    outcomes = Run.reopen(first, make_sample_frame(100)).outcomes
    submitted = second.submit(outcomes, owner="A", intended_use="Tests", max_rmse=10)
    assert (submitted.id, len(submitted.approval.history)) == (first.id, 1)


@pytest.mark.parametrize("name", ["linear", "several_targets", "imported"])
def test_recalibrated_model_is_written_in_format_2(name):
    labeled_rows = make_sample_frame(seed=2).assign(
        heat=lambda rows: rows["wear"] ** 0.5,
        y=lambda rows: rows["wear"],
        x1=lambda rows: rows["load"],
        x2=lambda rows: rows["speed"],
    )
    model = Model.from_bytes(PACKAGES[name]).calibrated(labeled_rows)
    reloaded = Model.from_bytes(model.to_bytes())
    assert (reloaded.seal.manifest.format, reloaded.interval) == (2, model.interval)
    assert "parameters" in read_record(model.to_bytes())["facts"]


def test_format_1_project_contains_packages_of_both_formats():
    packages = [
        PACKAGES["signed"],
        train_sample_model("linear", features=BASIC_FEATURES).to_bytes(),
    ]
    members = [project_file.ProjectModel(name, "shown") for name in ("old", "new")]
    data = project_file.serialize_project(
        project_file.Project("Mixed", None, project_file.FormState(), members), packages
    )
    models = list(project_file.load_models(*project_file.parse_project(data)))
    assert archive.unpack_archive(data)[0].format == 1
    assert [model.seal.manifest.format for model in models] == [1, 2]
    assert [model.to_bytes() for model in models] == packages
