"""Calibration and scoring of a regression model on labelled rows that it was not trained on."""

import codecs
import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.files import read_file
from regstudio.base.formatting import format_count
from regstudio.base.notes import Fix, Note
from regstudio.base.settings import parse_settings
from regstudio.data.columns import to_numbers
from regstudio.data.options import ReaderOptions
from regstudio.data.reading.sources import TableSource, load_cells
from regstudio.prediction.conformal import calibrate_intervals, compute_min_calibration_rows
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.multi_output import merge_outputs, require_single_target
from regstudio.prediction.options.run import IntervalOptions
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.preprocessing.target_fitting import check_target_range
from regstudio.prediction.record import SourceTable
from regstudio.prediction.targets.kinds import get_target_kind
from regstudio.review.monitoring.options import ColumnRoles
from regstudio.review.monitoring.outcome_table import OutcomeReader, OutcomeTable

_NAME_SUFFIX_PATTERN = re.compile(r" \((imported|calibrated)\)$")


def recalibrate_model[ModelT: FittedModel](
    model: ModelT,
    data: TableSource,
    *,
    outcome: str | None = None,
    level: float | None = None,
    columns: Mapping[str, str] | None = None,
    name: str | None = None,
    **options: Any,
) -> ModelT:
    """Return `model` with split conformal intervals from `data`. Predictions are unchanged."""
    if len(model.targets) > 1:
        if outcome:
            raise StudioError("With several targets, each outcome column has its target's name.")
        arguments = {"level": level, "columns": columns, "name": name, **options}
        outputs = [recalibrate_model(output, data, **arguments) for output in model.outputs]
        return type(model)(*merge_outputs([(output.pipeline, output.record) for output in outputs]))
    pipeline, record, reader_options = (
        model.pipeline,
        model.record,
        parse_settings(ReaderOptions, options),
    )
    if not isinstance(pipeline, RegressionPipeline):
        raise StudioError("Only a model that predicts a number can be calibrated on a file.")
    require_single_target(record, "Calibration on a file")
    level = parse_settings(IntervalOptions, {"level": level}).level or pipeline.confidence_level
    roles = ColumnRoles(outcome=outcome, prediction="", group_by="", date="")
    reader = OutcomeReader(
        load_cells(data, reader_options, name), reader_options, roles, columns or {}
    )
    outcome_table = reader.read_outcomes(model, record.target)
    assert outcome_table.inputs is not None  # because `roles.prediction` is empty
    _reject_learnt_rows(model, outcome_table, data)
    outcomes = to_numbers(outcome_table.get_column("outcome"))
    has_outcome = ~np.isnan(outcomes)
    actual, inputs = outcomes[has_outcome], outcome_table.inputs[has_outcome]
    _validate_outcomes(actual, inputs.index.to_numpy(), pipeline, level)

    estimate, table = pipeline.compute_estimate(inputs), outcome_table.table
    scores = calibrate_intervals(estimate, pipeline.target_transform.transform(actual), "file")
    pipeline = msgspec.structs.replace(pipeline, calibration=scores, confidence_level=level)
    metrics = get_target_kind(record).score_estimate(pipeline, actual, estimate)
    # On the calibration rows, coverage equals `level` by construction, so it is not reported.
    metrics |= {name: None for name in metrics if name.startswith(("coverage", "interval_score"))}
    source = SourceTable(table.name, table.fingerprint, len(actual))
    note_text = (
        f"Calibration left out {format_count(int((~has_outcome).sum()), 'row')} without an outcome."
    )
    return type(model)(pipeline, record).amended(
        name=f"{_NAME_SUFFIX_PATTERN.sub('', record.name)} (calibrated)",
        sources={"data": record.sources["data"], "calibration": source},
        recipe=record.recipe | {"level": level, "interval": "calibrated"},
        metrics={"test": metrics},
        baseline={},
        notes=() if has_outcome.all() else (Note(note_text),),
        test_scores="shown",
    )


def _reject_learnt_rows(model: FittedModel, outcome_table: OutcomeTable, data: TableSource) -> None:
    """Raise StudioError if `data` has rows that `model` or a parent was trained on."""
    fingerprints = [outcome_table.table.fingerprint]
    if isinstance(data, str | os.PathLike) and Path(data).is_file():
        data = read_file(data)
    if isinstance(data, bytes):  # Local Regression Studio fingerprints the file's text
        text = re.sub(rb"\r\n?", b"\n", data.removeprefix(codecs.BOM_UTF8))
        fingerprints.append(hashlib.sha256(text).hexdigest())
    if model.record.sources["data"].fingerprint in fingerprints:
        content = "is the table"
    elif row_count := outcome_table.count_learnt_rows(model, outcome_table.inputs):
        content = f"holds about {format_count(row_count, 'row')}"
    else:
        return
    raise StudioError(
        f"“{outcome_table.table.name}” {content} that this model was trained on, so the "
        "intervals would be too narrow. Use labelled rows that the model has not seen."
    )


def _validate_outcomes(
    actual: Array, line_numbers: Array, pipeline: RegressionPipeline, confidence_level: float
) -> None:
    """Raise StudioError if `actual` is too short or outside the target transform's domain."""
    if (row_count := len(actual)) < compute_min_calibration_rows(confidence_level):
        max_percent = 100 * row_count // (row_count + 1)
        fix = Fix(f"Use a {max_percent}% interval", {"level": max_percent / 100})
        raise StudioError(
            f"A true {confidence_level * 100:g}% interval needs "
            f"{compute_min_calibration_rows(confidence_level)} rows with an outcome, "
            f"and this file has {row_count}. Add rows, or lower the level.",
            *([fix] if max_percent >= 50 else []),
            option="level",
        )
    try:
        check_target_range(actual, pipeline.target_transform.name, line_numbers)
    except StudioError as error:  # its fixes apply only to training
        message = f"{error.message} This model can never reach that: check those outcomes."
        raise StudioError(message) from None
