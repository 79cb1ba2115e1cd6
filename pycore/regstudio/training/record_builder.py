"""The record of a trained model: its recipe, scores, notes and provenance."""

import sys
from typing import Any

import pandas as pd

from regstudio.base.edition import NUMERIC_LIBRARIES, get_library_version
from regstudio.base.notes import Note
from regstudio.base.version import __version__
from regstudio.base.views import Figure, Series
from regstudio.models.family import FeatureImportance, Fit
from regstudio.prediction.input_summary import summarize_training_inputs
from regstudio.prediction.metrics import Scores
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.record import Record
from regstudio.prediction.row_sketch import build_row_sketch
from regstudio.training import warm_start
from regstudio.training.outcomes import SplitPredictions
from regstudio.training.preprocessed_data import PreprocessedData
from regstudio.training.recipe import Recipe

STORED_ROWS_NOTE = Note(
    "This model stores training rows, which anyone who has its file or an export can read.",
    advice="With its default settings, the automatic model stores none.",
)


def build_record(
    fit: Fit[Any],
    preprocessed: PreprocessedData,
    predictions: SplitPredictions,
    recipe: Recipe,
    extra_scores: dict[str, Scores],
) -> Record:
    """Return the record of one target. `extra_scores` follow those of the parts."""
    dataset, pipeline, parts = predictions.dataset, predictions.pipeline, predictions.parts
    interval = dataset.target_kind.get_interval_method(fit.interval)
    target = dataset.setup.target_options.target
    row_notes = [STORED_ROWS_NOTE] if pipeline.predictor.has_training_rows else []
    return Record(
        name=f"{recipe.family.name} ({fit.name_suffix})" if fit.name_suffix else recipe.family.name,
        family=recipe.family.name,
        target=target,
        target_kind=dataset.target_kind.name,
        sources=dataset.sources,
        recipe=recipe.to_options() | dataset.resolved_options,
        fitted_rows=len(preprocessed.train_rows),
        metrics={part: predictions.compute_scores(part) for part in parts} | extra_scores,
        baseline={part: predictions.compute_baseline_scores(part) for part in parts},
        own_interval=interval.name,
        own_assumption=interval.assumption,
        notes=(*dataset.notes, *preprocessed.preprocessing_notes, *fit.notes, *row_notes),
        preprocessing_notes=preprocessed.preprocessing_notes,
        facts=dict(fit.facts),
        curves=tuple(fit.curves),
        tables=tuple(fit.tables),
        importance=fit.importance
        and _build_importance_figure(fit.importance, pipeline.preprocessor),
        summary=summarize_training_inputs(
            pipeline, dataset.frame, preprocessed.train_rows, dataset.parts.get("validation")
        ),
        row_sketch=build_row_sketch(
            dataset.get_inputs(preprocessed.train_rows),
            dataset.frame[target].take(preprocessed.train_rows),
            dataset.parent_model.output(target).record.row_sketch if dataset.parent_model else None,
        ),
        versions=_get_library_versions(),
        habits=dataset.conventions,
        parents=warm_start.get_lineage(dataset.parent_model) if dataset.parent_model else (),
    )


def _build_importance_figure(importance: FeatureImportance, preprocessor: Preprocessor) -> Figure:
    """Return a ranking of the feature importances, summed over each column's terms."""
    columns = [term.column for term in preprocessor.terms]
    totals = pd.Series(importance.values).groupby(columns).sum().sort_values(ascending=False)
    series = Series(importance.measure, "ranking", totals.index.tolist(), totals.tolist())
    return Figure("The model's own measure of importance", "Feature", importance.measure, (series,))


def _get_library_versions() -> dict[str, str]:
    libraries = {name: get_library_version(name) for name in NUMERIC_LIBRARIES}
    return {"regstudio": __version__, "python": sys.version.split()[0], **libraries}
