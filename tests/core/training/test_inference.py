"""Inference of repeats, groups and time order from the values."""

import numpy as np
import pandas as pd
import pytest

import regstudio
import simulated_tables
from regstudio.data.examples import CONCRETE, PENGUINS
from regstudio.training.inference.probe import Probe
from regstudio.training.recipe import Setup
from simulated_tables import simulate_drift, simulate_independent, simulate_lots


def infer_split(frame, target="y", **options):
    setup = Setup.from_options({"target": target} | options, regstudio.read_table(frame))
    return setup.splitting.split_by, setup.splitting.split_column


def test_group_test_matches_analysis_of_covariance():
    from scipy import stats

    rng = np.random.default_rng(0)
    codes, x = np.repeat(np.arange(12), 5), rng.uniform(-1, 1, 60)
    y = 8 * x + rng.uniform(-0.6, 0.6, 12)[codes] + rng.uniform(-1, 1, 60)
    fit = Probe(pd.DataFrame({"x": x}), y, {"x": "number"}).fit(np.arange(60))
    designs = fit.basis, np.column_stack([fit.basis[:, 1:], np.eye(12)[codes]])
    reduced, full = (np.linalg.lstsq(design, y)[1][0] for design in designs)
    residual_dof = 60 - designs[1].shape[1]
    expected = stats.f.sf((reduced - full) / 11 / (full / residual_dof), 11, residual_dof)
    assert fit.measure_group_dependence(codes).p_value == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("heading", ["Charge", "ロット", "c7"])
@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("is_number", [False, True])
def test_groups_are_found_under_any_heading_and_row_order(heading, is_shuffled, is_number):
    frame = simulate_lots(0, lot_count=30, lot_size=4)[0]
    if is_number:
        frame["Charge"] = frame["Charge"].str[1:].astype(int) * 7 + 4711
    frame = frame.sample(frac=1, random_state=0) if is_shuffled else frame
    assert infer_split(frame.rename(columns={"Charge": heading})) == ("group", heading)


def test_specimen_heading_without_an_effect_is_not_a_group():
    frame = simulate_lots(0, lot_std=0)[0].rename(columns={"Charge": "Specimen"})
    assert infer_split(frame) == ("random", None)


def test_numeric_factor_with_a_curved_effect_is_not_a_group():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"hour": np.repeat(np.arange(24), 6), "x": rng.normal(size=144)})
    frame["y"] = 10 * np.sin(frame["hour"] / 2) + frame["x"] + rng.normal(0, 0.1, 144)
    assert infer_split(frame) == ("random", None)


@pytest.mark.parametrize("is_shuffled", [False, True])
@pytest.mark.parametrize("noise_std", [0, 0.2])
def test_repeats_are_found_and_their_counter_is_left_out(is_shuffled, noise_std):
    frame = simulated_tables.simulate_triplicates(0, 30)[0]
    frame["y"] += np.random.default_rng(0).normal(0, noise_std, len(frame))
    frame = frame.sample(frac=1, random_state=0) if is_shuffled else frame
    model = regstudio.train(frame, "y", "linear").model
    assert (model.record.recipe["split_by"], model.features) == ("repeats", ["x1", "x2", "x3"])


def test_independent_replicates_of_a_design_are_not_repeats():
    frame = simulate_independent(0, 20)[0].loc[lambda rows: rows.index.repeat(3)]
    frame["y"] = frame["x1"] - frame["x2"] + np.random.default_rng(0).normal(size=60)
    assert infer_split(frame) == ("random", None)


def test_time_order_is_found_from_a_date_a_counter_or_the_row_order():
    frame = simulate_drift(0)[0]
    assert infer_split(frame) == ("time", "Tag")
    assert infer_split(frame[::-1]) == ("time", "Tag")
    assert infer_split(frame.drop(columns="Tag").assign(q=np.arange(200))) == ("time", "q")
    assert infer_split(frame.drop(columns="Tag")) == ("row_order", None)


def test_lots_with_dates_are_groups_unless_they_drift():
    frame = simulate_lots(1)[0]
    lots = np.arange(len(frame)) // 8
    frame["made"] = pd.Timestamp("2025-01-01") + pd.to_timedelta(lots, "D")
    assert infer_split(frame) == ("group", "Charge")
    assert infer_split(frame.assign(y=frame["y"] + 0.3 * lots)) == ("time", "made")


@pytest.mark.parametrize("column", ["x1", "y"])
def test_sorted_table_is_not_in_time_order(column):
    assert infer_split(simulate_independent(0)[0].sort_values(column)) == ("random", None)


def test_structure_is_inferred_on_under_5_percent_of_independent_tables():
    tables = (simulated_tables.simulate_unstructured(seed)[0] for seed in range(1000, 1150))
    assert np.mean([infer_split(frame)[0] != "random" for frame in tables]) < 0.05


@pytest.mark.parametrize("example", [CONCRETE, PENGUINS], ids=lambda example: example.target)
def test_examples_are_split_at_random(example):
    assert infer_split(example.path, example.target) == ("random", None)


