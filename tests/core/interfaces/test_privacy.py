"""A search of every array and string of saved files for training rows and names."""

import base64
import io
import json
import re
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.exchange.exporters.literals import walk_structs
from regstudio.interfaces.cli import main

ROW_COUNT, INPUTS = 120, ["dose", "mass", "age"]
NAMES = [f"Zquintero{first}{second}" for first in "abcde" for second in "abcdef"]
UNIQUE_WORD = "xylophone"
SEARCH = {"candidates": 14, "seconds": 600}


def simulate_table(column="patient", effect_std=0.3):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.uniform(1, 5, (ROW_COUNT, 3)).round(5), columns=INPUTS)
    signal = np.sin(2 * frame["dose"]) + frame["mass"] * frame["age"] / 5
    effects = np.repeat(rng.normal(0, effect_std, len(NAMES)), 4)
    y = signal + effects + rng.normal(0, 0.05, ROW_COUNT)
    return frame.assign(**{column: np.repeat(NAMES, 4)}, y=y.round(5))


def read_parts(model):
    with zipfile.ZipFile(io.BytesIO(model.to_bytes())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def iter_export_arrays(model):
    """Yield the numbers in the exported Python file, and each of its compressed arrays."""
    source = model.export()
    yield extract_numbers(source)
    for text in re.findall(rb'\'<f8\', \([\d, ]+\), """([^"]+)"""', source):
        yield np.frombuffer(zlib.decompress(base64.decodebytes(text)), "<f8")


def iter_package_arrays(model):
    """Yield each binary part, and the numbers of each JSON part in the order written."""
    for name, content in read_parts(model).items():
        if name.endswith(".json"):
            yield extract_numbers(content)
        elif len(content) % 8 == 0:
            yield np.frombuffer(content, "<f8")


def extract_numbers(content):
    return np.array(re.findall(rb"-?\d+\.\d+(?:e-?\d+)?", content), dtype=float)


def count_recovered_rows(arrays, frame):
    """Return the most rows that any array holds, in any order and under any affine scaling.

    The gaps between a column's sorted values, relative to its range, survive both.
    """

    def scale_to_unit_range(values):
        return (values - values.min()) / np.ptp(values)

    counts = [0]
    for array in arrays:
        for width in range(1, 7):
            for column in (array[start::width] for start in range(width)):
                if len(column) < 12 or not 0 < abs(column).max() < 1e100 or not np.ptp(column):
                    continue
                for name in [*INPUTS, "y"]:
                    if frame[name].dtype.kind == "f":
                        gaps = scale_to_unit_range(frame[name].to_numpy())[
                            :, None
                        ] - scale_to_unit_range(column)
                        counts.append(int((abs(gaps).min(axis=1) < 1e-7).sum()))
    return max(counts)


def count_verbatim_rows(content, frame):
    """Return the number of rows whose inputs all occur among the numbers in `content`."""
    return int(np.isin(frame[INPUTS], extract_numbers(content).round(5)).all(axis=1).sum())


def find_names(*contents):
    text = b" ".join(contents).decode(errors="replace").lower()
    return [name for name in (*NAMES, UNIQUE_WORD) if name.lower() in text]


@pytest.mark.parametrize("family", ["gp", "knn"])
def test_search_finds_the_rows_of_a_model_that_stores_them(family):
    frame = simulate_table().drop(columns="patient")
    run = regstudio.train(frame, "y", family)
    for iter_arrays in (iter_package_arrays, iter_export_arrays):
        assert count_recovered_rows(iter_arrays(run.model), frame) == ROW_COUNT
    assert any("stores training rows" in note.text for note in run.notes)


@pytest.mark.parametrize("target_kind", ["number", "ordinal", "class"])
def test_default_files_hold_no_row_and_no_name(target_kind):
    frame = simulate_table(effect_std=0.3 if target_kind == "number" else 1.5)
    criterion = {"max_group_rmse": 9}
    if target_kind != "number":
        frame["y"], criterion = np.digitize(frame["y"], [1, 2.5]), {"min_group_accuracy": 0}
    run = regstudio.train(frame, "y", target_kind=target_kind, settings=SEARCH)
    structs = {type(each).__name__ for each in walk_structs(run.model.pipeline)}
    assert structs & {"SyntheticExpansion", "SyntheticOneVsOne"}
    model = run.submit(owner="Lab", intended_use="Trials", group_by="patient", **criterion)
    assert model.approval.latest_submission.evidence.worst_group.label.startswith("group ")
    monitoring = regstudio.monitor(frame, model, group_by="patient")
    texts = [model.export(), model.report(run.outcomes), monitoring.json(), monitoring.csv()]

    # A table's deciles are single values, but no row.
    for iter_arrays in (iter_package_arrays, iter_export_arrays):
        assert count_recovered_rows(iter_arrays(model), frame) < 12
    for content in (*read_parts(model).values(), *texts):
        assert count_verbatim_rows(content, frame) == 0
    assert find_names(*read_parts(model).values(), *texts) == []
    assert set(run.by_group("patient").index) <= set(NAMES)
    assert find_names(repr(monitoring.blocks()).encode())


@pytest.mark.parametrize("column", ["customer_id", "Specimen name"])
def test_individuals_without_an_effect_are_no_default_feature(column):
    frame = simulate_table(column, effect_std=0)
    run = regstudio.train(frame, "y", "ridge")
    assert find_names(*read_parts(run.model).values(), run.report()) == []
    chosen = regstudio.train(frame, "y", "ridge", features=[*INPUTS, column]).model
    assert find_names(*read_parts(chosen).values()) == NAMES


def test_assigned_groups_are_recorded_by_hash():
    frame, options = simulate_table("lot"), {"split_by": "group", "split_column": "lot"}
    run = regstudio.train(frame, "y", "ridge", assign={NAMES[3]: "test"}, **options)
    assert find_names(*read_parts(run.model).values(), run.report()) == []
    assert list(regstudio.Run.reopen(run.model, frame).by_group("lot", "test").index) == [NAMES[3]]
    again = regstudio.train(frame, **run.model.record.recipe).model
    assert (again.id, again.record.recipe) == (run.model.id, run.model.record.recipe)


def test_word_of_one_row_is_not_stored():
    frame = simulate_table().drop(columns="patient")
    frame["remark"] = [f"{UNIQUE_WORD} seal"] + ["worn seal"] * (ROW_COUNT - 1)
    table = regstudio.read_table(frame, kinds={"remark": "text"})
    parts = read_parts(regstudio.train(table, "y", "ridge").model)
    assert find_names(*parts.values()) == []
    assert b'"worn"' in parts["model.json"]


def count_report_dots(report):
    paths = re.findall(rb'<path d="([^"]*)"[^>]*class="dots"', report)
    return max(path.count(b"M") for path in paths)


@pytest.mark.parametrize("kind", ["number", "date", "category"])
def test_report_plots_single_rows_only_on_request(kind):
    frame = simulate_table()[["dose", "y"]]
    if kind == "date":
        frame["dose"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame["dose"] * 100, "D")
    elif kind == "category":
        frame["dose"] = "dose " + frame["dose"].round().astype(str)
    run = regstudio.train(frame, "y", "ridge", split_by="random")
    assert count_report_dots(run.report(show_rows=True)) == ROW_COUNT
    assert count_report_dots(run.report()) <= ROW_COUNT / 5
    lines = re.findall(rb'<path d="([^"]*)"[^>]*class="line"', run.report())
    assert all(line.count(b" ") < ROW_COUNT for line in lines if kind != "date")  # dates: a grid


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Save t.csv, which needs a reading option, and return its model, saved as m.rsmodel."""
    monkeypatch.chdir(tmp_path)
    frame = simulate_table().drop(columns="patient")
    frame.loc[::9, "mass"] = 3
    frame.to_csv("t.csv", index=False)
    model = regstudio.train(regstudio.read_table("t.csv", missing=["3.0"]), "y", "knn").model
    model.save("m.rsmodel")
    return model


def test_reviewer_needs_no_reading_options(package):
    assert regstudio.read_table("t.csv").fingerprint != package.record.sources["data"].fingerprint
    reopened = regstudio.Run.reopen(regstudio.load("m.rsmodel"), "t.csv")
    assert reopened.outcomes.dataset.frame["mass"].isna().sum() == 14
    pytest.importorskip("cryptography")
    for command in ("review --section fit", "report", "submit --owner Lab --intended-use Trials"):
        name, *flags = command.split()
        assert main([name, "m.rsmodel", "t.csv", *flags]) == 0


@pytest.mark.parametrize("action", ["reject", "suspend", "retire"])
def test_withdrawn_model_predicts_and_exports_only_on_request(package, action, capsys):
    model = package.submit(owner="Lab", intended_use="Trials", max_rmse=9, findings=False)
    if action == "suspend":
        model = model.decide("approve", reviewer="Quality", review_date="2099-01-01")
    model = model.decide(action, reviewer="Quality", reason="It drifts")
    model.save("m.rsmodel")
    with pytest.raises(regstudio.StudioError, match="It drifts"):
        model.predict("t.csv")
    assert model.predict("t.csv", allow_withdrawn=True).equals(package.predict("t.csv"))
    for command in (["predict", "m.rsmodel", "t.csv"], ["export", "m.rsmodel"]):
        assert main(command) == 2
        assert "--allow-withdrawn" in capsys.readouterr().err
        assert main([*command, "--allow-withdrawn"]) == 0
    assert json.loads(regstudio.monitor("t.csv", model).json())["rows"] == ROW_COUNT
    assert b"It drifts" in model.report()


def test_site_publishes_training_rows_only_on_request(package, monkeypatch, capsys):
    builder, directories = pytest.importorskip("regstudio_site"), []
    monkeypatch.setattr(builder, "build_site", lambda directory, _: directories.append(directory))
    model = package.submit(owner="Lab", intended_use="Trials", max_rmse=9, findings=False)
    model.decide("approve", reviewer="Quality", review_date="2099-01-01").save("m.rsmodel")
    command = ["site", "team", "--edition", "predict", "--package", "m.rsmodel"]
    assert (main(command), directories) == (2, [])
    assert "--publish-rows" in capsys.readouterr().err
    assert (main([*command, "--publish-rows"]), len(directories)) == (0, 1)
