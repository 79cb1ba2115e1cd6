import io
import json
import pickle
import subprocess
import sys
from datetime import date

import pandas as pd
import pytest

import sample_models
from regstudio.base.errors import StudioError
from regstudio.prediction.package import signing
from regstudio_site import Edition, build_site
from regstudio_site.files import PROJECT_ROOT, read_directory, write_directory
from regstudio_site.page import select_ui_modules
from regstudio_site.runtime import collect_core_files
from regstudio_site.stages import list_stages

PREDICT_EDITION = Edition("predict")
# Runs on the edition's files, with imports of scikit-learn and SciPy blocked.
PREDICT_SCRIPT = """
import datetime, json, pathlib, pickle, sys
sys.modules["sklearn"] = sys.modules["scipy"] = None
from regstudio.interfaces import bridge
from regstudio.interfaces.bridge import request_cache
from regstudio.prediction.approval import history

request_cache.MOUNT_DIRECTORY = pathlib.Path()

def send_request(operation, model, **extra_arguments):
    arguments = {"model": [model, model], **extra_arguments}
    request = json.dumps({"operation": operation, "arguments": arguments})
    reply, file = bridge.handle_request(request, print, bool)
    return json.loads(reply).get("error", {}).get("message") or file

def predict_file(model):
    return send_request("predict_file", model, table=ROWS, options={})

ROWS = ["rows.csv", "rows.csv", {}]
results = {path.stem: predict_file(path.name) for path in pathlib.Path().glob("*.rsmodel")}
for name in ("linear", "draft"):
    arguments = {"table": ROWS, "candidate": None, "options": {}}
    results[f"monitored {name}"] = send_request("monitor_model", f"{name}.rsmodel", **arguments)
predict_file("linear.rsmodel")

class FutureDate(datetime.date):
    today = staticmethod(lambda: datetime.date(2401, 1, 1))

history.date = FutureDate
results["expired"] = predict_file("linear.rsmodel")
sys.stdout.buffer.write(pickle.dumps(results))
"""


def approve_model(model):
    model = model.submit(owner="The trainer", intended_use="Tests", findings=False)
    decision_options = {
        "reviewer": "The reviewer",
        "conditions": "Tests only",
        "review_date": date(2400, 1, 1),
    }
    return model.decide("approve_with_conditions", **decision_options)


def test_predict_edition_matches_studio_without_training_code_or_scipy(tmp_path):
    files = collect_core_files(PREDICT_EDITION)
    training_paths = {"regstudio/training/trainer.py", "regstudio/models/regression/forest.py"}
    assert not training_paths & files.keys()
    assert [stage.name for stage in list_stages(PREDICT_EDITION)] == ["tables", "workbooks"]
    write_directory(tmp_path, files)
    models = {kind: sample_models.get_sample_model(kind) for kind in sample_models.MODEL_CASES}
    models["manhattan"] = sample_models.train_sample_model("knn", settings={"metric": "manhattan"})
    models["uncorrected"] = sample_models.train_sample_model("linear", interval="uncorrected")
    for kind, model in models.items():
        approve_model(model).save(tmp_path / f"{kind}.rsmodel")
    models["linear"].save(tmp_path / "draft.rsmodel")
    sample_models.make_sample_frame(60, seed=2).to_csv(tmp_path / "rows.csv", index=False)

    process = subprocess.run(
        [sys.executable, "-c", PREDICT_SCRIPT], cwd=tmp_path, capture_output=True
    )
    assert not process.returncode, process.stderr.decode()
    results = pickle.loads(process.stdout)
    for kind, model in models.items():
        actual, expected = results[kind], approve_model(model).answer(tmp_path / "rows.csv").csv()
        assert isinstance(actual, bytes), actual
        pd.testing.assert_frame_equal(*(pd.read_csv(io.BytesIO(csv)) for csv in (actual, expected)))
    assert results["monitored linear"] is None
    assert "is a draft" in results["monitored draft"]
    assert "is a draft" in results["draft"]
    assert "expired after 2400-01-01" in results["expired"]


def test_bundled_model_must_be_approved_and_signed(tmp_path):
    private_key, public_key, package = (tmp_path / name for name in ("k.key", "k.pub", "m.rsmodel"))
    key_id = signing.generate_keys(private_key, public_key)
    model = sample_models.get_sample_model("linear")
    for content, message in (
        (signing.sign_package(model.to_bytes(), private_key), "approved and in date"),
        (approve_model(model).to_bytes(), "not signed"),
    ):
        package.write_bytes(content)
        with pytest.raises(StudioError, match=message):
            build_site(tmp_path / "site", Edition("predict", [package], [public_key], True))
    assert not (tmp_path / "site").exists()
    package.write_bytes(signing.sign_package(package.read_bytes(), private_key))
    edition = Edition("predict", [package], [public_key], True)
    assert list(edition.build_model_files().values()) == [package.read_bytes()]
    assert list(json.loads(edition.build_page_config())["keys"]) == [key_id]
    with pytest.raises(StudioError, match="at least one trusted key"):
        Edition("predict", require_signature=True)


def test_predict_edition_ships_only_predict_and_monitor_steps():
    modules = select_ui_modules(read_directory(PROJECT_ROOT / "web"), PREDICT_EDITION)
    steps = {name.removeprefix("ui/steps/") for name in modules if name.startswith("ui/steps/")}
    assert steps == {"__init__.py", "predict.py", "monitor.py"}
    assert not {"ui/jobs.py", "ui/projects.py"} & modules.keys()
