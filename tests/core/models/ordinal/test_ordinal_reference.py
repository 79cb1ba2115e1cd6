"""Ordinal likelihood models compared with the R packages ordinal and VGAM."""

import json

import numpy as np
import pandas as pd
import pytest

from level_helpers import fit_categorical_model, round_trip_predictor
from regstudio.models.ordinal.catalogue import ORDINAL_FAMILIES
from regstudio.prediction.coefficients import build_categorical_coefficients
from regstudio.prediction.preprocessing.preprocessor import Term

CLM_CASES = {
    f"clm_{table}_{variant}": ("proportional_odds", link)
    for table in ("housing", "wine")
    for variant, link in (
        *((link, link) for link in ("logit", "probit", "cloglog")),
        ("nominal", "logit"),
    )
}
VGLM_CASES = {
    "vglm_housing_cauchit": ("proportional_odds", "cauchit"),
    "vglm_wine_cauchit": ("proportional_odds", "cauchit"),
    "vglm_housing_sratio_logit": ("continuation_ratio", "logit"),
    "vglm_housing_sratio_cloglog": ("continuation_ratio", "cloglog"),
    "vglm_housing_acat_parallel": ("adjacent_category", None),
}


def fit_r_case(reference, name):
    """Fit R case `name` on rescaled columns. Return (case, fit, probabilities, coefficients)."""
    case = json.loads((reference / "r" / "expected.json").read_text())["cases"][name]
    frame = pd.read_csv(reference / "r" / case["file"], dtype=str)
    for column, categories in case["levels"].items():
        frame[column] = pd.Categorical(frame[column], categories)
    dummies = pd.get_dummies(frame[case["features"]], drop_first=True, prefix_sep="=")
    terms = [Term(term.replace("=", ""), term.split("=")[0], 0.3, 0.6) for term in dummies]
    x, y = (dummies.to_numpy(float) - 0.3) / 0.6, frame[case["target"]].cat.codes.to_numpy()
    (model, link), categories = (CLM_CASES | VGLM_CASES)[name], case["levels"][case["target"]]
    settings = {"link": link, "free_features": case.get("nominal")}
    fit = fit_categorical_model(
        ORDINAL_FAMILIES[model],
        x,
        y,
        {"class_labels": categories, "source_columns": [term.column for term in terms]},
        l2=0,
        **{key: value for key, value in settings.items() if value},
    )
    predictor = round_trip_predictor(fit)
    probabilities = predictor.compute_estimate(x).probabilities
    log_likelihood = np.log(probabilities[np.arange(len(y)), y]).sum()
    assert fit.facts["log_likelihood"] == pytest.approx(log_likelihood, abs=1e-8)
    return case, fit, probabilities, build_categorical_coefficients(predictor, terms, categories)


@pytest.mark.parametrize("name", CLM_CASES | VGLM_CASES)
def test_likelihood_and_probabilities_match_r(reference, name):
    case, fit, probabilities, _ = fit_r_case(reference, name)
    assert fit.facts["log_likelihood"] == pytest.approx(case["log_likelihood"], abs=1e-6)
    np.testing.assert_allclose(probabilities[case["rows"]], case["probabilities"], atol=1e-5)
    assert fit.facts["converged"] == "yes"
    assert not fit.notes


@pytest.mark.parametrize("name", CLM_CASES)
def test_coefficients_and_standard_errors_match_r(reference, name):
    case, fit, _, table = fit_r_case(reference, name)
    assert fit.facts["parameters"] == case["n_parameters"] == len(table)
    expected = dict(case["coefficients"])
    expected |= dict(zip(case["standard_errors"], case.get("cut_points", ()), strict=False))
    for r_name, value in case.get("threshold_parameters", {}).items():
        expected[r_name] = value if "Intercept" in r_name else -value
    for r_name, standard_error in case["standard_errors"].items():
        cut, _, term = r_name.replace(".(Intercept)", "").partition(".")
        row = table.loc[f"{term or '(Cut point)'} [{cut}]" if "|" in cut else r_name]
        assert row["estimate"] == pytest.approx(expected[r_name], abs=1e-5)
        assert row["standard_error"] == pytest.approx(standard_error, abs=1e-5)
    assert ("odds_ratio" in table) == (CLM_CASES[name][1] == "logit")


def test_odds_ratio_and_coefficient_spread_match_r(reference):
    case, *_, table = fit_r_case(reference, "clm_wine_nominal")
    assert table.loc["tempwarm", "odds_ratio"] == pytest.approx(
        np.exp(case["coefficients"]["tempwarm"]), rel=1e-5
    )
    free_coefficients = [
        value for name, value in case["threshold_parameters"].items() if "contact" in name
    ]
    assert table.loc["contactyes [2|3]", "spread"] == pytest.approx(
        np.ptp(free_coefficients), abs=1e-5
    )
    assert table["spread"].count() == len(free_coefficients)


def test_continuation_ratio_step_coefficients_match_r(reference):
    case, fit, _, table = fit_r_case(reference, "vglm_housing_sratio_cloglog")
    for term, expected in case["coefficients"].items():
        actual = table.loc[[f"{term} [Low|Medium]", f"{term} [Medium|High]"], "estimate"]
        np.testing.assert_allclose(-actual, expected, atol=1e-5)
    assert [row[:3] for row in fit.tables[0].rows] == [
        ["Low|Medium", 1681, 1114],
        ["Medium|High", 1114, 668],
    ]


def test_adjacent_category_step_and_total_effects_match_r(reference):
    case, *_, table = fit_r_case(reference, "vglm_housing_acat_parallel")
    intercepts = case["coefficients"].pop("(Intercept)")
    step_effects = np.array([values[0] for values in case["coefficients"].values()])
    np.testing.assert_allclose(table["estimate"], [*intercepts, *step_effects], atol=1e-5)
    np.testing.assert_allclose(table["bottom_to_top_effect"][2:], 2 * step_effects, atol=1e-5)
