"""Generate the missing compatibility fixtures, each with its expected predictions.

    python tests/core/compatibility/make.py

An existing file is never overwritten: it represents a file saved by an earlier release.
"""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from regstudio import Model
from regstudio.interfaces.bridge import project_file
from regstudio.prediction.package import signing
from sample_models import (
    ALL_FEATURES,
    BASIC_FEATURES,
    MODEL_CASES,
    make_imported_model,
    make_peer_artifact,
    make_prediction_rows,
    make_sample_frame,
    train_multi_output_model,
    train_sample_model,
)

FIXTURE_DIRECTORY = Path(__file__).parent


def train_small_model(kind, features=BASIC_FEATURES, **options):
    return train_sample_model(kind, make_sample_frame(100), features, **options)


def make_labeled_rows():
    return make_sample_frame(seed=2).rename(columns={"load": "x1", "speed": "x2"})


def make_approved_model():
    submitted = train_small_model("ridge").submit(
        owner="Owner", intended_use="Tests", max_rmse=10, findings=False
    )
    return submitted.decide("approve", reviewer="Reviewer", review_date="2999-12-31")


def make_signed_model(output_directory):
    """Return a signed, approved model. Only the public key is saved in `output_directory`."""
    with tempfile.TemporaryDirectory() as key_directory:
        signing.generate_keys(
            private_key := Path(key_directory) / "signed.key", output_directory / "signed.pub"
        )
        return Model.from_bytes(signing.sign_package(make_approved_model().to_bytes(), private_key))


def import_peer_model():
    artifact = make_peer_artifact("wear", "load", "grade", ["hard", "medium", "soft"])
    return Model.from_bytes(json.dumps(artifact).encode())


MODEL_FACTORIES = {kind: lambda kind=kind: train_small_model(kind) for kind in MODEL_CASES} | {
    "dates_and_text": lambda: train_small_model("ridge", ALL_FEATURES, transform="box_cox"),
    "one_class_svm": lambda: train_small_model(
        "linear", novelty="one_class_svm", categories="ordinal"
    ),
    "approved": make_approved_model,
    "several_targets": train_multi_output_model,
    "imported": make_imported_model,
    "imported_lrs": import_peer_model,
    "calibrated": lambda: make_imported_model().calibrated(make_labeled_rows(), outcome="wear"),
}


def main(output_directory):
    """Write the missing input rows, models, predictions and project to `output_directory`."""
    if not (rows_path := output_directory / "rows.csv").exists():
        make_prediction_rows(8).to_csv(rows_path, index=False)
    for name, make_model in (
        MODEL_FACTORIES | {"signed": lambda: make_signed_model(output_directory)}
    ).items():
        if not (path := output_directory / f"{name}.rsmodel").exists():
            model = make_model()
            model.save(path)
            model.predict(rows_path).to_csv(path.with_suffix(".csv"), index=False)
    if not (path := output_directory / "project.rsproject").exists():
        form_state = project_file.FormState(
            {"target": "wear", "seed": 3}, "knn", {"knn": {"neighbours": 3}}
        )
        members = [
            project_file.ProjectModel("linear", "covered"),
            project_file.ProjectModel("knn", "shown", True),
        ]
        packages = [
            (output_directory / f"{member.name}.rsmodel").read_bytes() for member in members
        ]
        path.write_bytes(
            project_file.serialize_project(
                project_file.Project("Wear", None, form_state, members), packages
            )
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else FIXTURE_DIRECTORY)
