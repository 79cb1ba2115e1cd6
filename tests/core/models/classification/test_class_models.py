"""Classification families, after serialization, compared with scikit-learn."""

import numpy as np
import pytest
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from family_helpers import join_note_texts
from level_helpers import fit_categorical_model, make_ordinal_data, round_trip_predictor
from regstudio.base.errors import StudioError
from regstudio.models.classification.catalogue import CLASSIFICATION_FAMILIES
from regstudio.models.regression import svm
from regstudio.prediction.coefficients import build_categorical_coefficients
from regstudio.prediction.preprocessing.preprocessor import Term

# Pyodide has scikit-learn 1.8, where the parameter is `C`. Version 1.10 has `alpha` = 1 / C.
SKLEARN_L2_PENALTY = {"alpha": 4} if "alpha" in LogisticRegression().get_params() else {"C": 0.25}
SKLEARN_CASES = [
    (
        "logistic",
        {"l2": 4},
        LogisticRegression(**SKLEARN_L2_PENALTY, solver="newton-cholesky", tol=1e-12),
    ),
    ("gaussian_nb", {}, GaussianNB()),
    ("gaussian_nb", {"smoothing": 0.1}, GaussianNB(var_smoothing=0.1)),
    ("multinomial_nb", {"alpha": 3}, MultinomialNB(alpha=3)),
    ("tree", {}, DecisionTreeClassifier(max_depth=10, random_state=1)),
    (
        "tree",
        {"criterion": "entropy", "min_split": 20, "min_leaf": 4, "min_impurity_decrease": 0.01},
        DecisionTreeClassifier(
            criterion="entropy",
            max_depth=10,
            min_samples_split=20,
            min_samples_leaf=4,
            min_impurity_decrease=0.01,
            random_state=1,
        ),
    ),
    (
        "forest",
        {"trees": 12},
        RandomForestClassifier(12, max_depth=10, max_samples=0.7, random_state=1),
    ),
    (
        "forest",
        {"trees": 9, "depth": 4, "min_split": 9, "row_fraction": 1, "feature_fraction": 0.8},
        RandomForestClassifier(
            9, max_depth=4, min_samples_split=9, max_features=0.8, random_state=1
        ),
    ),
    ("adaboost", {}, AdaBoostClassifier(random_state=1)),
    (
        "adaboost",
        {"estimators": 9, "learning_rate": 0.3, "depth": 3},
        AdaBoostClassifier(
            DecisionTreeClassifier(max_depth=3), n_estimators=9, learning_rate=0.3, random_state=1
        ),
    ),
]


def make_rounded_data(class_count, seed=0):
    """Return positive, rounded data. With `seed=1`, values fall on the thresholds of `seed=0`."""
    x, y = make_ordinal_data(class_count=class_count, seed=seed)
    return np.round(x + 6, 1 + seed), y


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize(
    ("model", "settings", "estimator"), SKLEARN_CASES, ids=[case[0] for case in SKLEARN_CASES]
)
def test_predictions_match_sklearn(model, settings, estimator, class_count):
    (x, y), new_x = make_rounded_data(class_count), make_rounded_data(class_count, seed=1)[0]
    estimate = round_trip_predictor(
        fit_categorical_model(CLASSIFICATION_FAMILIES[model], x, y, **settings)
    ).compute_estimate(new_x)
    np.testing.assert_array_equal(estimate.class_index, estimator.fit(x, y).predict(new_x))
    tolerance = 1e-6 if model == "logistic" else 1e-12
    np.testing.assert_allclose(
        estimate.probabilities, estimator.predict_proba(new_x), atol=tolerance
    )


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("kernel", ["gaussian", "linear", "polynomial"])
@pytest.mark.parametrize("max_precomputed_rows", [0, 1000])
def test_svm_matches_sklearn(kernel, class_count, max_precomputed_rows, monkeypatch):
    monkeypatch.setattr(svm, "MAX_PRECOMPUTED_ROWS", max_precomputed_rows)
    (x, y), new_x = make_rounded_data(class_count), make_rounded_data(class_count, seed=1)[0]
    sklearn_kernel = {"gaussian": "rbf", "linear": "linear", "polynomial": "poly"}[kernel]
    estimator = SVC(C=2, kernel=sklearn_kernel, gamma=1 / x.var(axis=0).sum(), coef0=1, tol=1e-7)
    expected = estimator.fit(x - x.mean(axis=0), y).predict(new_x - x.mean(axis=0))
    fit = fit_categorical_model(
        CLASSIFICATION_FAMILIES["svm"],
        x,
        y,
        kernel=kernel,
        c=2,
        tolerance=1e-7,
        probabilities=False,
    )
    estimate = round_trip_predictor(fit).compute_estimate(new_x)
    np.testing.assert_array_equal(estimate.class_index, expected)
    assert estimate.probabilities is None
    assert fit.predictor.has_training_rows == (kernel != "linear")


