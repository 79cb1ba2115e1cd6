"""Tests of the detection of input columns that are further outcomes."""

import json

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.interfaces.cli.inspection import run_inspect
from regstudio.training.columns import select_default_features
from regstudio.training.inference.outcome_columns import find_outcome_columns


def simulate_table(scenario, seed, row_count=150):
    """Return a frame with the target "y". Only the "outcome" scenarios have other outcomes."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, row_count, 4))
    effect = x[:, 0] + 0.8 * x[:, 1] + 0.6 * x[:, 2]
    match scenario:
        case "outcome":
            inputs, y = np.c_[x, effect + 0.3 * x[:, 3] + 0.2 * noise[:, 1]], effect
        case "two outcomes":
            inputs, y = np.c_[x, effect[:, None] + 0.2 * noise[:, 1:3]], effect
        case "sensors":
            errors = rng.uniform(0.05, 0.6, 6) * rng.normal(size=(row_count, 6))
            inputs, y = x[:, :1] + errors, x[:, 0]
        case "strong input":
            inputs, y = x, 3 * x[:, 0] + 0.5 * x[:, 1]
        case "ratio":
            y = 5 * np.exp(0.2 * (x[:, 0] - x[:, 1]))
            inputs = np.c_[np.exp(0.2 * x), y.round(2)]
        case "mediator":
            y = effect + 0.4 * noise[:, 1]
            inputs = np.c_[x, y]
        case _:  # a mixture in rounded percentages
            inputs = (100 * rng.dirichlet([2] * 4, row_count)).round()
            y = inputs[:, 0] / 15
    frame = pd.DataFrame(inputs, columns=[*"abcdef"][: inputs.shape[1]])
    return frame.assign(y=y + 0.3 * noise[:, 0])


@pytest.mark.parametrize(
    ("scenario", "expected"),
    [("outcome", ["e"]), ("two outcomes", ["e", "f"])]
    + [(name, []) for name in ("sensors", "strong input", "ratio", "mediator", "mixture")],
)
def test_outcomes_are_found_by_values_alone(table_of, scenario, expected):
    for seed in range(5):
        frame = simulate_table(scenario, seed)
        assert find_outcome_columns(table_of(frame), "y", [*frame.columns[:-1]]) == expected


def test_outcome_is_excluded_until_its_fix_is_applied(tmp_path, capsys):
    path = tmp_path / "runs.csv"
    simulate_table("outcome", 0).to_csv(path, index_label="id")
    run = regstudio.train(path, "y", "linear", split=(100, 0, 0))
    question, identifier = (next(n for n in run.notes if n.column == name) for name in ("e", "id"))
    assert (run.model.features, question.severity) == ([*"abcd"], "warning")
    assert identifier.fixes[0].changes == {"features": ["id", *"abcd"]}
    fixed = regstudio.train(path, "y", "linear", split=(100, 0, 0), **question.fixes[0].changes)
    assert fixed.model.features == [*"abcde"]
    run_inspect(path, "y", json=True)
    assert question.text in [n["text"] for n in json.loads(capsys.readouterr().out)["findings"]]


@pytest.mark.parametrize(
    ("file", "target", "expected"),
    [
        ("tables/energy_efficiency", "heating_load", ["cooling_load"]),
        ("tables/energy_efficiency", "cooling_load", ["heating_load"]),
        ("tables/concrete", "compressive_strength", []),
        ("tables/penguins", "body_mass_g", []),
        ("tables/wine_quality_red", "quality", []),
        ("nist/Longley", "y", []),
    ],
)
def test_reference_tables(reference, file, target, expected):
    _, notes = select_default_features(regstudio.read_table(reference / f"{file}.csv"), [target])
    assert [note.column for note in notes if note.severity == "warning"] == expected
