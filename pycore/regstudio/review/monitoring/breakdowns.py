"""Scores by group and by period, and the comparison of a candidate with the current model."""

from collections.abc import Iterator

import pandas as pd

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_quoted_list
from regstudio.data.columns import to_codes
from regstudio.prediction.fitted_model import FittedModel, get_source_id
from regstudio.prediction.preprocessing.categories import MISSING_LABEL, OTHER_LABEL
from regstudio.review.monitoring.measures import (
    MonitoredTarget,
    aggregate_scores,
    compute_paired_differences,
)
from regstudio.review.monitoring.options import Period
from regstudio.review.monitoring.outcome_table import MAX_GROUPS
from regstudio.review.monitoring.records import ChangeAssessment, ModelIdentity, SliceScores


def check_comparable(
    candidate: FittedModel, current_target: MonitoredTarget, target_name: str | None
) -> None:
    """Raise StudioError if the candidate's target differs in name, kind or ordinal labels."""
    if target_name and candidate.record.target != target_name:
        raise StudioError(
            f"The candidate predicts “{candidate.record.target}”, and the model in use predicts "
            f"“{target_name}”. Choose a candidate for the same target."
        )
    candidate_target = MonitoredTarget.from_model(candidate)
    if candidate_target.kind != current_target.kind or (
        candidate_target.kind.is_ordered and candidate_target != current_target
    ):
        raise StudioError(
            "The candidate takes the target as another kind, or with other levels, than the model "
            "in use, so their errors cannot be compared. Choose another candidate."
        )


def assess_change(
    candidate: FittedModel, current_model: FittedModel | None, new: pd.DataFrame, old: pd.DataFrame
) -> ChangeAssessment:
    """Compare two models' metrics on the same rows. The first column determines the verdict."""
    differences = compute_paired_differences(new, old)
    loss = differences[old.columns[0]]
    is_better, is_worse = (loss.high or 0) < 0, (loss.low or 0) > 0
    return ChangeAssessment(
        ModelIdentity(get_source_id(candidate), candidate.record.name),
        "better" if is_better else "worse" if is_worse else "unclear",
        aggregate_scores(new),
        differences,
        list(_describe_model_changes(candidate, current_model)) if current_model else [],
    )


def _describe_model_changes(candidate: FittedModel, current_model: FittedModel) -> Iterator[str]:
    """Yield a sentence for each difference in family, features, training data and options."""
    new, old = candidate.record, current_model.record
    if new.family != old.family:
        yield f"The kind of model changes from “{old.family}” to “{new.family}”."
    if added := [name for name in candidate.features if name not in current_model.features]:
        yield f"It also needs {format_quoted_list(added)}."
    if removed := [name for name in current_model.features if name not in candidate.features]:
        yield f"It no longer needs {format_quoted_list(removed)}."
    if new.sources["data"].fingerprint != old.sources["data"].fingerprint:
        yield f"It was trained on another table, {new.sources['data'].name}."
    excluded_keys = {"model", "features", *(["settings"] if new.family != old.family else [])}
    common_keys = sorted(new.recipe.keys() & old.recipe.keys() - excluded_keys)
    if options := [name for name in common_keys if new.recipe[name] != old.recipe[name]]:
        yield f"These options differ: {format_quoted_list(options)}."


_PERIOD_FREQUENCIES = {"day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
MAX_PERIODS = 300
_MAX_AUTO_PERIODS = 24
_MIN_ROWS_PER_PERIOD = 15


def score_groups(row_metrics: pd.DataFrame, column: pd.Series) -> list[SliceScores]:
    """Return scores by group, highest loss first. All but the `MAX_GROUPS` largest are pooled."""
    codes, labels = to_codes(column)
    names = (
        pd.Series([*labels, MISSING_LABEL], dtype=object).iloc[codes].set_axis(row_metrics.index)
    )
    names = names.where(names.isin(names.value_counts().index[:MAX_GROUPS]), OTHER_LABEL)
    slices = [
        SliceScores(str(name), len(rows), aggregate_scores(rows))
        for name, rows in row_metrics.groupby(names)
    ]
    loss_name = row_metrics.columns[0]
    return sorted(slices, key=lambda group: -group.scores[loss_name].value)


def score_periods(
    row_metrics: pd.DataFrame, dates: pd.Series, period: Period | None
) -> list[SliceScores]:
    """Return scores by period, omitting rows without a date. A `period` of None is inferred."""
    dates = dates.dropna()
    for name in [period] if period else _PERIOD_FREQUENCIES:
        periods = dates.dt.to_period(_PERIOD_FREQUENCIES[name])
        if periods.nunique() <= min(_MAX_AUTO_PERIODS, max(2, len(dates) / _MIN_ROWS_PER_PERIOD)):
            break
    if periods.nunique() > MAX_PERIODS:
        raise StudioError(
            f"These dates make {periods.nunique():,} periods, and the limit is {MAX_PERIODS}. "
            "Choose a longer period, or no date.",
            option="period",
        )
    return [
        SliceScores(
            str(key).replace("/", " to "),
            len(rows),
            aggregate_scores(rows),
            _format_period_start(key),
        )
        for key, rows in row_metrics.loc[dates.index].groupby(periods)
    ]


def _format_period_start(period: pd.Period) -> str:
    return str(period.asfreq("D", "start"))
