import numpy as np
import pytest
from sklearn.svm import SVR, NuSVR

from family_helpers import fit_model, join_note_texts, make_regression_data
from regstudio.base.errors import StudioError
from regstudio.models.family import ProblemShape
from regstudio.models.regression import svm


@pytest.mark.parametrize("max_precomputed_rows", [0, 1000])
@pytest.mark.parametrize("mode", ["epsilon", "nu"])
@pytest.mark.parametrize("kernel", ["gaussian", "linear", "polynomial"])
def test_predictions_match_sklearn_in_target_units(kernel, mode, max_precomputed_rows, monkeypatch):
    monkeypatch.setattr(svm, "MAX_PRECOMPUTED_ROWS", max_precomputed_rows)
    (x, y), (new_x, _) = make_regression_data(80), make_regression_data(30, seed=1)
    x -= x.mean(axis=0)
    settings, sklearn_settings = {
        "gaussian": ({"width": 30}, {"gamma": 1 / 30}),
        "linear": ({}, {"kernel": "linear"}),
        "polynomial": (
            {"degree": 2},
            {"kernel": "poly", "degree": 2, "coef0": 1, "gamma": 1 / x.var(axis=0).sum()},
        ),
    }[kernel]
    tube_settings, estimator_class = (
        ({"nu": 0.4}, NuSVR) if mode == "nu" else ({"epsilon": 0.3}, SVR)
    )
    result = fit_model(
        "svm", x, y, kernel=kernel, mode=mode, c=2, tolerance=1e-7, **settings, **tube_settings
    )
    expected = (
        estimator_class(C=2, tol=1e-7, **sklearn_settings, **tube_settings).fit(x, y).predict(new_x)
    )
    np.testing.assert_allclose(result.predictor.predict(new_x), expected, atol=1e-3)
    assert result.predictor.has_training_rows == (kernel != "linear")


@pytest.mark.parametrize("degree", [0, 2.5, 11])
def test_degree_must_be_integer_from_1_to_10(degree):
    with pytest.raises(StudioError, match="whole number from 1 up to 10"):
        fit_model("svm", *make_regression_data(), kernel="polynomial", degree=degree)


def test_epsilon_tube_containing_all_rows_predicts_constant():
    x, y = make_regression_data()
    result = fit_model("svm", x, y, epsilon=1000)
    assert np.ptp(result.predictor.predict(x)) == 0
    assert "inside the tube" in join_note_texts(result)


def test_iteration_limit_is_reported(monkeypatch):
    monkeypatch.setattr(svm, "MAX_ITERATIONS_PER_ROW", 1)
    assert "before it converged" in join_note_texts(
        fit_model("svm", *make_regression_data(), c=1e6)
    )


def test_cost_estimate_warns_then_raises_as_row_count_increases():
    assert not svm.estimate_cost(ProblemShape(5000, 8), svm.SvmSettings()).notes
    assert (
        svm.estimate_cost(ProblemShape(5001, 8), svm.SvmSettings()).notes[0].severity == "warning"
    )
    with pytest.raises(StudioError, match="at most 50,000"):
        svm.estimate_cost(ProblemShape(50_001, 8), svm.SvmSettings())
