import random

import pytest

import regstudio
from regstudio import StudioError
from regstudio.data.examples import PENGUINS
from regstudio.interfaces.bridge import project_file
from regstudio.interfaces.bridge.project_file import FormState, Project, ProjectModel
from regstudio.prediction.package import archive


@pytest.fixture(scope="module")
def packages():
    runs = regstudio.compare(PENGUINS.path, PENGUINS.target, ["linear", "knn"])
    return [run.model.to_bytes() for _, run in runs]


def make_project(**options):
    members = [
        ProjectModel("Line", "covered"),
        ProjectModel("Near", "covered", True, [{"rmse": 3}]),
    ]
    return Project("Birds", "abc", FormState(options, "knn", {"knn": {"neighbours": 3}}), members)


def load_project(data):
    """Load the project file `data` and return the project and its model ids."""
    project, packages = project_file.parse_project(data)
    return project, [model.id for model in project_file.load_models(project, packages)]


def test_project_round_trip_preserves_state_and_packages(packages):
    data = project_file.serialize_project(make_project(seed=4, split_column="island"), packages)
    assert project_file.parse_project(data) == (
        make_project(seed=4, split_column="island"),
        packages,
    )
    assert archive.unpack_archive(data)[0].disclosed_data == ["category names", "training rows"]


def test_serialize_project_drops_invalid_option(packages):
    data = project_file.serialize_project(make_project(seed="4x", level=0.9), packages)
    assert project_file.parse_project(data)[0].choices.options == {"level": 0.9}


def test_invalid_model_rejects_project_and_is_named_in_error(packages):
    manifest, parts = archive.unpack_archive(
        project_file.serialize_project(make_project(), packages)
    )
    parts["models/2.rsmodel"] = packages[1][:-20]
    with pytest.raises(StudioError, match="“Near” cannot be opened"):
        load_project(archive.pack_archive(manifest.id, manifest.disclosed_data, parts))
    del parts["models/2.rsmodel"]
    with pytest.raises(StudioError, match="does not fit its contents"):
        load_project(archive.pack_archive(manifest.id, manifest.disclosed_data, parts))
    with pytest.raises(StudioError, match="not a project"):
        load_project(packages[0])


def test_corrupted_project_is_rejected_or_loads_unchanged(packages):
    data, rng, rejected_count = (
        project_file.serialize_project(make_project(), packages),
        random.Random(0),
        0,
    )
    expected = load_project(data)
    for trial in range(200):
        corrupted = bytearray(data[: rng.randrange(1, len(data))] if trial % 4 == 0 else data)
        corrupted[-rng.randrange(1, len(corrupted) if trial % 2 else min(300, len(corrupted)))] ^= (
            0x10
        )
        try:
            assert load_project(bytes(corrupted)) == expected
        except StudioError:
            rejected_count += 1
    assert rejected_count > 100
