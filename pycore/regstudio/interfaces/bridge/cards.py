"""Model cards: metadata stored beside each package, so the page lists models without a worker."""

from typing import Any

from regstudio.base.edition import PREDICT_ONLY
from regstudio.interfaces.api.model import Model
from regstudio.prediction import score_text
from regstudio.prediction.fitted_model import build_stored_record
from regstudio.prediction.options.split import PARTS
from regstudio.prediction.pipeline.regression import RegressionPipeline
from regstudio.prediction.predictors.network import NetworkPredictor
from regstudio.prediction.record import Record


def build_card(model: Model) -> dict[str, Any]:
    """Return the card of `model`: its description, plus the texts and flags that the page needs."""
    record, description = model.record, model.description()
    extra_outputs = zip(description["further"], record.further, strict=True)
    stored_record = build_stored_record(model)
    if isinstance(model.pipeline, RegressionPipeline) and model.pipeline.group_effects:
        description["group_column"] = model.pipeline.group_effects.column
    return description | {
        # The page detects a reopened package by card equality, so these keep its format.
        "facts": stored_record.get("facts", {}),
        "own_assumption": stored_record["own_assumption"],
        "words": _describe_scores(record),
        "further": [
            scores | {"words": _describe_scores(output_record)}
            for scores, output_record in extra_outputs
        ],
        "continuable": not PREDICT_ONLY and isinstance(model.pipeline.predictor, NetworkPredictor),
        "summary": score_text.format_summary(record),
        "order": model.labels.format_order() if model.labels else "",
        "intervals": model.pipeline.interval_kinds,
        "seal": _serialize_signature(model),
    }


def _describe_scores(record: Record) -> dict[str, list[str]]:
    """Return the headline and evidence texts for each scored part."""
    return {
        part: [score_text.format_headline(record, part), score_text.format_evidence(record, part)]
        for part in PARTS
        if part in record.metrics
    }


def _serialize_signature(model: Model) -> dict[str, Any] | None:
    """Return the data for the page to verify a signature and tell if a download preserves it."""
    if not (model.seal and (signature := model.seal.signature)):
        return None
    return {
        "manifest": model.seal.text.decode(),
        "key": signature.key_id,
        "value": list(signature.value),
        "record": {"name": model.record.name, "test_scores": model.record.test_scores},
    }
