"""Files saved by earlier releases still load and reproduce their stored predictions."""

from pathlib import Path

import pandas as pd
import pytest

import regstudio
from regstudio.interfaces.bridge import project_file
from sample_models import MODEL_CASES

DIRECTORY = Path(__file__).parent


def assert_stored_predictions(model, name):
    actual = model.predict(DIRECTORY / "rows.csv")
    expected = pd.read_csv(DIRECTORY / f"{name}.csv").drop(columns="reason")
    pd.testing.assert_frame_equal(actual[expected.columns], expected, check_dtype=False, rtol=1e-7)


def test_every_model_family_has_fixture():
    assert set(MODEL_CASES) <= {path.stem for path in DIRECTORY.glob("*.rsmodel")}, "run make.py"


@pytest.mark.parametrize("name", sorted(path.stem for path in DIRECTORY.glob("*.rsmodel")))
def test_saved_model_reproduces_stored_predictions(name):
    assert_stored_predictions(regstudio.load(DIRECTORY / f"{name}.rsmodel"), name)


def test_saved_approval_remains_valid():
    assert regstudio.load(DIRECTORY / "approved.rsmodel").approval.get_state() == "approved"


@pytest.mark.cpython_only
def test_saved_signature_is_trusted():
    model = regstudio.load(
        DIRECTORY / "signed.rsmodel", [DIRECTORY / "signed.pub"], require_approval=True
    )
    assert model.to_bytes() == (DIRECTORY / "signed.rsmodel").read_bytes()


def test_saved_import_matches_source_model():
    rows = pd.DataFrame({"load": [5, 9], "grade": ["hard", "soft"]})
    actual = regstudio.load(DIRECTORY / "imported_lrs.rsmodel").predict(rows)
    assert actual["prediction"].tolist() == pytest.approx([3, 7])


def test_saved_project_restores_form_state_and_models():
    project, packages = project_file.parse_project((DIRECTORY / "project.rsproject").read_bytes())
    assert (project.choices.options["seed"], project.choices.settings) == (
        3,
        {"knn": {"neighbours": 3}},
    )
    assert [member.preferred for member in project.models] == [False, True]
    for member, model in zip(
        project.models, project_file.load_models(project, packages), strict=True
    ):
        assert_stored_predictions(model, member.name)


def test_fixtures_total_less_than_one_megabyte():
    assert sum(path.stat().st_size for path in DIRECTORY.glob("*.*")) < 1_000_000
