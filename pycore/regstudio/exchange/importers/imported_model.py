"""Construction of an imported model, which has no intervals, scores or approval."""

from typing import Any

import numpy as np

from regstudio.base.version import __version__
from regstudio.prediction.conformal import Calibration
from regstudio.prediction.options.run import EvaluationOptions
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.predictors.unions import AnyPredictor
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.target import TargetTransform
from regstudio.prediction.record import Record, SourceTable


def build_imported_model(
    program: str,
    preprocessor: Preprocessor,
    transform: TargetTransform,
    predictor: AnyPredictor,
    *,
    family: str,
    target: str,
    origin: SourceTable,
    fitted_row_count: int,
    **record_fields: Any,
) -> tuple[RegressionPipeline, Record]:
    """Return the pipeline and its record. `origin` describes the training table."""
    confidence_level, calibration = EvaluationOptions().level, Calibration(np.empty(0), 1.0, "none")
    record = Record(
        name=f"{family} (imported)",
        family=family,
        target=target,
        sources={"data": origin},
        recipe={"level": confidence_level, "interval": "calibrated", "transform": transform.name},
        fitted_rows=fitted_row_count,
        metrics={},
        baseline={},
        own_interval="interval",
        own_assumption="",
        imported_from=program,
        versions={"regstudio": __version__},
        **record_fields,
    )
    return RegressionPipeline(
        preprocessor, transform, predictor, confidence_level, calibration, has_native_interval=False
    ), record
