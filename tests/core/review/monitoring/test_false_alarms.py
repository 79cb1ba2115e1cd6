"""Tests of the false positive rate and power of drift detection and monitoring triggers."""

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.prediction.input_summary import summarize_inputs
from regstudio.prediction.preprocessing.fitting import fit_preprocessor
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.review.monitoring import triggers
from regstudio.review.monitoring.drift import detect_drift
from regstudio.review.monitoring.measures import (
    MonitoredTarget,
    aggregate_scores,
    compute_paired_differences,
)
from regstudio.review.monitoring.options import TriggerOptions

COLUMN_KINDS = dict.fromkeys(("even", "skewed", "tied", "gappy"), "number") | {"level": "category"}


def make_inputs(rng, row_count, shift=0.0, probabilities=(0.6, 0.3, 0.1)):
    """Return normal, skewed, discrete, partly missing and categorical input columns."""
    columns = {
        "even": rng.normal(shift, size=row_count),
        "skewed": rng.lognormal(size=row_count),
        "tied": rng.poisson(0.7, row_count).astype(float),
        "gappy": np.where(rng.random(row_count) < 0.2, np.nan, rng.random(row_count)),
        "level": pd.Categorical(rng.choice(["a", "b", "c"], row_count, p=probabilities)),
    }
    return pd.DataFrame(columns)


def simulate_drift(train_size, new_size, trial_count, **change):
    """Return the set of drifted inputs for each of `trial_count` random pairs of tables."""
    rng = np.random.default_rng(0)
    input_specs = fit_preprocessor(make_inputs(rng, 100), COLUMN_KINDS, PreprocessingOptions())[
        0
    ].inputs
    return [
        {
            result.input
            for result in detect_drift(summary, make_inputs(rng, new_size, **change))
            if result.drifted
        }
        for summary in (
            summarize_inputs(input_specs, make_inputs(rng, train_size)) for _ in range(trial_count)
        )
    ]


@pytest.mark.parametrize(("train_size", "new_size"), [(400, 5), (400, 30), (30, 400), (100, 100)])
@pytest.mark.cpython_only
def test_drift_false_positive_rate_is_at_most_5_percent(train_size, new_size):
    assert np.mean([bool(drifted) for drifted in simulate_drift(train_size, new_size, 120)]) <= 0.05


@pytest.mark.parametrize(
    ("new_size", "change", "name"),
    [
        (30, {"shift": 1.0}, "even"),
        (200, {"shift": 0.5}, "even"),
        (60, {"probabilities": (0.3, 0.3, 0.4)}, "level"),
    ],
)
def test_drift_is_detected_only_in_shifted_input(new_size, change, name):
    assert (
        np.mean([drifted == {name} for drifted in simulate_drift(400, new_size, 60, **change)])
        >= 0.75
    )


def test_small_shift_in_large_file_is_not_drift():
    assert simulate_drift(5_000, 50_000, 1, shift=0.12) == [set()]


def test_drift_p_value_matches_fisher_exact_test():
    from scipy.stats import fisher_exact

    training_frame = pd.DataFrame({"x": np.repeat([0.0, 1.0], [9, 6])})
    input_specs = fit_preprocessor(training_frame, {"x": "number"}, PreprocessingOptions())[
        0
    ].inputs
    (result,) = detect_drift(
        summarize_inputs(input_specs, training_frame),
        pd.DataFrame({"x": np.repeat([0.0, 1.0], [2, 28])}),
    )
    tail = fisher_exact([[9, 6], [2, 28]], alternative="greater").pvalue
    # Factors: 2 for a two-sided test, 2 for the comparisons (one cut point and missingness).
    assert result.p_value == pytest.approx(2 * 2 * tail)


@pytest.mark.parametrize("train_size", [150, 1_000])
@pytest.mark.cpython_only
def test_default_triggers_rarely_fire_by_chance_and_detect_doubled_errors(train_size):
    rng, false_positives, true_positives = np.random.default_rng(0), [], []

    def make_frame(row_count, noise=1):
        x = rng.normal(size=row_count)
        return pd.DataFrame({"x": x, "y": x + noise * rng.standard_t(6, row_count)})

    for _ in range(15):
        model = regstudio.train(make_frame(train_size), "y", "linear").model
        limits = triggers.compute_default_limits(model, 0.95)
        cases = [(row_count, 1, false_positives) for row_count in (8, 30, 100, 1_000) * 3] + [
            (100, 2, true_positives)
        ]
        for row_count, noise, fired_flags in cases:
            new_rows = make_frame(row_count, noise)
            results = pd.DataFrame(
                model.pipeline.compute_intervals(model.pipeline.compute_estimate(new_rows))
            )
            scores = aggregate_scores(MonitoredTarget().compute_row_metrics(new_rows.y, results))
            checks = triggers.evaluate_triggers(
                MonitoredTarget().kind, scores, TriggerOptions(), limits
            )
            fired_flags.append(any(check.state == "fired" for check in checks))
    assert np.mean(false_positives) <= 0.05
    assert np.mean(true_positives) >= 0.9


@pytest.mark.parametrize("noise_scale", [1.0, 1.3])
@pytest.mark.cpython_only
def test_paired_difference_interval_has_nominal_coverage(noise_scale):
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        shared_noise, new_noise, old_noise = rng.normal(size=(3, 40))
        new, old = (
            pd.DataFrame({"rmse": (shared_noise + noise) ** 2})
            for noise in (noise_scale * new_noise, old_noise)
        )
        difference = compute_paired_differences(new, old)["rmse"]
        covered.append(difference.low <= np.hypot(1, noise_scale) - np.sqrt(2) <= difference.high)
    assert 0.92 <= np.mean(covered) <= 0.99