def test_note_states_the_structure_and_its_fix_overrides_it():
    frame = simulate_lots(0, lot_count=20)[0]
    run = regstudio.train(frame, "y", "linear")
    (note,) = (note for note in run.notes if "20 groups by “Charge”" in note.text)
    overridden = regstudio.train(frame, "y", "linear", **note.fixes[0].changes)
    assert overridden.model.record.recipe["split_by"] == "random"
    assert "Charge" in set(overridden.model.features) - set(run.model.features)
    assert infer_split(frame, features=["Charge", "x1"]) == ("random", None)


@pytest.mark.parametrize(("lot_size", "first_feature"), [(20, "Charge"), (8, "x1")])
def test_classes_keep_only_large_groups_as_a_feature(lot_size, first_feature):
    frame = simulate_lots(0, 480 // lot_size, lot_size)[0]
    frame["y"] = np.where(frame["y"] > 20, "pass", "fail")
    model = regstudio.train(frame, "y", "logistic").model
    assert (model.record.recipe["split_by"], model.features[0]) == ("group", first_feature)


@pytest.mark.parametrize("labels", [["M6", "M8", "M10", "M12", "M16", "M20"], [*"abcdefgh"]])
def test_few_kinds_are_a_factor_and_not_groups(labels):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"kind": np.repeat(labels, 8), "load": rng.uniform(10, 99, 8 * len(labels))}
    )
    frame["y"] = frame["load"] * np.repeat(rng.uniform(1, 3, len(labels)), 8)
    assert infer_split(frame) == ("random", None)


@pytest.mark.parametrize(
    ("heading", "labels"),
    [("Probe", range(1, 8)), ("lot", [*"wxyz"]), ("lot", 23 + np.arange(20) / 100)],
)
def test_serial_or_named_labels_are_groups(heading, labels):
    frame = simulate_lots(4, lot_count=len(labels), lot_size=10, lot_std=4)[0].drop(
        columns="Charge"
    )
    assert infer_split(frame.assign(**{heading: np.repeat(labels, 10)})) == ("group", heading)


def test_groups_are_found_despite_blank_labels():
    frame = simulate_lots(0, lot_count=20)[0]
    frame.loc[::5, "Charge"] = None
    assert infer_split(frame) == ("group", "Charge")


@pytest.mark.parametrize(("lot_std", "expected"), [(3, "Charge"), (0, "wafer")])
def test_nested_groups_are_split_by_the_outer_level_if_it_has_an_effect(lot_std, expected):
    frame = simulate_lots(0, lot_count=10, lot_size=12, lot_std=lot_std)[0]
    frame["wafer"] = [f"W{row // 3}" for row in range(120)]
    frame["y"] += np.repeat(np.random.default_rng(1).normal(0, 2, 40), 3)
    model = regstudio.train(frame, "y", "linear").model
    assert model.record.recipe["split_column"] == expected
    assert "wafer" not in model.features


def test_replicated_factorial_with_interactions_is_not_repeats():
    grid = pd.MultiIndex.from_product([(-1, 1)] * 3, names=[*"abc"]).repeat(3).to_frame(index=False)
    noise = np.random.default_rng(0).normal(0, 0.5, 24)
    frame = grid.assign(y=grid.eval("3*a + 2*b + c + 4*a*b + 2*a*c") + noise)
    assert infer_split(frame) == ("random", None)


def test_curve_over_an_age_in_days_is_not_a_drift():
    days = np.repeat([1, 2, 3, 5, 7, 14, 21, 28, 56, 90], 3)
    y = 40 * (1 - np.exp(-days / 8)) + np.random.default_rng(0).normal(0, 0.7, 30)
    assert infer_split(pd.DataFrame({"day": days, "y": y})) == ("random", None)


def test_elapsed_time_is_an_order_only_if_its_effect_is_irregular():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"Time (s)": np.arange(120) * 2.5, "load": rng.normal(size=120)})
    baseline = 0.3 * frame["load"] + rng.normal(0, 0.2, 120)
    drift, curve = rng.normal(size=120).cumsum(), 5 * np.sqrt(frame["Time (s)"] / 300)
    assert infer_split(frame.assign(y=baseline + drift)) == ("time", "Time (s)")
    assert infer_split(frame.assign(y=baseline + curve)) == ("random", None)


def test_log_is_in_time_order_with_the_newest_row_first_or_with_held_setpoints():
    frame = simulate_drift(0)[0].drop(columns="Tag")
    assert infer_split(frame.assign(day=np.arange(200))[::-1]) == ("time", "day")
    speeds = np.repeat(np.random.default_rng(0).choice([10, 20, 30], 20), 10)
    assert infer_split(frame.assign(speed=speeds, line=np.arange(200) // 40 % 2))[0] == "row_order"


@pytest.mark.parametrize(
    "targets", [[90.1, 91, 92.5, 93, 94, 99], [-1, 105, 198, 510, 1003, 1990, 5020]]
)
def test_plausible_extreme_of_a_few_targets_is_not_a_placeholder(targets):
    frame = pd.DataFrame({"x": np.arange(len(targets)) * 1.5, "y": targets})
    assert regstudio.train(frame, "y", "ridge").model.record.fitted_rows == len(targets)
