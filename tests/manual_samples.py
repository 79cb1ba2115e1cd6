"""Sample files for the examples in the manual. All data is synthetic."""

import gzip
import json

import numpy as np
import pandas as pd

import regstudio
from regstudio.data.examples import CORROSION, PENGUINS, PUMP
from sample_models import make_peer_artifact


def make_concrete_frame(row_count, seed):
    """Return synthetic concrete mixes whose strength is linear in cement, water and age."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "cement": rng.integers(250, 500, row_count),
            "water": rng.integers(140, 220, row_count),
            "age": rng.choice([7, 28, 56], row_count),
            "moisture": rng.uniform(1, 6, row_count).round(1),
            "batch": rng.integers(1, 5, row_count),
            "plant": rng.choice(["north", "south"], row_count),
        }
    )
    signal = 0.08 * frame.cement - 0.15 * frame.water + 0.2 * frame.age + 40
    return frame.assign(strength=(signal + rng.normal(0, 2, row_count)).round(1))


def make_dims_text(input_count, row_count=60):
    """Return a TSV table with a "#dims" header, whose one output is the mean of the inputs."""
    values = np.random.default_rng(input_count).uniform(size=(row_count, input_count))
    table = pd.DataFrame(np.c_[values, values.mean(axis=1)].round(3))
    return f"#dims\t{input_count}\t1\n" + table.to_csv(sep="\t", header=False, index=False)


def write_sample_files(directory):
    """Write the tables and models that the manual's examples read to `directory`."""
    train_frame, later_frame = make_concrete_frame(100, 0), make_concrete_frame(60, 1)
    pipes, pump = pd.read_csv(CORROSION.path), pd.read_csv(PUMP.path)
    model = regstudio.train(train_frame, "strength", "ridge").model
    test_columns = {
        "load": train_frame.age,
        "cast": "01/02/2024",
        "rig": [*"ABCDE"] * 20,
        "life": train_frame.water,
    }
    tables = {
        "mixes": train_frame,
        "later": later_frame,
        "labelled": later_frame,
        "new": later_frame[:5]
        .drop(columns="strength")
        .combine_first(pipes[:5].drop(columns="grade")),
        "predictions": model.predict(later_frame).assign(measured=later_frame.strength),
        "tests": train_frame[["cement"]].assign(**test_columns),
        "survey": train_frame.assign(region=["unknown", "east"] * 50),
        "pipes": pipes[:200],
        "birds": pd.read_csv(PENGUINS.path)[::3],
        "pump": pump[:100],
        "more_runs": pump[100:200],
    }
    for name, frame in tables.items():
        frame.to_csv(directory / f"{name}.csv", index=False)
    (directory / "sensors.csv.gz").write_bytes(
        gzip.compress((directory / "mixes.csv").read_bytes())
    )
    model.save(directory / "m.rsmodel")
    percent_model = regstudio.train(train_frame, "strength", "ridge", unit={"moisture": "%"}).model
    percent_model.save(directory / "percent.rsmodel")
    peer_artifact = make_peer_artifact("strength", "cement", "plant", ["north", "south"])
    (directory / "strength.mlmodel.json").write_text(json.dumps(peer_artifact))
    for name in ("data", "new", "labelled"):
        (directory / f"{name}.tsv").write_text(make_dims_text(48))
    settings = {"activation": "tanh", "hidden": [4], "epochs": 2}
    network = regstudio.train(directory / "data.tsv", "y", "network", settings).model
    network.export("bbnet", directory / "net.bbnet")
