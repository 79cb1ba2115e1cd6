"""Jobs for the operations on a table and a model, as API calls and as worker requests.

Each generator yields (operation name, job). Run the jobs in order: they use earlier results.
"""

import itertools
import json
from functools import partial
from pathlib import Path

import msgspec
import pandas as pd
from timing import time_call

import regstudio
from regstudio.data.statistics import build_table_overview
from regstudio.interfaces import bridge
from regstudio.interfaces.bridge import request_cache
from regstudio.interfaces.bridge.protocol import FileReference
from regstudio.prediction.targets.kinds import TARGET_KINDS
from regstudio.training.data_checks import check_data_quality

SECTIONS = TARGET_KINDS["number"].sections
TIME_BUDGET_SECONDS = 0.5


def generate_api_jobs(path, target):
    """Yield (name, job) for each operation on the table at `path`, as an API call."""
    table = regstudio.read_table(path)
    features = [name for name in table.kinds if name != target]
    yield "Read and summarise", lambda: build_table_overview(regstudio.read_table(path))
    yield "Findings", lambda: check_data_quality(table, target, features)
    yield "Train `linear`", lambda: regstudio.train(table, target, "linear")
    runs = []
    yield "Train `forest`", lambda: runs.append(regstudio.train(table, target, "forest"))
    run, package = runs.pop(), Path(path).with_suffix(".rsmodel")
    for section in SECTIONS:
        yield f"Review: {section}", partial(run.review, section)
    yield "Save", lambda: run.model.amended().save(package)
    yield "Open and verify", lambda: regstudio.load(package)
    yield "Predict the file, as CSV", lambda: run.model.answer(path).csv()
    row = pd.read_csv(path, nrows=1)
    yield "What-if", lambda: run.model.predict(row)
    yield "Approval report", run.report
    yield "Monitor the file", lambda: regstudio.monitor(path, run.model).blocks()
    yield "Export as Python", run.model.export


def generate_worker_jobs(path, target):
    """Yield (name, job) for each operation on the table at `path`, as a worker request.

    The worker caches results by name, so a job that must miss the cache uses a new name.
    """
    unique_names = map(str, itertools.count())
    table = FileReference(Path(path).name)
    model, options = FileReference("", "model"), {"target": target}
    training_files = {"table": table, "holdout_files": {}}
    model_arguments = {"model": model, "edits": {}}

    def read_table():
        table.name = next(unique_names)
        return _send_request("read_table", table=table)

    def preview_preprocessing():
        options["seed"] = int(next(unique_names))
        _send_request("preview_preprocessing", options=options, **training_files)

    def store_package(key, package):
        model.key = key
        (request_cache.MOUNT_DIRECTORY / key).write_bytes(package)

    def train_model(family):
        key, recipe = table.key + next(unique_names), options | {"model": family}
        store_package(
            key, _send_request("train_model", options=recipe, model_key=key, **training_files)[1]
        )

    def reopen_model():
        store_package(
            table.key + next(unique_names), (request_cache.MOUNT_DIRECTORY / model.key).read_bytes()
        )
        _send_request("open_model", model=model)

    yield "Read and summarise", read_table
    yield "Findings", partial(_send_request, "check_features", options=options, **training_files)
    yield "Split and prepare", preview_preprocessing
    yield "Train `linear`", partial(train_model, "linear")
    yield "Train `forest`", partial(train_model, "forest")
    for section in SECTIONS:
        yield (
            f"Review: {section}",
            partial(
                _send_request,
                "review_model",
                model=model,
                section=section,
                training_files=training_files,
            ),
        )
    yield (
        "Approval report",
        partial(_send_request, "export_report", **model_arguments, training_files=training_files),
    )
    yield "Save", partial(_send_request, "export_package", model=model, edits={"name": "Renamed"})
    yield "Open and verify", reopen_model
    yield (
        "Predict the file, as CSV",
        partial(_send_request, "predict_file", model=model, table=table, options={}),
    )
    (row,) = json.loads(pd.read_csv(path, nrows=1).drop(columns=target).to_json(orient="records"))
    yield "What-if", partial(_send_request, "predict_row", model=model, row=row, options={})

    def monitor_model():
        outcome_table = FileReference(table.key, next(unique_names))
        _send_request("monitor_model", table=outcome_table, model=model, candidate=None, options={})

    yield "Monitor the file", monitor_model
    yield (
        "Export as Python",
        partial(
            _send_request, "export_model", model=model, format="python", edits={"name": "model"}
        ),
    )


def _send_request(operation, **arguments):
    """Pass a request to the bridge, assert that it succeeds, and return the reply and payload."""
    request = msgspec.json.encode({"operation": operation, "arguments": arguments, "memory_gb": 8})
    reply, payload = bridge.handle_request(request.decode(), lambda _: None, lambda: False)
    assert reply.startswith('{"result"'), reply
    return reply, payload


def time_jobs(jobs):
    return {name: time_call(job, TIME_BUDGET_SECONDS)[1] for name, job in jobs}


def time_worker_jobs(file_name, target):
    """Return (name, milliseconds) for each worker job on `file_name` in the working directory."""
    request_cache.MOUNT_DIRECTORY.mkdir(exist_ok=True)
    path = request_cache.MOUNT_DIRECTORY / file_name
    path.write_bytes(Path(file_name).read_bytes())
    return list(time_jobs(generate_worker_jobs(path, target)).items())
