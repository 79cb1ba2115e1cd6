"""Revalidation triggers: the limits on monitored metrics, and the checks against them."""

import math
from collections.abc import Mapping
from datetime import date

from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_number
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.metrics import compute_wilson_interval
from regstudio.prediction.targets.base import TargetKind
from regstudio.review.monitoring.measures import MONITORING_METRICS
from regstudio.review.monitoring.options import TriggerOptions
from regstudio.review.monitoring.records import (
    MetricEstimate,
    MetricEstimates,
    TriggerCheck,
    TriggerState,
)

# Metric name -> the field of `TriggerOptions` that holds its limit.
LIMIT_SETTINGS = {
    "rmse": "max_rmse",
    "bias": "max_bias",
    "mean_rank_error": "max_rank_error",
    "error_rate": "max_error_rate",
    "log_loss": "max_log_loss",
    "coverage": "min_coverage",
    "flagged": "max_flagged",
}
LEARNT_ROWS_TRIGGER = "learnt_rows"
_HOLDOUT_PART_LABELS = {
    "validation": "validation",
    "cross_validation": "cross-validated",
    "test": "test",
}
_BIAS_FRACTION = 0.25  # of the RMSE; a bias of this size increases the RMSE by 3%
_DEFAULT_MAX_FLAGGED = 0.25

TriggerLimit = tuple[float, str]  # the limit, and a description of how it was derived


def compute_default_limits(
    model: FittedModel | None, confidence_level: float | None
) -> dict[str, TriggerLimit]:
    """Derive limits from the model's holdout scores, with wider margins for smaller samples."""
    limits = {"flagged": (_DEFAULT_MAX_FLAGGED, "the usual limit")}
    if confidence_level:
        calibration = model and model.pipeline.calibration
        standard_error = (
            math.sqrt(confidence_level * (1 - confidence_level) / (len(calibration.scores) + 1))
            if calibration
            else 0
        )
        limits["coverage"] = (
            confidence_level - max(0.02, 2 * standard_error),
            f"from the level of {confidence_level * 100:g}%",
        )
    if model is None:
        return limits
    record, summary = model.record, model.record.summary
    if summary and summary.assessed_count:
        flagged_fraction = summary.flagged_count / summary.assessed_count
        max_flagged = min(
            1.0, float(compute_wilson_interval(flagged_fraction, summary.assessed_count)[1]) + 0.05
        )
        limits["flagged"] = (
            max_flagged,
            f"from {flagged_fraction:.0%} of "
            f"{format_count(summary.assessed_count, 'held-out row')}",
        )
    # "test" has the lowest priority, so that a limit does not leak test scores that are hidden.
    if part := next((part for part in _HOLDOUT_PART_LABELS if part in record.metrics), None):
        scores = record.metrics[part]
        row_count = int(scores.get("rows") or record.fitted_rows)
        holdout_text = format_count(row_count, _HOLDOUT_PART_LABELS[part] + " row")
        if rmse := scores.get("rmse"):
            basis = f"from an RMSE of {format_number(rmse, 3)} on {holdout_text}"
            limits["rmse"] = rmse * (1.1 + 2 / math.sqrt(row_count)), basis
            limits["bias"] = rmse * (_BIAS_FRACTION + 1 / math.sqrt(row_count)), basis
        for name in ("mean_rank_error", "error_rate", "log_loss"):
            if (loss := scores.get(name)) is not None:
                # As for Poisson counts, the per-row standard deviation is about sqrt(loss).
                margin = 2 * math.sqrt((loss + 1 / row_count) / row_count)
                limits[name] = (
                    1.1 * loss + margin,
                    f"from {MONITORING_METRICS[name].format_value(loss)} on {holdout_text}",
                )
    return limits


def evaluate_triggers(
    kind: TargetKind,
    scores: MetricEstimates,
    options: TriggerOptions,
    defaults: Mapping[str, TriggerLimit],
) -> list[TriggerCheck]:
    """Check each metric of `kind` against its limit in `options`, or else in `defaults`."""
    checks = []
    for name, setting in LIMIT_SETTINGS.items():
        user_limit = getattr(options, setting)
        if name not in kind.monitored_metrics:
            if user_limit is not None:
                message = f"This target has no score “{MONITORING_METRICS[name].label}” to limit."
                raise StudioError(f"{message} Leave that limit out.", option=setting)
            continue
        limit, basis = (
            defaults.get(name, (None, "")) if user_limit is None else (user_limit, "as set")
        )
        if name not in scores:
            checks.append(TriggerCheck(name, "not checked", limit, "not known for these rows"))
        elif limit is None:
            checks.append(TriggerCheck(name, "not checked", None, "no limit is set"))
        else:
            state = evaluate_trigger_state(name, scores[name], limit, options.allow_for_chance)
            checks.append(TriggerCheck(name, state, limit, basis))
    return checks


def discount_learnt_rows(checks: list[TriggerCheck]) -> list[TriggerCheck]:
    """Return `checks` for a file with training rows: none passes, and one more trigger fires."""
    basis = "the model was trained on rows of this file"
    return [
        TriggerCheck(LEARNT_ROWS_TRIGGER, "fired", None, basis),
        *(
            TriggerCheck(check.name, "not checked", check.limit, basis)
            if check.state == "passed"
            else check
            for check in checks
        ),
    ]


def evaluate_trigger_state(
    name: str, score: MetricEstimate, limit: float, allow_for_chance: bool = True
) -> TriggerState:
    """Return the state. With `allow_for_chance`, "fired" needs both bounds to violate `limit`."""

    def violates_limit(value: float | None) -> bool:
        if value is None:
            return False
        if name == "bias":
            return math.copysign(1, score.value) * value > limit
        return value < limit if LIMIT_SETTINGS[name].startswith("min") else value > limit

    if not violates_limit(score.value):
        return "passed"
    return (
        "fired"
        if not allow_for_chance or (violates_limit(score.low) and violates_limit(score.high))
        else "watch"
    )


def check_review_date(
    date_text: str | None, approved_date: date | None, today: date
) -> TriggerCheck:
    """Fire if `today` is after the review date: `date_text` if set, or else `approved_date`."""
    try:
        due_date = date.fromisoformat(date_text) if date_text else approved_date
    except ValueError:
        raise StudioError(
            f"Give the review date as year-month-day, such as {today.year + 1}-06-30, "
            f"not “{date_text}”.",
            option="review_date",
        ) from None
    if due_date is None:
        return TriggerCheck("review_date", "not checked", None, "no date is set")
    state: TriggerState = "fired" if due_date < today else "passed"
    return TriggerCheck(
        "review_date", state, due_date.isoformat(), "as set" if date_text else "as approved"
    )
