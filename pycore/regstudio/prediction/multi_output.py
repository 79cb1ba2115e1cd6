"""Conversion between a multi-output network and one single-output model per target."""

from collections.abc import Sequence

from msgspec.structs import replace

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.prediction.pipeline.heads import OutputHead
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.pipeline.unions import AnyPipeline
from regstudio.prediction.predictors.network import NetworkPredictor
from regstudio.prediction.record import Record

PipelineAndRecord = tuple[AnyPipeline, Record]


def merge_outputs(outputs: Sequence[PipelineAndRecord]) -> PipelineAndRecord:
    """Combine `outputs`, which must share preprocessing and hidden layers, into one network."""
    (first, record), *extra_outputs = outputs
    if not extra_outputs:
        return first, record
    heads = []
    for pipeline, _ in extra_outputs:
        assert isinstance(pipeline, RegressionPipeline)
        assert isinstance(pipeline.predictor, NetworkPredictor)
        head = OutputHead.from_network(
            pipeline.predictor, pipeline.target_transform, pipeline.calibration
        )
        heads.append(
            replace(head, widening=pipeline.widening, group_effects=pipeline.group_effects)
        )
    targets = tuple(output_record.target for _, output_record in outputs)
    return (
        replace(first, targets=targets, heads=tuple(heads)),
        replace(record, further=tuple(output_record for _, output_record in extra_outputs)),
    )


def split_outputs(pipeline: AnyPipeline, record: Record) -> list[PipelineAndRecord]:
    """Return a pipeline and record per target. Each inherits the editable fields of `record`."""
    if not record.further:
        return [(pipeline, record)]
    records = [
        replace(
            output_record,
            further=(),
            name=record.name,
            test_scores=record.test_scores,
            units=record.units,
            descriptions=record.descriptions,
        )
        for output_record in (record, *record.further)
    ]
    return list(zip(pipeline.split_by_output().values(), records, strict=True))


def require_single_target(record: Record, operation: str) -> None:
    """Raise StudioError, naming `operation`, if `record` has more than one target."""
    if record.further:
        raise StudioError(
            f"{operation} is for one target at a time, and this network predicts "
            f"{format_quoted_list(record.targets)}. Keep each output as a model of its own, "
            "and use those."
        )
