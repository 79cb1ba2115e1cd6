"""Each NumPy fallback agrees with SciPy."""

import sys

import numpy as np
import pytest

from regstudio.base import linalg


@pytest.fixture
def run_both_implementations(monkeypatch):
    """Return a runner that returns the results of `function` without and with SciPy."""

    def run_function(function, *arguments):
        expected = function(*(np.copy(argument) for argument in arguments))
        with monkeypatch.context() as patch:
            patch.setattr(linalg, "HAS_SCIPY", False)
            for name in [name for name in sys.modules if name.partition(".")[0] == "scipy"]:
                patch.setitem(sys.modules, name, None)
            return function(*arguments), expected

    return run_function


def make_covariance(size):
    rows = np.random.default_rng(0).normal(size=(2 * size, size))
    return rows.T @ rows


@pytest.mark.parametrize("size", [1, 40])
def test_cholesky_fallback_matches_scipy(run_both_implementations, size):
    matrix = make_covariance(size)
    actual, expected = run_both_implementations(linalg.compute_lower_cholesky, matrix)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_cholesky_returns_none_for_indefinite_matrix(run_both_implementations):
    matrix = np.array([[1.0, 2.0], [2.0, 1.0]])
    assert run_both_implementations(linalg.compute_lower_cholesky, matrix) == (None, None)


@pytest.mark.parametrize("column_count", [0, 1, 7])
def test_triangular_solve_fallback_matches_scipy(run_both_implementations, column_count):
    lower = np.linalg.cholesky(make_covariance(40))
    right = np.random.default_rng(1).normal(size=(column_count, 40)).T
    actual, expected = run_both_implementations(linalg.solve_lower_triangular, lower, right)
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_manhattan_fallback_matches_scipy(run_both_implementations):
    a, b = np.split(np.random.default_rng(2).normal(size=(20, 5)), [7])
    actual, expected = run_both_implementations(linalg.compute_manhattan_distances, a, b)
    np.testing.assert_allclose(actual, expected, rtol=1e-14)


@pytest.mark.parametrize("degrees_of_freedom", [1, 2, 5, 100, 1_000_000])
@pytest.mark.parametrize("probability", [0.75, 0.975, 0.995])
def test_t_quantile_fallback_matches_scipy(
    run_both_implementations, degrees_of_freedom, probability
):
    arguments = degrees_of_freedom, probability
    actual, expected = run_both_implementations(linalg.compute_t_quantile, *arguments)
    assert actual == pytest.approx(expected, rel=1e-7)
