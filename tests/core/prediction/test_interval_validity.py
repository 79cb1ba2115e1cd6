"""Default bounds and scores against new rows: the quick form of benchmarks/dependent_rows.py."""

import numpy as np
import pandas as pd
import pytest

import regstudio
import simulated_tables
from interval_trials import run_trials
from regstudio.prediction.dependent_rows import estimate_variance_components
from simulated_tables import simulate_drift, simulate_independent, simulate_lots

QUICK_AUTO = {"candidates": 6, "seconds": 600}


def measure_widths(model, frame, **options):
    results = model.predict(frame, **options)
    return (results["upper"] - results["lower"]).to_numpy()


@pytest.mark.parametrize(("model", "settings"), [("ridge", {}), ("auto", QUICK_AUTO)])
@pytest.mark.parametrize("row_count", [7, 16, 40])
def test_bounds_hold_on_small_tables(model, settings, row_count):
    pairs = (simulate_independent(seed, row_count) for seed in range(240 // row_count))
    summary = run_trials(pairs, model, settings)
    assert 0.92 <= summary.coverage <= 0.99
    assert summary.flagged_share < 0.05


@pytest.mark.parametrize("model", ["linear", "tree", "gp", "auto"])
def test_five_rows_give_bounds(model):
    training, new_rows = simulate_independent(0, 5)
    run = regstudio.train(training[["x1", "y"]], "y", model, QUICK_AUTO if model == "auto" else {})
    assert (measure_widths(run.model, new_rows) > 0).all()
    assert run.metrics["test"]["rows"] == 5


@pytest.mark.parametrize(("model", "settings"), [("linear", {}), ("auto", QUICK_AUTO)])
@pytest.mark.parametrize(
    ("simulate", "table_count"),
    [
        (simulated_tables.simulate_triplicates, 4),
        (simulate_lots, 3),
        (simulated_tables.simulate_individuals, 8),
        (simulate_drift, 12),
    ],
)
def test_bounds_and_scores_hold_on_dependent_rows(model, settings, simulate, table_count):
    summary = run_trials(map(simulate, range(table_count)), model, settings)
    assert summary.coverage >= 0.9
    assert 1 / 1.3 < summary.rmse_ratio < 1.3
    assert summary.flagged_share < 0.1


@pytest.mark.parametrize(("model", "settings"), [("boosting", {}), ("auto", QUICK_AUTO)])
def test_bounds_hold_in_each_third_of_a_skewed_target(model, settings):
    summary = run_trials(map(simulated_tables.simulate_skewed, range(4)), model, settings)
    assert summary.lowest_third_coverage >= 0.92
    assert 0.935 <= summary.coverage <= 0.975


def test_headline_gives_a_range_only_where_widths_vary():
    skewed = regstudio.train(simulated_tables.simulate_skewed(0)[0], "y", "linear", transform="log")
    even = regstudio.train(simulate_independent(0)[0], "y", "linear")
    assert "depending on the row" in skewed.review()[0].text
    assert "within about ±" in even.review()[0].text


def test_variance_components_match_the_simulated_ones():
    rng = np.random.default_rng(0)
    clusters = np.repeat(np.arange(3000), rng.integers(1, 8, 3000).tolist())
    values = rng.normal(0, 2, 3000)[clusters] + rng.normal(size=len(clusters))
    assert estimate_variance_components(values, clusters) == pytest.approx((4, 1), rel=0.08)


def test_known_group_gets_its_own_effect_and_both_errors_are_reported():
    training, known_rows = simulate_lots(0, are_new_lots=False)
    run = regstudio.train(training, "y", "linear")
    model = regstudio.Model.from_bytes(run.model.to_bytes())
    known, unlabelled = (model.predict(rows) for rows in (known_rows, known_rows[model.features]))
    for results, part in ((known, "known_groups"), (unlabelled, "test")):
        rmse = np.sqrt(np.mean((results["prediction"] - known_rows["y"]) ** 2))
        assert rmse == pytest.approx(run.metrics[part]["rmse"], rel=0.15)
        assert 0.92 < known_rows["y"].between(results["lower"], results["upper"]).mean() < 0.985
    assert run.metrics["known_groups"]["rmse"] < 0.75 * run.metrics["test"]["rmse"]
    assert "For a “Charge” that training had" in run.review()[0].text
    assert model.answer(known_rows).summary().endswith("with its effect: 400.")
    pd.testing.assert_frame_equal(model.predict(known_rows.assign(Charge="other")), unlabelled)
    respelled = known_rows.assign(Charge=" " + known_rows["Charge"].str.lower())
    pd.testing.assert_frame_equal(model.predict(respelled), known)
    assert model.template() == b"x1,x2,x3,Charge\n"
    assert "This is for a new Charge" in model.equation()
    assert b"L007" not in b"".join(model._loaded_package.parts.values())
    without_effects = regstudio.train(training, "y", "linear", group_effects=False).model
    assert without_effects.predict(known_rows)["prediction"].equals(unlabelled["prediction"])


def test_exported_python_uses_group_effects_and_numeric_labels(tmp_path):
    import runpy

    training = simulated_tables.simulate_individuals(0)[0]
    model = regstudio.train(training, "y", "ridge").model
    model.export("python", tmp_path / "model.py")
    predict = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    for rows in (training, training.astype({"Tier": float}), training.drop(columns="Tier")):
        np.testing.assert_allclose(predict(rows)["upper"], model.predict(rows)["upper"])
    assert np.std(predict(training)["prediction"] - training["y"]) < 2


def test_monitoring_and_calibration_read_the_group_column():
    training, known_rows = simulate_lots(0, are_new_lots=False)
    model = regstudio.train(training, "y", "linear").model
    assert model.calibrated(known_rows).record.metrics["test"]["rmse"] < 1.7
    assert regstudio.monitor(known_rows, model, group_by="Charge").record.scores["rmse"].value < 1.7
    with pytest.raises(regstudio.StudioError, match="holds about"):
        model.calibrated(training[::-1])


@pytest.mark.parametrize("model", ["linear", "forest"])
def test_bounds_grow_with_the_horizon_and_later_dates_are_not_flagged(model):
    training = simulate_drift(0)[0]
    dates = training["Tag"].max() + pd.to_timedelta([7, 28, 140, 700], "D")
    rows = pd.DataFrame({"Tag": dates, "x1": 0.0, "x2": 0.0, "x3": 0.0})
    model = regstudio.train(training, "y", model).model
    widths = measure_widths(model, rows)
    assert (widths[1:] > 1.05 * widths[:-1]).all()
    assert (model.predict(rows)["status"] == "ok").all()


@pytest.mark.parametrize("model", ["linear", "boosting", "auto"])
def test_bounds_hold_for_a_missing_input_and_widen_with_distance(model):
    training, new_rows = simulate_independent(0)
    model = regstudio.train(training, "y", model, QUICK_AUTO if model == "auto" else {}).model
    results = model.predict(new_rows.assign(x1=np.nan))
    assert 0.9 < new_rows["y"].between(results["lower"], results["upper"]).mean() < 0.99
    distant = pd.DataFrame({"x1": [0.0, 6, 12, 50], "x2": 0.0, "x3": 0.0})
    assert (np.diff(measure_widths(model, distant)) > 0).all()
    results = model.predict(distant)
    assert simulated_tables.compute_mean(distant).between(results["lower"], results["upper"]).all()


def test_bounds_hold_for_text_with_no_known_word():
    rng = np.random.default_rng(0)
    faults = rng.choice(["worn bearing", "cracked housing", "loose cable", "leaking seal"], 300)
    remarks = [f"found {fault} during visit {rng.integers(10**6)}" for fault in faults]
    costs = 100 + 30 * pd.factorize(faults, sort=True)[0] + rng.normal(size=300)
    frame = pd.DataFrame({"remark": remarks, "cost": costs})
    model = regstudio.train(frame, "cost", "ridge").model
    results = model.predict(frame.assign(remark="Lager verschlissen"))
    assert frame["cost"].between(results["lower"], results["upper"]).mean() > 0.9
    assert (results["status"] == "unknown words").all()


def test_exact_law_extrapolates_far_beyond_the_training_targets():
    x = np.linspace(0, 4, 60)
    frame = pd.DataFrame({"x": x, "y": np.exp(x)})
    plan = {"plan": [{"model": "linear", "transform": "log"}]}
    model = regstudio.train(frame, "y", "auto", plan).model
    results = model.predict(pd.DataFrame({"x": [4.5, 6, 1e6]}), level=0.999)
    np.testing.assert_allclose(results["prediction"][:2], np.exp([4.5, 6]))
    assert results["reason"].str.contains("capped").tolist() == [False, False, True]


def test_capped_prediction_is_flagged_although_each_input_is_in_range():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(size=(60, 4)), columns=[*"abcd"])
    frame["y"] = np.exp(2 * frame.sum(axis=1) + rng.normal(0, 0.3, 60))
    plan = {"plan": [{"model": "linear", "transform": "log"}]}
    corner = frame.drop(columns="y").max().to_frame().T
    model = regstudio.train(frame, "y", "auto", plan, novelty="off").model
    assert "was capped" in model.predict(corner)["reason"][0]


@pytest.mark.parametrize(("row_count", "width"), [(5, 3), (7, 5), (16, 13)])
def test_bounds_of_a_nearly_saturated_linear_fit_hold(row_count, width):
    def simulate_table(seed):
        rng = np.random.default_rng(seed)
        frame = simulated_tables.draw_inputs(rng, row_count + 100, width)
        frame["y"] = 2 * frame["x1"] + rng.normal(size=len(frame))
        return simulated_tables.split_frame(frame, row_count)

    assert run_trials(map(simulate_table, range(25)), "linear").coverage > 0.9


def test_bounds_of_a_mostly_constant_target_do_not_explode():
    frame = pd.DataFrame({"x": np.arange(12) ** 1.1, "y": [0] * 11 + [2.5]})
    assert measure_widths(regstudio.train(frame, "y", "quantile").model, frame).max() < 250


def test_known_groups_get_their_own_slope():
    rng = np.random.default_rng(0)
    machines, gains = np.tile(np.repeat(np.arange(16), 9), 2), rng.uniform(1, 3, 16)
    frame = pd.DataFrame({"rig": [f"R{n}" for n in machines], "x": rng.uniform(0, 100, 288)})
    frame["y"] = gains[machines] * frame["x"] + rng.normal(size=288)
    summary = run_trials([simulated_tables.split_frame(frame, 144)], "linear", claim="known_groups")
    assert summary.rmse < 2
    assert summary.coverage > 0.9


def test_auto_follows_the_latest_level_of_a_log_without_times():
    pairs = [[rows.drop(columns="Tag") for rows in simulate_drift(seed)] for seed in range(8)]
    followed, unfollowed = run_trials(pairs, "auto", QUICK_AUTO), run_trials(pairs, "ridge")
    assert followed.rmse < 0.8 * unfollowed.rmse
    assert followed.coverage >= 0.9
    assert followed.rmse_ratio < 1.3
