"""Evaluation of a model on a file of new outcomes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_quoted_list
from regstudio.base.notes import Note
from regstudio.base.settings import Settings, get_setting_fields, parse_settings
from regstudio.base.views import Block
from regstudio.data.column_selection import tokenize_name
from regstudio.data.individuals import assign_pseudonyms, may_name_individuals
from regstudio.data.options import ReaderOptions
from regstudio.data.reading.sources import TableSource, load_cells
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.record import SourceTable
from regstudio.review.monitoring import breakdowns, records, triggers
from regstudio.review.monitoring.breakdowns import assess_change, check_comparable
from regstudio.review.monitoring.drift import detect_drift
from regstudio.review.monitoring.measures import MonitoredTarget, aggregate_scores
from regstudio.review.monitoring.options import ColumnRoles, TriggerOptions
from regstudio.review.monitoring.outcome_table import OutcomeReader, OutcomeTable, add_flag_column
from regstudio.review.monitoring.records import (
    ChangeAssessment,
    ModelIdentity,
    MonitoringRecord,
    SliceScores,
)
from regstudio.review.monitoring.views import (
    build_learnt_row_notes,
    build_monitoring_blocks,
    summarize_triggers,
)


@dataclass(frozen=True, eq=False, repr=False)
class Monitoring:
    """Scores on later outcomes, as returned by `regstudio.monitor`.

    Attributes
    ----------
    record : MonitoringRecord
        Every score with its confidence interval, the triggers, the scores by group and
        period, input drift, and the comparison with any candidate. Individuals have pseudonyms.
    notes : tuple of Note
        Warnings about the data. They may quote cells, so `record` excludes them.

    Examples
    --------
    >>> round(regstudio.monitor(data, model).metrics["rmse"])
    1
    """

    record: MonitoringRecord
    notes: tuple[Note, ...] = ()
    _named_groups: list[SliceScores] | None = None  # `record.groups` with their own names

    def __repr__(self) -> str:
        return f"<Monitoring: {summarize_triggers(self.record)}>"

    @property
    def fired(self) -> list[str]:
        """The names of the triggers that fired, such as "bias" and "coverage"."""
        return [check.name for check in self.record.triggers if check.state == "fired"]

    @property
    def metrics(self) -> dict[str, float]:
        """The value of each score, by name."""
        return {name: score.value for name, score in self.record.scores.items()}

    def blocks(self) -> list[Block]:
        """Return the results as the page and the command display them.

        Returns
        -------
        list of TextBlock, Note, TableView or Figure
            The content, in display order.

        Examples
        --------
        >>> blocks = regstudio.monitor(data, model).blocks()
        >>> "TableView" in {type(block).__name__ for block in blocks}
        True
        """
        record = msgspec.structs.replace(
            self.record, groups=self._named_groups or self.record.groups
        )
        return build_monitoring_blocks(record, self.notes)

    def json(self) -> bytes:
        """Serialise `record` as JSON.

        Returns
        -------
        bytes
            The content of a .json monitoring record.

        Examples
        --------
        >>> b'"kind": "monitoring"' in regstudio.monitor(data, model).json()
        True
        """
        return records.encode_json_records([self.record])

    def csv(self) -> bytes:
        """Serialise `record` as CSV.

        Returns
        -------
        bytes
            A table with one row for each measurement.

        Examples
        --------
        >>> regstudio.monitor(data, model).csv().decode("utf-8-sig")
        'date,file,model_id,section,item,measure,value,...'
        """
        return records.encode_csv_records([self.record])


def monitor_outcomes(
    data: TableSource,
    model: FittedModel | None = None,
    candidate: FittedModel | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    name: str | None = None,
    today: date | None = None,
    **options: Any,
) -> Monitoring:
    """Score `model`, or the predictions recorded in `data`, against the outcomes in `data`.

    `options` are fields of `ColumnRoles`, `TriggerOptions` and `ReaderOptions`. `columns` maps
    feature names to column names, as in prediction.
    """
    roles, trigger_options = (
        _pop_settings(ColumnRoles, options),
        _pop_settings(TriggerOptions, options),
    )
    read_options, today = parse_settings(ReaderOptions, options), today or date.today()
    full_model = model
    model, candidate = (_select_output(m, roles.outcome) for m in (full_model, candidate))
    models = [m for m in (model, candidate) if m]
    if unknown := [
        feature for feature in columns or {} if all(feature not in m.features for m in models)
    ]:
        raise StudioError(
            f"No model here has the input {format_quoted_list(unknown)}.", option="columns"
        )
    reader = OutcomeReader(load_cells(data, read_options, name), read_options, roles, columns or {})
    outcomes = reader.read_outcomes(model, models[0].record.target if models else "")

    has_outcome = outcomes.get_column("outcome").notna()
    row_metrics = outcomes.target.compute_row_metrics(
        outcomes.get_column("outcome"), outcomes.results
    )
    row_metrics = row_metrics[np.isfinite(row_metrics.iloc[:, 0])]
    if row_metrics.empty:
        raise StudioError(
            f"No row of “{outcomes.table.name}” has both an outcome in "
            f"“{outcomes.role_columns['outcome']}” and a prediction. Fill in the outcomes, or "
            "choose another column.",
            option="outcome",
        )
    learnt_rows = outcomes.count_learnt_rows(model, outcomes.inputs) if model else 0
    assessment = (
        _assess_candidate(candidate, model, reader, outcomes, row_metrics, learnt_rows)
        if candidate
        else None
    )

    def get_scored_column(role: str) -> pd.Series:
        return outcomes.get_column(role).loc[row_metrics.index]

    scores, summary = aggregate_scores(row_metrics), model and model.record.summary
    limits = triggers.compute_default_limits(model, outcomes.confidence_level)
    checks = triggers.evaluate_triggers(outcomes.target.kind, scores, trigger_options, limits)
    has_groups = "group_by" in outcomes.role_columns
    groups = (
        breakdowns.score_groups(row_metrics, get_scored_column("group_by")) if has_groups else []
    )
    record = MonitoringRecord(
        date=today.isoformat(),
        model=ModelIdentity(full_model.id, full_model.record.name) if full_model else None,
        file=SourceTable(outcomes.table.name, outcomes.table.fingerprint, len(has_outcome)),
        columns=outcomes.role_columns,
        rows=len(row_metrics),
        blank_outcomes=int((~has_outcome).sum()),
        blank_predictions=int(has_outcome.sum()) - len(row_metrics),
        level=outcomes.confidence_level,
        scores=scores,
        triggers=[
            *(triggers.discount_learnt_rows(checks) if learnt_rows else checks),
            triggers.check_review_date(
                trigger_options.review_date, _get_review_date(full_model, outcomes), today
            ),
        ],
        groups=_hide_group_names(groups, outcomes, model) if groups else [],
        periods=breakdowns.score_periods(row_metrics, get_scored_column("date"), roles.period)
        if "date" in outcomes.role_columns
        else [],
        drift=detect_drift(summary, outcomes.inputs)
        if summary and outcomes.inputs is not None
        else None,
        change=assessment,
        learnt_rows=learnt_rows,
    )
    return Monitoring(
        record,
        (
            *build_learnt_row_notes(record),
            *_generate_data_warnings(outcomes),
            *outcomes.notes,
            *outcomes.table.notes,
        ),
        groups,
    )


def _hide_group_names(
    groups: list[SliceScores], outcomes: OutcomeTable, model: FittedModel | None
) -> list[SliceScores]:
    """Return `groups` with pseudonyms, if they are the model's groups or may be individuals."""
    name, column = outcomes.role_columns["group_by"], outcomes.get_column("group_by")
    recipe = model.record.recipe if model else {}
    is_split_group = (recipe.get("split_by"), recipe.get("split_column")) == ("group", name)
    if not (is_split_group or may_name_individuals(tokenize_name(name), column)):
        return groups
    pseudonyms = assign_pseudonyms(column)
    return [msgspec.structs.replace(g, name=pseudonyms.get(g.name, g.name)) for g in groups]


