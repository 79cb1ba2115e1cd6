"""Tests of the inputs' limits and the novelty threshold, on simulated tables."""

import itertools
import math

import msgspec
import numpy as np
import pandas as pd
import pytest

from regstudio.prediction.novelty.fitting import fit_novelty
from regstudio.prediction.novelty.options import NoveltySettings
from regstudio.prediction.preprocessing.fitting import fit_preprocessor
from regstudio.prediction.preprocessing.limit_fitting import fit_limits
from regstudio.prediction.preprocessing.options import PreprocessingOptions
from regstudio.prediction.preprocessing.preprocessor import Preprocessor
from regstudio.prediction.preprocessing.tails import estimate_tail_margin

DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(2, 1, shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape),
    "count": lambda rng, shape: rng.poisson(3, shape),
    "factor": lambda rng, shape: rng.choice([10, 20, 30], shape),
}


def make_frame(x):
    return pd.DataFrame(np.array(x, dtype=float)).add_prefix("x")


def fit_inputs(x):
    frame = make_frame(x)
    preprocessor, _ = fit_preprocessor(
        frame, dict.fromkeys(frame, "number"), PreprocessingOptions()
    )
    return fit_limits(preprocessor, frame, None, None)


def detect_flagged_rows(training_x, new_x):
    preprocessor, frame = fit_inputs(training_x), make_frame(new_x)
    masks = [flag.row_mask for flag in preprocessor.compute_flags(frame)]
    rows = np.arange(len(training_x))
    if novelty := fit_novelty(preprocessor, make_frame(training_x), rows, NoveltySettings()):
        masks.append(novelty.detect_outliers(preprocessor, frame))
    return np.any([np.zeros(len(frame), dtype=bool), *masks], axis=0)


def test_tail_margin_has_about_the_stated_probability_for_a_normal_distribution():
    samples = np.sort(np.random.default_rng(0).normal(size=(3000, 16)))[:, ::-1]
    bounds = [sample[0] + estimate_tail_margin(sample, 16, 0.01) for sample in samples]
    probabilities = [math.erfc(bound / math.sqrt(2)) / 2 for bound in bounds]
    assert np.mean(probabilities) == pytest.approx(0.01, rel=0.3)


@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
@pytest.mark.parametrize(
    ("row_count", "width", "table_count"), [(7, 1, 60), (16, 5, 25), (40, 70, 3), (200, 10, 4)]
)
def test_under_5_percent_of_ordinary_rows_are_flagged(distribution, row_count, width, table_count):
    rng, draw = np.random.default_rng(0), DISTRIBUTIONS[distribution]
    masks = [
        detect_flagged_rows(draw(rng, (row_count, width)), draw(rng, (300, width)))
        for _ in range(table_count)
    ]
    assert np.mean(masks) < 0.05


@pytest.mark.parametrize("noise_std", [0, 0.01])
def test_replicates_do_not_tighten_the_flags(noise_std):
    rng, masks = np.random.default_rng(0), []
    for _ in range(10):
        x = rng.normal(size=(25, 5)).repeat(4, axis=0) + rng.normal(0, noise_std, (100, 5))
        masks.append(detect_flagged_rows(x, rng.normal(size=(200, 5))))
    assert np.mean(masks) < 0.05


@pytest.mark.parametrize("levels", [(-1, 1), (-1, 0, 1), (10, 20, 50)])
def test_factorial_design_is_tight_and_accepts_values_between_levels(levels):
    x = [*itertools.product(levels, repeat=3 if len(levels) > 2 else 5)]
    low, high, width = levels[0], levels[-1], len(x[0])
    assert not detect_flagged_rows(
        x, np.random.default_rng(0).uniform(low, high, (50, width))
    ).any()
    assert detect_flagged_rows(x, [[high + 0.03 * (high - low), *x[0][1:]]]).all()


def test_well_filled_uniform_range_is_tight():
    x = np.random.default_rng(0).uniform(10, 20, (500, 3))
    new_x = [[20.1, 15, 15], [20.3, 15, 15], [15, 9.7, 15]]
    assert detect_flagged_rows(x, new_x).tolist() == [False, True, True]


def test_new_sign_is_flagged_in_a_small_table_of_positive_inputs():
    x = np.random.default_rng(0).uniform(2, 10, (16, 5))
    assert detect_flagged_rows(x, [[-0.1, 5, 5, 5, 5], [1, 5, 5, 5, 5]]).tolist() == [True, False]


def test_excess_of_an_input_that_spans_decades_is_logarithmic():
    x = 10 ** np.random.default_rng(0).uniform(-3, 1, (100, 1))
    new_x = [[1e-6], [1e-7], [0], [0.01], [np.nan]]
    excess = fit_inputs(x).compute_excess(make_frame(new_x))["x0"]
    assert excess[1] - excess[0] == pytest.approx(np.log(10) / np.log(x).std())
    assert excess[2:].tolist() == [1e6, 0, 0]
    assert detect_flagged_rows(x, new_x[:4]).tolist() == [True, True, True, False]


@pytest.mark.parametrize("row_count", [16, 2000])
def test_gap_in_a_single_input_is_flagged_with_an_excess(row_count):
    x = (9 * (np.arange(row_count) % 2) + np.random.default_rng(0).random(row_count))[:, None]
    assert detect_flagged_rows(x, [[0.5], [5], [9.5]]).tolist() == [False, True, False]
    excess = fit_inputs(x).compute_excess(make_frame(np.linspace(0.5, 9.5, 901)[:, None]))["x0"]
    assert excess[450] > 0.2
    assert abs(np.diff(excess)).max() < 0.01


def test_limits_do_not_depend_on_the_exact_value_of_an_inner_row():
    x = np.sort(np.random.default_rng(0).normal(size=(12, 1)), axis=0)
    modified_x = x.copy()
    modified_x[-2] += 1e-3
    original, modified = (fit_inputs(data).encoders[0].limits for data in (x, modified_x))
    assert original.upper == modified.upper > x.max() + 0.1


def test_encoder_without_limits_flags_values_2_percent_past_the_range():
    stored = msgspec.to_builtins(fit_inputs([[0.5], [3], [4], [100.5]]))
    del stored["encoders"][0]["limits"]
    preprocessor = msgspec.convert(stored, Preprocessor)
    (flag,) = preprocessor.compute_flags(make_frame([[102], [103], [0.1], [0]]))
    assert flag.row_mask.tolist() == [False, True, False, True]
