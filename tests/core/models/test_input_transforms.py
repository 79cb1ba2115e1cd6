"""Tests of the logarithmic input transform of the automatic model."""

import numpy as np
import pandas as pd

import regstudio
from regstudio.models.auto.input_transforms import fit_asinh_transform


def test_only_positive_columns_that_span_decades_get_logarithm():
    rng = np.random.default_rng(0)
    decades = 10 ** rng.uniform(-6, -1, 200)
    raw = np.column_stack([decades, np.append(0, decades[1:]), 1 + decades, decades])
    x, zeros = (raw - raw.mean(axis=0)) / raw.std(axis=0), -raw.mean(axis=0) / raw.std(axis=0)
    zeros[3] = np.nan
    transform = fit_asinh_transform(x, zeros)
    assert np.corrcoef(transform.transform(x)[:, 0], np.log(decades))[0, 1] > 1 - 1e-8
    np.testing.assert_array_equal(
        transform.transform(x)[:, 1:], fit_asinh_transform(x).transform(x)[:, 1:]
    )
    beyond_range = transform.transform(zeros[0] + np.linspace(-1, 1, 9)[:, None].repeat(4, axis=1))
    assert (np.diff(beyond_range[:, 0]) > 0).all()


def test_automatic_model_recovers_power_law():
    inputs = pd.DataFrame(10 ** np.random.default_rng(0).uniform(2, 7, (160, 2)), columns=[*"ab"])
    frame = inputs.assign(y=inputs.a**-0.2 * inputs.b**0.1)
    model = regstudio.train(frame[:80], "y", "auto", {"candidates": 8}, split=(100, 0, 0)).model
    assert np.median(abs(model.predict(frame[80:]).prediction / frame.y[80:] - 1)) < 0.01
