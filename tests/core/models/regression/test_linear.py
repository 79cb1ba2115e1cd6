import json

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.models.family import Problem
from regstudio.models.regression import linear, ridge

NIST_DATASETS = ["Norris", "Pontius", "Longley", "Filip", *(f"Wampler{n}" for n in range(1, 6))]


@pytest.mark.parametrize("scaling", ["standard", "none"])
@pytest.mark.parametrize("name", NIST_DATASETS)
def test_coefficients_match_nist_to_seven_digits(reference, name, scaling):
    certified = json.loads((reference / "nist/certified.json").read_text())[name]
    path = reference / f"nist/{name}.csv"
    run = regstudio.train(path, "y", "linear", split=(100, 0, 0), scaling=scaling)
    actual = run.model.coefficients()
    np.testing.assert_allclose(actual["estimate"], certified["coefficients"], rtol=1e-7)
    if certified["residual_sd"]:
        standard_errors = certified["standard_errors"]
        np.testing.assert_allclose(actual["standard_error"], standard_errors, rtol=1e-7)


def test_coefficients_and_intervals_match_r_on_prestige(reference):
    case = json.loads((reference / "r/expected.json").read_text())["cases"]["lm_prestige"]
    model = regstudio.train(
        reference / "r/prestige.csv",
        "prestige",
        "linear",
        features=case["features"],
        split=(100, 0, 0),
        missing_categories="drop",
    ).model
    actual = model.coefficients().rename(lambda term: term.replace("=", ""))
    for column, r_name in [
        ("estimate", "coefficients"),
        ("standard_error", "standard_errors"),
        ("statistic", "statistics"),
        ("p_value", "p_values"),
    ]:
        assert actual[column].to_dict() == pytest.approx(case[r_name], rel=1e-9)
    rows = pd.DataFrame(case["row_values"])
    for interval, r_name in [("uncorrected", "prediction"), ("mean", "confidence")]:
        predictions = model.predict(rows, interval=interval)
        np.testing.assert_allclose(predictions["prediction"], case["predictions"], rtol=1e-10)
        np.testing.assert_allclose(predictions["lower"], case[f"{r_name}_lower"], rtol=1e-9)
        np.testing.assert_allclose(predictions["upper"], case[f"{r_name}_upper"], rtol=1e-9)


def make_linear_data(row_count=60, column_count=4):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(row_count, column_count))
    return x, x @ np.arange(1, column_count + 1) + 5 + rng.normal(size=row_count)


def make_problem(x, y):
    return Problem(x, y, [f"x{j}" for j in range(x.shape[1])])


@pytest.mark.parametrize("independent_scale", [1, 2e-2, 1e-3, 1e-5])
def test_large_fit_is_accurate_on_nearly_collinear_columns(independent_scale):
    x, y = make_linear_data(2000)
    x[:, 3] = x[:, 0] + independent_scale * x[:, 3]
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(x)), x]), y)[0]
    predictor = linear.fit_linear(make_problem(x, y), linear.LinearSettings()).predictor
    np.testing.assert_allclose([predictor.intercept, *predictor.weights], expected, rtol=1e-8)


def test_collinear_column_is_reported_and_does_not_change_coefficients():
    x, y = make_linear_data()
    frame = pd.DataFrame(x, columns=list("abcd")).assign(y=y)
    expected = regstudio.train(frame, "y", "linear").model.coefficients()
    run = regstudio.train(frame.assign(total=frame.a + 3 * frame.b), "y", "linear")
    assert any("collinear" in note.text and "“total”" in note.text for note in run.notes)
    assert run.model.coefficients().loc["total"].isna().all()
    pd.testing.assert_frame_equal(run.model.coefficients().drop("total"), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("family", "settings"),
    [(linear.LINEAR, linear.LinearSettings()), (ridge.RIDGE, ridge.RidgeSettings(penalty=7))],
)
def test_closed_form_leave_one_out_matches_refits(family, settings):
    x, y = make_linear_data(25)
    expected = [
        family.fit(make_problem(np.delete(x, i, 0), np.delete(y, i)), settings).predictor.predict(
            x[[i]]
        )
        for i in range(len(y))
    ]
    actual = family.fit(make_problem(x, y), settings).predict_out_of_sample().point
    np.testing.assert_allclose(actual, np.concatenate(expected), rtol=1e-9)


@pytest.mark.parametrize("penalty", [1e-6, 1, 300])
@pytest.mark.parametrize("shape", [(60, 4), (10, 30)])
def test_ridge_matches_sklearn(penalty, shape):
    from sklearn.linear_model import Ridge

    x, y = make_linear_data(*shape)
    actual = ridge.fit_ridge(make_problem(x, y), ridge.RidgeSettings(penalty=penalty)).predictor
    expected = Ridge(penalty, solver="svd").fit(x, y)
    np.testing.assert_allclose(actual.weights, expected.coef_, rtol=1e-5)
    assert actual.intercept == pytest.approx(expected.intercept_, rel=1e-6)


def test_ridge_bootstrap_variance_approximates_analytical_variance():
    x, y = make_linear_data(3000)
    settings = ridge.RidgeSettings(penalty=0, bootstraps=500)
    actual = ridge.fit_ridge(make_problem(x, y), settings).predictor.compute_mean_variance(x[:50])
    expected = linear.fit_linear(
        make_problem(x, y), linear.LinearSettings()
    ).predictor.compute_mean_variance(x[:50])
    np.testing.assert_allclose(actual, expected, rtol=0.3)
