import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.neighbors import KNeighborsRegressor

from family_helpers import fit_model, join_note_texts, make_regression_data
from regstudio.base import memory


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("weighting", ["distance", "uniform"])
def test_predictions_match_sklearn(metric, weighting, monkeypatch):
    monkeypatch.setattr(memory, "CHUNK_BYTES", 100_000)
    x, y = make_regression_data(300)
    new_x = np.vstack([make_regression_data(50, seed=1)[0], x[:5]])
    result = fit_model("knn", x, y, metric=metric, weighting=weighting)
    estimator = KNeighborsRegressor(7, weights=weighting, metric=metric, algorithm="kd_tree").fit(
        x, y
    )
    np.testing.assert_allclose(
        result.predictor.predict(new_x), estimator.predict(new_x), rtol=1e-10
    )
    np.testing.assert_allclose(
        result.predict_out_of_sample().point, estimator.predict(None), rtol=1e-10
    )


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_ties_resolve_to_first_stored_row_for_single_rows_and_batches(metric):
    x, y = make_regression_data(400, 3)
    x = np.rint(x) * 0.1 + 1000
    model = fit_model("knn", x, y, metric=metric, weighting="uniform").predictor
    new_x = x[:40] + 0.05
    deltas = abs(new_x[:, None] - model.training_rows)
    distances = deltas.sum(axis=2) if metric == "manhattan" else np.sqrt((deltas**2).sum(axis=2))
    expected = model.targets[distances.argsort(kind="stable")[:, :7]].mean(axis=1)
    np.testing.assert_allclose(model.predict(new_x), expected, rtol=1e-14)
    np.testing.assert_allclose([model.predict(row[None])[0] for row in new_x], expected, rtol=1e-14)


def test_table_over_max_rows_is_sampled_with_note():
    result = fit_model("knn", *make_regression_data(), max_rows=50)
    assert len(result.predictor.training_rows) == 50
    assert "random 50 of the 200" in join_note_texts(result)
    assert np.isfinite(result.predict_out_of_sample()[:3]).all()


def test_single_neighbour_has_nonzero_spread():
    x, y = make_regression_data()
    assert fit_model("knn", x, y, neighbours=1).predictor.compute_estimate(x).upper_spread.min() > 1


def test_overflowing_row_does_not_affect_other_predictions():
    x, y = make_regression_data()
    model = fit_model("knn", x, y).predictor
    predictions = model.predict(np.vstack([np.full(5, 1e300), x[:3]]))
    assert y.min() <= predictions[0] <= y.max()
    np.testing.assert_allclose(predictions[1:], y[:3])


def test_inconsistent_predictor_arrays_are_rejected():
    model = fit_model("knn", *make_regression_data()).predictor
    for invalid_fields in ({"neighbor_count": 201}, {"targets": model.targets[1:]}):
        with pytest.raises(ValueError, match="expected"):
            replace(model, **invalid_fields)
