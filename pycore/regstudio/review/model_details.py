"""A model's description, provenance and training history."""

import msgspec

from regstudio.base.formatting import format_count, format_list
from regstudio.base.notes import Note
from regstudio.base.views import Block, Cell, TableView, TextBlock
from regstudio.prediction import score_text
from regstudio.prediction.fitted_model import FittedModel, get_source_id
from regstudio.prediction.metrics import METRIC_LABELS
from regstudio.prediction.predictors.linear import LinearPredictor
from regstudio.review.explanation import describe_model_structure
from regstudio.review.fact_labels import get_fact_label

_DETACHED_METRICS = ("rows", "rmse", "mae", "r2", "bias", "interval_width")
_DETACHED_CAPTION = (
    "These rows also set the bounds, so coverage can be measured only on later ones."
)


def build_detached_section(model: FittedModel, section: str) -> list[Block]:
    """Return `section` for a model without a split: imported, or calibrated on a file."""
    record = model.record
    if section == "details":
        return build_details_section(model)
    if section == "intervals":
        return [TextBlock(model.interval)]
    if section == "explanation" and (structure := describe_model_structure(model)):
        return structure
    if section != "fit":
        return [Note("This model has no rows to show. To score it on a file, monitor it.")]
    blocks: list[Block] = [TextBlock(score_text.format_summary(record)), *record.notes]
    if scores := record.metrics.get("test"):
        columns = [METRIC_LABELS[name] for name in _DETACHED_METRICS]
        blocks.append(
            TableView("Scores", columns, [[*map(scores.get, _DETACHED_METRICS)]], _DETACHED_CAPTION)
        )
    return blocks


def build_details_section(model: FittedModel) -> list[Block]:
    """Return the model's summary, training curves, facts, data sources and recipe."""
    record = model.record
    rows_text = format_count(record.fitted_rows, "row") if record.fitted_rows else "rows"
    origin = f" by {record.imported_from}" if record.imported_from else ""
    summary = (
        f"{record.family}, predicting “{record.target}” from "
        f"{format_count(len(model.features), 'feature')}. It was fitted{origin} on {rows_text} "
        f"of {record.sources['data'].name}."
    )
    return [
        TextBlock(summary),
        TextBlock(model.interval, "Interval"),
        *record.curves,
        TableView(
            "The model",
            ["Item", "Value"],
            [list(item) for item in collect_model_facts(model).items()],
        ),
        *record.tables,
        TableView(
            "The data",
            ["Role", "File", "Rows", "Fingerprint (SHA-256)"],
            [
                [role, source.name, source.rows, source.fingerprint]
                for role, source in record.sources.items()
            ],
            "A table with the same names and values has the same fingerprint, however it is saved.",
        ),
        TableView(
            "The recipe",
            ["Option", "Value"],
            [[name, _format_option_value(value)] for name, value in record.recipe.items()],
            ""
            if record.detached
            else "Training on the same table with these options gives this model again.",
        ),
    ]


def collect_model_facts(model: FittedModel) -> dict[str, Cell]:
    """Return the facts about `model`, keyed by display label."""
    record, pipeline = model.record, model.pipeline
    facts = dict(record.facts)
    if isinstance(predictor := pipeline.predictor, LinearPredictor):
        facts.setdefault("parameters", 1 + int((predictor.weights != 0).sum()))
    # A leaf holds one fitted value.
    parameter_count = facts.get("parameters", facts.get("leaves"))
    if isinstance(parameter_count, int | float) and record.fitted_rows:
        facts["parameters_per_row"] = round(parameter_count / record.fitted_rows, 6)
    source_id = get_source_id(model)
    return {
        "Family": record.family,
        "Model id": source_id,
        **({} if source_id == model.id else {"Id of this output, if saved alone": model.id}),
        "Rows fitted": record.fitted_rows,
        "Features": len(model.features),
        "Terms after preparation": len(pipeline.preprocessor.terms),
        **{get_fact_label(fact_id): value for fact_id, value in facts.items()},
        "Training data in the package": format_list(model.training_data_held) or "summaries only",
        "Made with": ", ".join(f"{name} {version}" for name, version in record.versions.items()),
    }


def _format_option_value(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
