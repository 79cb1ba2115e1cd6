"""Tests of the false positive rate and power of findings, on data with known faults."""

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.review.statistical_tests import compute_coverage_p_value


def make_features(seed, row_count=1000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 3)), columns=list("abc"))
    return frame.assign(k=rng.choice(list("pqrs"), row_count)), rng


def compute_mean(frame):
    return 2 * frame.a + frame.b + (frame.k == "p")


def list_findings(frame, y, model="linear", **options):
    """Train on `frame` and `y`, and return the findings with a severity above "info"."""
    run = regstudio.train(frame.assign(y=y), "y", model, novelty="off", **options)
    return [note for note in run.findings() if note.severity != "info"]


@pytest.mark.cpython_only
def test_correct_model_rarely_has_findings_for_any_noise_distribution():
    false_alarm_count = 0
    for seed in range(90):
        frame, rng = make_features(seed, 600)
        noises = rng.normal(size=600), rng.standard_t(3, 600), rng.exponential(size=600)
        false_alarm_count += bool(list_findings(frame, compute_mean(frame) + noises[seed % 3]))
    assert false_alarm_count <= 7


DEEP_TREE = {"model": "tree", "settings": {"depth": 20, "min_leaf": 1}}
KNOWN_FAULTS = [
    ("errors follow “b”.", lambda x, e: compute_mean(x) + x.b**2 + e, {}),
    ("” together", lambda x, e: compute_mean(x) + 1.5 * x.a * x.b + e, {}),
    (
        "errors follow “k”",
        lambda x, e: compute_mean(x) + 2 * (x.k == "p") + e,
        {"features": ["a", "b"]},
    ),
    ("Errors grow", lambda x, e: compute_mean(x) + e * np.exp(compute_mean(x) / 4), {}),
    (
        "“k” is “q” are served badly",
        lambda x, e: compute_mean(x) + e * np.where(x.k == "q", 3, 1),
        {},
    ),
    ("no better than the mean", lambda _, e: e, {}),
    ("overfitting", lambda x, e: compute_mean(x) + e, DEEP_TREE),
    (
        "intervals hold only",
        lambda x, e: compute_mean(x) + e,
        DEEP_TREE | {"interval": "uncorrected"},
    ),
]


@pytest.mark.parametrize(("message", "make_target", "options"), KNOWN_FAULTS)
def test_known_fault_is_detected(message, make_target, options):
    detection_count = 0
    for seed in range(6):
        frame, rng = make_features(seed)
        notes = list_findings(frame, make_target(frame, rng.normal(size=len(frame))), **options)
        detection_count += any(message in note.text and note.advice for note in notes)
    assert detection_count >= 5


def test_drift_is_reported_as_bias_not_overfitting():
    frame, rng = make_features(0, 2000)
    y = compute_mean(frame) + rng.normal(size=2000) + 2 * (frame.index >= 1400)
    options = {"split_by": "time", "split_column": "t", "features": list("abck")}
    text = " ".join(note.text for note in list_findings(frame.assign(t=frame.index), y, **options))
    assert "too low" in text
    assert "overfitting" not in text


def test_suggested_fix_removes_heteroscedasticity_finding():
    frame, rng = make_features(0)
    y = np.exp((compute_mean(frame) + rng.normal(size=len(frame))) / 4)
    (finding,) = (note for note in list_findings(frame, y) if "Errors grow" in note.text)
    assert not list_findings(frame, y, **finding.fixes[0].changes)


def test_coverage_p_value_matches_scipy():
    stats = pytest.importorskip("scipy.stats")
    assert compute_coverage_p_value(9, 100, 0.95, None) == pytest.approx(
        stats.binom.sf(8, 100, 0.05)
    )
    assert compute_coverage_p_value(9, 100, 0.95, 199) == pytest.approx(
        stats.betabinom.sf(8, 100, 10, 190)
    )
