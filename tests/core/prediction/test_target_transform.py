import numpy as np
import pytest
from numpy.testing import assert_allclose

from regstudio.base.errors import StudioError
from regstudio.prediction.preprocessing.options import TRANSFORM_LABELS
from regstudio.prediction.preprocessing.target_fitting import (
    check_target_range,
    fit_target_transform,
)

pytestmark = pytest.mark.usefixtures("fixed_memory_budget")

NOISE = np.random.default_rng(0).normal(size=300)
TARGETS = {
    "lognormal": np.exp(NOISE),
    "reciprocal": 1 / (4 + NOISE),
    "left tail": np.sqrt(4 + NOISE),
    "far from zero": 1e9 + NOISE,
    "huge outlier": np.append(10 + NOISE, 1e18),
    "tiny outlier": np.append(10 + NOISE, 1e-18),
    "constant": np.full(5, 3.0),
}


@pytest.mark.parametrize("name", TRANSFORM_LABELS)
@pytest.mark.parametrize("distribution", TARGETS)
def test_inverse_transform_is_exact_monotone_and_finite(name, distribution):
    y = TARGETS[distribution]
    transform = fit_target_transform(y, name)
    for values in (y, y.max() * np.array([1.5, 100])):
        assert_allclose(transform.inverse_transform(transform.transform(values)), values, rtol=1e-7)
    magnitudes = np.logspace(-3, 300, 2000)
    inverted = transform.inverse_transform(
        np.concatenate([[-np.inf], -magnitudes[::-1], magnitudes, [np.inf]])
    )
    assert np.isfinite(inverted[1:-1]).all()
    assert (inverted[1:] >= inverted[:-1]).all()
    assert (inverted[0], inverted[-1]) == (
        -np.inf if name in ("none", "yeo_johnson") else 0,
        np.inf,
    )
    assert transform.statistic == ("mean" if name == "none" else "median")


@pytest.mark.parametrize("distribution", ["lognormal", "reciprocal", "left tail"])
def test_box_cox_matches_scipy(distribution):
    from scipy import stats

    y = TARGETS[distribution]
    transform = fit_target_transform(y, "box_cox")
    assert transform.power == pytest.approx(min(2, stats.boxcox(y)[1]), abs=1e-3)
    assert_allclose(transform.transform(y), stats.boxcox(y / stats.gmean(y), transform.power))


@pytest.mark.parametrize("y", [np.exp(NOISE) - 1, 1 - np.exp(NOISE), -np.exp(NOISE), NOISE])
def test_yeo_johnson_matches_scipy(y):
    from scipy import stats

    transform = fit_target_transform(y, "yeo_johnson")
    normalized = y / np.median(np.abs(y))
    assert transform.power == pytest.approx(stats.yeojohnson(normalized)[1], abs=1e-3)
    assert_allclose(transform.transform(y), stats.yeojohnson(normalized, transform.power))
    assert_allclose(transform.inverse_transform(transform.transform(50 * y)), 50 * y)


@pytest.mark.parametrize("name", ["box_cox", "yeo_johnson"])
@pytest.mark.parametrize("factor", [1e-30, 1e6, 1e30])
def test_power_transform_is_invariant_to_units(name, factor):
    y = TARGETS["reciprocal"]
    original, scaled = fit_target_transform(y, name), fit_target_transform(y * factor, name)
    assert_allclose(scaled.transform(y * factor), original.transform(y), atol=1e-12)


@pytest.mark.parametrize("name", ["log", "log10", "sqrt", "box_cox"])
@pytest.mark.parametrize("min_value", [0, -1])
def test_out_of_range_target_error_names_line_and_offers_valid_fixes(name, min_value):
    y = np.array([4.0, min_value, 2.0])
    if (name, min_value) == ("sqrt", 0):
        assert fit_target_transform(y, name).transform(y)[1] == 0
        return
    with pytest.raises(StudioError, match="1 row, on line 8") as error:
        check_target_range(y, name, [7, 8, 9])
    for fix in error.value.fixes:
        assert np.isfinite(fit_target_transform(y, fix.changes["transform"]).transform(y)).all()
