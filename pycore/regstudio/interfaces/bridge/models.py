"""Request handlers for a trained model."""

from typing import TYPE_CHECKING

import pandas as pd

from regstudio.base.edition import PREDICT_ONLY
from regstudio.base.files import read_file
from regstudio.base.views import Block, TableView
from regstudio.data.statistics import describe_layout
from regstudio.data.table import Table
from regstudio.interfaces.api.model import Model
from regstudio.interfaces.bridge import protocol
from regstudio.interfaces.bridge.cards import build_card
from regstudio.interfaces.bridge.protocol import FileReference
from regstudio.interfaces.bridge.request_cache import (
    RequestCache,
    load_table,
    resolve_path,
    table_dependent_caches,
)
from regstudio.prediction.pipeline.categorical import PROBABILITY_PREFIX

if TYPE_CHECKING:
    from regstudio.interfaces.api.run import Run
    from regstudio.training.dataset import PartFiles
    from regstudio.training.outcomes import SplitPredictions

MAX_DISPLAYED_ROWS = 100
_MAX_CELLS_FOR_MANY_RUNS = 5_000
_model_cache: RequestCache[Model] = RequestCache()
run_cache: RequestCache[Run] = RequestCache()
table_dependent_caches.append(run_cache)


def open_model(request: protocol.ModelRequest) -> tuple[protocol.Card, bytes | None]:
    """Return the model's card and, for another program's model, a package to store instead."""
    model = load_model(request["model"])
    return build_card(model), None if model.seal else model.to_bytes()


def export_package(request: protocol.EditedModelRequest) -> protocol.FileResponse:
    return None, load_edited_model(request).to_bytes()


def export_model(request: protocol.ExportModelRequest) -> protocol.FileResponse:
    model, allow_withdrawn = load_edited_model(request), request.get("allow_withdrawn", False)
    return None, model.export(request["format"], allow_withdrawn=allow_withdrawn)


def export_template(request: protocol.ModelRequest) -> protocol.FileResponse:
    return None, load_model(request["model"]).template()


def extract_output(request: protocol.ExtractOutputRequest) -> protocol.ModelResponse:
    output = load_model(request["model"]).output(request["target"])
    return serialize_model(output.amended(**request["edits"]))


def calibrate_model(request: protocol.CalibrateRequest) -> protocol.ModelResponse:
    model, table_file, options = load_edited_model(request), request["table"], request["options"]
    return serialize_model(
        model.calibrated(
            resolve_path(table_file), name=table_file.name, **table_file.reading, **options
        )
    )


def review_model(request: protocol.ReviewRequest) -> list[Block]:
    """Return a section's blocks. Without the training table, only those based on the record."""
    from regstudio.review import sections

    model_file, files = request["model"], request["training_files"]
    target = request.get("target") or load_model(model_file).record.target
    section, part = request["section"], request.get("part", "validation")
    arguments = section, part, request.get("feature"), request.get("group_by")
    if files["table"] is None:
        return sections.build_section(load_model(model_file).output(target), None, *arguments)
    run = _reopen_run(model_file, files["table"], files["holdout_files"]).output(target)
    return sections.build_section(run.model, run.outcomes, *arguments)


def predict_file(request: protocol.PredictFileRequest) -> tuple[protocol.FilePredictions, bytes]:
    """Return a summary and preview of the predictions, and all predictions as a CSV file."""
    model, table_file = load_model(request["model"]), request["table"]
    predictions = model.answer(
        resolve_path(table_file), name=table_file.name, **table_file.reading, **request["options"]
    )
    table, results = predictions.matched.table, predictions.every_row
    flagged_rows = results[results["status"] != "ok"]
    preview_tables = [
        _build_preview_table(title, rows, _map_probability_columns(model))
        for title, rows in (("Predictions", results), ("Flagged rows", flagged_rows))
        if len(rows)
    ]
    return {
        "summary": predictions.summary(),
        "interval": predictions.interval,
        "read_summary": describe_layout(table),
        "layout": table.layout,
        "blocks": [*table.notes, *preview_tables],
    }, predictions.csv()


def predict_row(request: protocol.PredictRowRequest) -> protocol.RowPrediction:
    """Return the prediction for one row, whose values are in the units of the training table."""
    model = load_model(request["model"])
    units = {name: convention.unit for name, convention in model.record.habits.items()}
    predictions = model.answer(pd.DataFrame([request["row"]]), unit=units, **request["options"])
    result = predictions.results.iloc[0].to_dict()
    labels = _map_probability_columns(model)
    probabilities = [(labels[name], value) for name, value in result.items() if name in labels]
    return {"values": result, "interval": predictions.interval, "probabilities": probabilities}


def _map_probability_columns(model: Model) -> dict[str, str]:
    """Return the class label for each probability column name."""
    return (
        {PROBABILITY_PREFIX + label: label for label in model.labels.names} if model.labels else {}
    )


def _build_preview_table(title: str, results: pd.DataFrame, labels: dict[str, str]) -> TableView:
    """Return a table of the first MAX_DISPLAYED_ROWS rows of `results`."""
    rows = [list(row) for row in results[:MAX_DISPLAYED_ROWS].itertuples()]
    caption = f"The first {MAX_DISPLAYED_ROWS} of {len(results):,}; the download has them all."
    columns = [
        "Line",
        *(
            f"P({labels[name]})" if name in labels else name[0].upper() + name[1:]
            for name in results
        ),
    ]
    return TableView(title, columns, rows, caption if len(results) > MAX_DISPLAYED_ROWS else "")


def load_model(model_file: FileReference) -> Model:
    """Return the cached model, rechecking any required approval, which may have expired."""
    model = _model_cache.get(
        model_file.key, lambda: Model.from_bytes(read_file(resolve_path(model_file)))
    )
    model.require(approval=PREDICT_ONLY)
    return model


def load_edited_model(request: protocol.EditedModelRequest) -> Model:
    return load_model(request["model"]).amended(**request["edits"])


def serialize_model(model: Model) -> protocol.ModelResponse:
    return build_card(model), model.to_bytes()


def load_outcomes(
    model_file: FileReference, files: protocol.TrainingFiles
) -> SplitPredictions | None:
    """Return the model's predictions on its training table, or None without that table."""
    table_file = files["table"]
    return (
        _reopen_run(model_file, table_file, files["holdout_files"]).outcomes if table_file else None
    )


def _reopen_run(
    model_file: FileReference, table_file: FileReference, holdout_files: protocol.HoldoutFiles
) -> Run:
    """Return the cached run of the model, recreating it from the training files on a miss."""
    # Imported here, as the predict edition has no training.
    from regstudio.interfaces.api.run import Run

    table = load_table(table_file)
    return run_cache.get(
        [model_file.key, table_file, holdout_files],
        lambda: Run.reopen(load_model(model_file), table, resolve_part_files(holdout_files)),
        choose_run_capacity(table),
    )


def choose_run_capacity(table: Table) -> int:
    """Return how many runs to keep. Reopening one fits its folds, but each holds matrices."""
    return 16 if table.frame.size <= _MAX_CELLS_FOR_MANY_RUNS else 1


def resolve_part_files(holdout_files: protocol.HoldoutFiles) -> PartFiles:
    return {part: (resolve_path(file), file.name) for part, file in holdout_files.items()}


MODEL_HANDLERS: protocol.ModelOperations = {
    "open_model": open_model,
    "export_package": export_package,
    "export_model": export_model,
    "export_template": export_template,
    "extract_output": extract_output,
    "calibrate_model": calibrate_model,
    "review_model": review_model,
    "predict_file": predict_file,
    "predict_row": predict_row,
}