def _assess_candidate(
    candidate: FittedModel,
    current_model: FittedModel | None,
    reader: OutcomeReader,
    outcomes: OutcomeTable,
    current_metrics: pd.DataFrame,
    current_learnt_rows: int,
) -> ChangeAssessment:
    """Predict with `candidate` and compare it with `current_metrics` on the same rows."""
    check_comparable(
        candidate, outcomes.target, current_model.record.target if current_model else None
    )
    predictions = reader.predict_rows(candidate, {"outcome": outcomes.role_columns["outcome"]})
    results = add_flag_column(predictions).reindex(outcomes.results.index)
    candidate_metrics = MonitoredTarget.from_model(candidate).compute_row_metrics(
        outcomes.get_column("outcome"), results
    )
    change = assess_change(
        candidate, current_model, candidate_metrics.loc[current_metrics.index], current_metrics
    )
    learnt_rows = outcomes.count_learnt_rows(candidate, predictions.matched.frame)
    # A model cannot win on rows that it was trained on.
    winner_learnt_rows = learnt_rows if change.verdict == "better" else current_learnt_rows
    return msgspec.structs.replace(
        change,
        verdict="unclear" if winner_learnt_rows else change.verdict,
        learnt_rows=learnt_rows,
    )


def _select_output(model: FittedModel | None, outcome: str | None) -> FittedModel | None:
    """Return the single-output model for `outcome`. Outputs are monitored one at a time."""
    if model is None or len(model.targets) == 1:
        return model
    if outcome is None or outcome not in model.targets:
        target_list = format_quoted_list(model.targets)
        message = f"This model predicts {target_list}. Choose one of them as the outcome."
        raise StudioError(message, option="outcome")
    return model.output(outcome)


def _pop_settings[SettingsT: Settings](
    settings_class: type[SettingsT], options: dict[str, Any]
) -> SettingsT:
    """Remove the fields of `settings_class` from `options`, and return them parsed."""
    names = [field.name for field in get_setting_fields(settings_class) if field.name in options]
    return parse_settings(settings_class, {name: options.pop(name) for name in names})


def _get_review_date(model: FittedModel | None, outcomes: OutcomeTable) -> date | None:
    """Return the model's review date, or else the file's latest, as approvals can be renewed."""
    if model:
        return model.approval.review_date
    if (
        "review_date" not in outcomes.role_columns
        or outcomes.get_column("review_date").dtype.kind != "M"
    ):
        return None
    latest = outcomes.get_column("review_date").max()
    return None if pd.isna(latest) else date(latest.year, latest.month, latest.day)


def _generate_data_warnings(outcomes: OutcomeTable) -> Iterator[Note]:
    """Yield notes on unknown classes, ambiguous dates and mixed models."""
    if unknown := outcomes.target.find_unknown_labels(outcomes.get_column("outcome")):
        yield Note(
            f"Rows of {format_quoted_list(unknown, 5)} count as wrong, as the model has no such "
            "class."
        )
    # Resolving an ambiguous date format would enable the scores by period.
    if "date" not in outcomes.role_columns:
        questions = outcomes.table.questions
        yield from (questions[name] for name in questions if outcomes.table.kinds[name] == "date")
    if len(model_ids := outcomes.list_distinct_values("model_id")) > 1:
        text = f"The file mixes the predictions of {format_count(len(model_ids), 'model')}."
        yield Note(
            text, "warning", f"To tell them apart, group by “{outcomes.role_columns['model_id']}”."
        )