@pytest.mark.parametrize("class_count", [2, 4])
def test_svm_probabilities_stay_calibrated_when_margin_overfits(class_count):
    (x, y), (new_x, new_y) = (
        make_ordinal_data(class_count=class_count),
        make_ordinal_data(2000, class_count=class_count, seed=1),
    )

    def compute_log_loss(model, **settings):
        fit = fit_categorical_model(CLASSIFICATION_FAMILIES[model], x, y, **settings)
        return log_loss(new_y, round_trip_predictor(fit).compute_estimate(new_x).probabilities)

    assert compute_log_loss("svm") < 1.1 * compute_log_loss("logistic")
    assert compute_log_loss("svm", width=0.3, c=100) < 1.02 * np.log(class_count)


@pytest.mark.parametrize("class_count", [2, 3])
def test_logistic_coefficients_match_statsmodels(class_count):
    sm = pytest.importorskip("statsmodels.api")
    x, y = make_rounded_data(class_count)
    expected = sm.MNLogit(y, sm.add_constant(x)).fit(disp=False)
    predictor = fit_categorical_model(
        CLASSIFICATION_FAMILIES["logistic"], (x - 5) / 2, y, l2=0
    ).predictor
    table = build_categorical_coefficients(predictor, [Term(n, n, 5, 2) for n in "abcd"], "XYZ")
    assert table.index[0] == ("(Intercept)" if class_count == 2 else "(Intercept) [Y]")
    for column, attribute in (
        ("estimate", "params"),
        ("standard_error", "bse"),
        ("p_value", "pvalues"),
    ):
        np.testing.assert_allclose(table[column], getattr(expected, attribute).ravel(), atol=1e-5)


def test_logistic_matches_sklearn_and_reports_separation_on_wide_data():
    x, y = make_ordinal_data(120, 200, class_count=3)
    estimator = LogisticRegression(solver="newton-cg", tol=1e-10).fit(x, y)
    fit, new_x = (
        fit_categorical_model(CLASSIFICATION_FAMILIES["logistic"], x, y),
        make_ordinal_data(50, 200, seed=1)[0],
    )
    probabilities = fit.predictor.compute_estimate(new_x).probabilities
    np.testing.assert_allclose(probabilities, estimator.predict_proba(new_x), atol=1e-5)
    assert "only the penalty" in join_note_texts(fit)
    assert "no finite estimate" in join_note_texts(
        fit_categorical_model(CLASSIFICATION_FAMILIES["logistic"], x, y, l2=0)
    )


def test_multinomial_nb_error_names_negative_column():
    x, y = make_rounded_data(3)
    x[5, 2] = -1
    assert [
        family.id for family in CLASSIFICATION_FAMILIES.values() if family.requires_non_negative
    ] == ["multinomial_nb"]
    with pytest.raises(StudioError, match="some in “depth”\\."):
        fit_categorical_model(
            CLASSIFICATION_FAMILIES["multinomial_nb"],
            x,
            y,
            {"source_columns": ["a", "a", "depth", "b"]},
        )


def test_multinomial_nb_without_smoothing_excludes_class_with_unseen_term():
    x, y = np.array([[9.0, 0], [9, 0], [1, 1]]), np.array([0, 0, 1])
    predictor = round_trip_predictor(
        fit_categorical_model(CLASSIFICATION_FAMILIES["multinomial_nb"], x, y, alpha=0)
    )
    probabilities = predictor.compute_estimate(np.array([[20.0, 1], [1, 0]])).probabilities
    np.testing.assert_allclose(probabilities, [[0, 1], [0.8, 0.2]], atol=1e-12)


def test_adaboost_reports_retained_tree_count():
    x, _ = make_ordinal_data()
    fit = fit_categorical_model(CLASSIFICATION_FAMILIES["adaboost"], x, (x[:, 0] > 0).astype(int))
    assert fit.facts["retained_trees"] == 1
    assert "kept 1 of 50" in join_note_texts(fit)
