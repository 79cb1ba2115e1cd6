import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.prediction import metrics
from regstudio.prediction.conformal import Calibration, compute_min_calibration_rows


def make_frame(row_count, seed):
    """Return a frame where `y` is linear in `x` and the noise grows with `x`."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 1, row_count)
    return pd.DataFrame({"x": x, "y": 3 * x + (0.05 + x**2) * rng.normal(size=row_count)})


@pytest.mark.parametrize("percent", range(50, 100))
def test_conformal_rank_is_exact_at_every_confidence_level(percent):
    for row_count in range(120):
        rank = -(-(row_count + 1) * percent // 100)
        actual = Calibration(np.arange(1.0, row_count + 1), 1.0, "holdout").compute_multiplier(
            percent / 100
        )
        assert actual == rank if rank <= row_count else np.isnan(actual)
        assert (rank <= row_count) == (row_count >= compute_min_calibration_rows(percent / 100))


def test_too_few_rows_for_a_rank_give_a_t_interval_that_names_its_assumption():
    run = regstudio.train(make_frame(18, 0), "y", "linear", split=(100, 0, 0))
    model = regstudio.Model.from_bytes(run.model.to_bytes())
    assert "Student's t and assumes roughly normal errors" in model.interval
    assert "conformal prediction on 18" in model.answer(make_frame(3, 1), level=0.9).interval
    results = [model.predict(make_frame(3, 1), level=level) for level in (0.9, 0.95, 0.99, 0.999)]
    assert (np.diff([rows.upper - rows.lower for rows in results], axis=0) > 0).all()
    minimal_run = regstudio.train(make_frame(19, 0), "y", "linear", split=(100, 0, 0))
    assert "conformal prediction on 19" in minimal_run.model.interval


def test_large_table_reserves_calibration_rows_unless_split_is_all_train():
    frame = make_frame(12_000, 0)
    model = regstudio.train(frame, "y", "tree", split=(70, 15, 15)).model
    assert model.record.fitted_rows + len(model.pipeline.calibration.scores) == 8_400
    assert regstudio.train(frame, "y", "tree", split=(100, 0, 0)).model.record.fitted_rows == 12_000


@pytest.mark.parametrize("model", ["forest", "knn"])
def test_grouped_split_calibrates_on_holdout_groups(model):
    """Rows of a batch are near duplicates, so row-wise holdout would give too narrow intervals."""

    def make_batches(batch_count, seed):
        rng = np.random.default_rng(seed)
        batch = np.repeat(np.arange(batch_count), 12)
        x, y = rng.normal(size=(2, batch_count))[:, batch] + rng.normal(0, 0.01, (2, len(batch)))
        return pd.DataFrame({"batch": [f"b{seed}-{n}" for n in batch], "x": x, "y": y})

    run = regstudio.train(make_batches(200, 0), "y", model, split_by="group", split_column="batch")
    new_rows = make_batches(500, 1)
    predictions = run.model.predict(new_rows)
    assert new_rows.y.between(predictions.lower, predictions.upper).mean() > 0.9


def test_scores_match_sklearn_and_statsmodels():
    from sklearn import metrics as sklearn_metrics

    proportion = pytest.importorskip("statsmodels.stats.proportion")
    actual, predicted = np.random.default_rng(0).normal(size=(2, 200))
    scores = metrics.compute_point_scores(actual, predicted)
    assert scores["rmse"] == pytest.approx(
        sklearn_metrics.root_mean_squared_error(actual, predicted)
    )
    assert scores["mae"] == pytest.approx(sklearn_metrics.mean_absolute_error(actual, predicted))
    assert scores["r2"] == pytest.approx(sklearn_metrics.r2_score(actual, predicted))
    lower, upper = predicted - 2, predicted + 1
    scores = metrics.compute_interval_scores(actual, lower, upper, 0.9)
    pinball = sklearn_metrics.mean_pinball_loss(actual, lower, alpha=0.05)
    pinball += sklearn_metrics.mean_pinball_loss(actual, upper, alpha=0.95)
    assert scores["interval_score"] == pytest.approx(pinball * 2 / 0.1)
    covered_count = ((lower <= actual) & (actual <= upper)).sum()
    wilson = proportion.proportion_confint(covered_count, 200, method="wilson")
    assert (scores["coverage_low"], scores["coverage_high"]) == pytest.approx(wilson)
