"""Per-row metric values by target kind, with confidence intervals and paired differences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_number, format_quoted_list
from regstudio.data.columns import format_label, normalize_label, to_codes, to_numbers
from regstudio.prediction.fitted_model import FittedModel
from regstudio.prediction.metrics import compute_log_losses, compute_wilson_interval
from regstudio.prediction.pipeline.categorical import PROBABILITY_PREFIX
from regstudio.prediction.targets.base import TargetKind
from regstudio.prediction.targets.kinds import TARGET_KINDS, get_target_kind
from regstudio.review.monitoring.records import MetricEstimate, MetricEstimates

_MAX_ERROR = 1e140  # errors are clipped to this magnitude, so that sums of squares stay finite


@dataclass(frozen=True)
class MonitoredTarget:
    """The kind and class labels of a target, which determine its encoding and metrics."""

    kind: TargetKind = TARGET_KINDS["number"]
    labels: tuple[str, ...] = ()  # in ascending order for an ordinal target

    @classmethod
    def from_model(cls, model: FittedModel) -> MonitoredTarget:
        return cls(get_target_kind(model.record), model.labels.names if model.labels else ())

    @classmethod
    def from_prediction_column(
        cls, column_names: Sequence[str], prediction: pd.Series, has_bounds: bool
    ) -> MonitoredTarget:
        """Infer the target from a prediction file. Its probability columns give the label order."""
        trailing_names = column_names[column_names.index(str(prediction.name)) + 1 :]
        labels = tuple(
            name.removeprefix(PROBABILITY_PREFIX)
            for name in trailing_names
            if name.startswith(PROBABILITY_PREFIX)
        )
        predicted_labels = to_codes(prediction)[1]
        if len(labels) > 1 and {*map(_normalize_label, predicted_labels)} <= {
            *map(_normalize_label, labels)
        }:
            return cls(TARGET_KINDS["ordinal" if has_bounds else "class"], labels)
        is_numeric = pd.to_numeric(
            pd.Series(predicted_labels, dtype=object), errors="coerce"
        ).notna()
        return (
            cls(TARGET_KINDS["class"], tuple(predicted_labels))
            if is_numeric.mean() < 0.5
            else cls()
        )

    def compute_row_metrics(self, outcome: pd.Series, results: pd.DataFrame) -> pd.DataFrame:
        """Return one column per metric, NaN where undefined. The first is the primary loss."""
        actual = self._encode_column(outcome)
        error = (self._encode_column(results["prediction"]) - actual).clip(-_MAX_ERROR, _MAX_ERROR)
        row_metrics = self.kind.compute_error_measures(error)
        if self.labels and all(PROBABILITY_PREFIX + label in results for label in self.labels):
            row_metrics["log_loss"] = self._compute_log_losses(actual, results)
        if self.kind.is_ordered and "lower" in results and "upper" in results:
            lower = self._encode_column(results["lower"])
            upper = self._encode_column(results["upper"])
            is_covered = (lower <= actual) & (actual <= upper)
            row_metrics["coverage"] = np.where(np.isnan(upper - lower), np.nan, is_covered)
            row_metrics |= self.kind.compute_width_measures(lower, upper)
        if "flagged" in results:
            row_metrics["flagged"] = results["flagged"].to_numpy()
        return pd.DataFrame(row_metrics, results.index)

    def find_unknown_labels(self, column: pd.Series) -> list[str]:
        """Return the labels in `column` that match none of `self.labels` after normalisation."""
        known_labels = {*map(_normalize_label, self.labels)}
        observed_labels = to_codes(column.dropna())[1] if self.labels else []
        return [label for label in observed_labels if _normalize_label(label) not in known_labels]

    def _encode_column(self, column: pd.Series) -> Array:
        """Return `column` as numbers or label ranks. An unknown class gets rank `len(labels)`."""
        if not self.labels:
            return to_numbers(column)
        if self.kind.is_ordered and (unknown := self.find_unknown_labels(column)):
            raise StudioError(
                f"“{column.name}” has {format_quoted_list(unknown, 5)}, and the model's levels are "
                f"{format_quoted_list(self.labels, 20)}. Correct those cells, or leave them blank."
            )
        ranks = {_normalize_label(label): rank for rank, label in enumerate(self.labels)}
        ranks |= {label: rank for rank, label in enumerate(self.labels)}
        codes, observed_labels = to_codes(column)
        observed_ranks = (
            ranks.get(label, ranks.get(_normalize_label(label), len(self.labels)))
            for label in observed_labels
        )
        return np.array([*observed_ranks, np.nan])[codes]

    def _compute_log_losses(self, actual: Array, results: pd.DataFrame) -> Array:
        probabilities = [to_numbers(results[PROBABILITY_PREFIX + label]) for label in self.labels]
        return compute_log_losses(
            np.nan_to_num(actual), np.column_stack([*probabilities, np.zeros(len(actual))])
        )


def _normalize_label(label: str) -> str:
    """Return the canonical form of `label`: "3.0" becomes "3", and "Good " becomes "good"."""
    try:
        return format_label(float(label))
    except ValueError:
        return normalize_label(label)


MIN_INTERVAL_ROWS = 5  # for the interval of a mean


class MonitoringMetric(NamedTuple):
    """How a metric is aggregated over rows and displayed."""

    label: str
    aggregation: Literal["mean", "root", "share"]  # "root": the square root of the mean
    summary_template: str = ""  # "{}" is replaced by the score
    trigger_message: str = ""  # displayed when the metric's trigger fires

    def format_value(self, value: float) -> str:
        return f"{value:.1%}" if self.aggregation == "share" else format_number(value, 3)


# Order matters: the first metric that applies to a target is its primary loss.
MONITORING_METRICS = {
    "rmse": MonitoringMetric("RMSE", "root", "the RMSE is {}", "the errors are too large"),
    "mae": MonitoringMetric("MAE", "mean"),
    "bias": MonitoringMetric("Bias", "mean", "the bias is {}", "the predictions are biased"),
    "mean_rank_error": MonitoringMetric(
        "Mean rank error", "mean", "the mean rank error is {}", "the errors are too large"
    ),
    "error_rate": MonitoringMetric(
        "Error rate", "share", "{} are wrong", "too many answers are wrong"
    ),
    "log_loss": MonitoringMetric(
        "Log loss", "mean", trigger_message="the probabilities are too far off"
    ),
    "coverage": MonitoringMetric(
        "Coverage", "share", "the intervals held {} of the outcomes", "the intervals miss too often"
    ),
    "interval_width": MonitoringMetric("Mean width", "mean"),
    "levels_in_range": MonitoringMetric("Levels in range", "mean"),
    "flagged": MonitoringMetric(
        "Flagged", "share", trigger_message="too many rows are unlike the training rows"
    ),
}


def aggregate_scores(row_metrics: pd.DataFrame) -> MetricEstimates:
    """Return an estimate for each column of `row_metrics` that has a finite value."""
    finite = {str(name): _select_finite(column) for name, column in row_metrics.items()}
    return {name: compute_score(name, column) for name, column in finite.items() if len(column)}


def compute_score(name: str, values: Array) -> MetricEstimate:
    """Aggregate the per-row `values` of metric `name` into an estimate with a 95% interval."""
    mean, row_count, aggregation = (
        float(values.mean()),
        len(values),
        MONITORING_METRICS[name].aggregation,
    )
    if aggregation == "share":
        # A continuity correction of 0.5 rows maintains coverage for small n and means near 0 or 1.
        low = compute_wilson_interval(max(0, mean - 0.5 / row_count), row_count)[0]
        high = compute_wilson_interval(min(1, mean + 0.5 / row_count), row_count)[1]
        return MetricEstimate(
            mean, float(np.clip(low, 0, mean)), float(np.clip(high, mean, 1)), row_count
        )
    value = math.sqrt(mean) if aggregation == "root" else mean
    if (half_width := _compute_half_width(values)) is None:
        return MetricEstimate(value, None, None, row_count)
    if aggregation == "root":  # squared errors are skewed, so work on the log of their mean
        factor = math.exp(half_width / (mean or 1) / 2)
        return MetricEstimate(value, value / factor, value * factor, row_count)
    return MetricEstimate(value, value - half_width, value + half_width, row_count)


def compute_paired_differences(new: pd.DataFrame, old: pd.DataFrame) -> MetricEstimates:
    """Estimate `new - old` for each metric. Pairing by row cancels the variance that they share."""
    estimates = {}
    for name in old.columns.intersection(new.columns):
        paired = _select_finite(new[name] - old[name])
        if not (row_count := len(paired)):
            continue
        aggregation, scale = MONITORING_METRICS[name].aggregation, 1.0
        if aggregation == "root":  # √a − √b = (a − b) / (√a + √b)
            scale = math.sqrt(new[name].mean()) + math.sqrt(old[name].mean()) or 1.0
        # Pseudo-observations of +1 and -1 prevent a zero-width interval when all pairs agree.
        half_width = _compute_half_width(
            np.append(paired, [1, -1]) if aggregation == "share" else paired
        )
        mean = float(paired.mean())
        low, high = (
            None if half_width is None else (mean + sign * half_width) / scale for sign in (-1, 1)
        )
        estimates[name] = MetricEstimate(mean / scale, low, high, row_count)
    return estimates


def _select_finite(column: pd.Series) -> Array:
    values = column.to_numpy(float)
    return values[np.isfinite(values)]


def _compute_half_width(values: Array) -> float | None:
    """Return the half-width of the 95% t interval for the mean, or None for too few values."""
    if len(values) < MIN_INTERVAL_ROWS:
        return None
    z, dof = NormalDist().inv_cdf(0.975), len(values) - 1
    # Cornish–Fisher expansion of the t quantile. Its error is below 0.3% for 5 or more rows.
    t = z + (z**3 + z) / (4 * dof) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * dof**2)
    t += (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / (384 * dof**3)
    scale = float(abs(values).max()) or 1.0  # rescale so that the variance cannot overflow
    return t * scale * float((values / scale).std(ddof=1)) / math.sqrt(len(values))
