import numpy as np
import pytest

from family_helpers import (
    compute_standard_errors,
    fit_model,
    get_coefficients,
    join_note_texts,
    load_r_case,
    make_regression_data,
)


def test_fit_matches_r(reference):
    x, y, case = load_r_case(reference, "rlm_stackloss_mad")
    result = fit_model("huber", x, y)
    model = result.predictor
    np.testing.assert_allclose(get_coefficients(model), [*case["coefficients"].values()], rtol=1e-5)
    standard_errors = [*case["standard_errors"].values()]
    np.testing.assert_allclose(compute_standard_errors(model), standard_errors, rtol=1e-5)
    np.testing.assert_allclose(model.predict(x[case["rows"]]), case["predictions"], rtol=1e-5)
    assert result.facts["robust_scale"] == pytest.approx(case["scale"], rel=1e-5)
    assert result.facts["down_weighted_rows"] == sum(weight < 1 for weight in case["weights"])


@pytest.mark.parametrize("outlier", [1e3, 1e12])
def test_huber_coefficients_are_robust_to_target_outlier(outlier):
    x, y = make_regression_data()
    expected = fit_model("huber", x, y).predictor
    y[0] = outlier
    np.testing.assert_allclose(
        fit_model("huber", x, y).predictor.weights, expected.weights, atol=0.1
    )


def test_exact_fit_to_majority_of_rows_has_no_standard_errors():
    x, _ = make_regression_data()
    y = 1 + 2 * x[:, 0]
    y[:10] += 50
    result = fit_model("huber", x, y)
    np.testing.assert_allclose(get_coefficients(result.predictor), [1, 2, 0, 0, 0, 0], atol=1e-6)
    assert result.predictor.degrees_of_freedom is None
    assert "passes exactly" in join_note_texts(result)


def test_collinear_column_is_dropped():
    x, y = make_regression_data()
    x[:, 3] = x[:, 0] - x[:, 1]
    model = fit_model("huber", x, y).predictor
    assert (model.collinear_columns, model.weights[3], model.degrees_of_freedom) == ((3,), 0, 195)
