import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio.data.examples import CONCRETE, PENGUINS
from regstudio.interfaces.cli import main
from regstudio.interfaces.cli.parser import build_parser

pytestmark = pytest.mark.cpython_only
TRAIN_ARGUMENTS = ("train", CONCRETE.path, "--target", CONCRETE.target)


@pytest.fixture
def cli(capsys):
    """A function that runs the CLI, asserts its exit status and returns the captured output."""

    def run_command(*arguments, status=0):
        exit_status = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert exit_status == status, captured.err
        return captured

    return run_command


@pytest.fixture
def package(cli, tmp_path):
    cli(*TRAIN_ARGUMENTS, "--model", "forest", "--set", "trees=30", "--out", tmp_path / "m.rsmodel")
    return tmp_path / "m.rsmodel"


def test_cli_and_api_train_identical_model(cli):
    flags = ["--model", "network", "--set", "hidden=8,4", "--set", "epochs=3"]
    flags += ["--seed", "4", "--level", ".9"]
    flags += ["--split", "60,20,20", "--features", "cement,age", "--drop-duplicates"]
    actual = json.loads(cli(*TRAIN_ARGUMENTS, *flags, "--json").out)
    run = regstudio.train(
        CONCRETE.path,
        CONCRETE.target,
        "network",
        {"hidden": [8, 4], "epochs": 3},
        ["cement", "age"],
        seed=4,
        level=0.9,
        split=(60, 20, 20),
        drop_duplicates=True,
    )
    assert (actual["id"], actual["metrics"]) == (run.model.id, run.metrics)


def test_ranges_flag_sets_search_range(cli):
    flags = ["--model", "tree", "--search", "grid", "--ranges", "depth=2,3", "--json"]
    assert json.loads(cli(*TRAIN_ARGUMENTS, *flags).out)["recipe"]["settings"]["depth"] == 3


def test_predict_appends_predictions_to_input_columns(cli, package):
    actual = pd.read_csv(io.StringIO(cli("predict", package, CONCRETE.path).out))
    inputs = pd.read_csv(CONCRETE.path)
    pd.testing.assert_frame_equal(actual.iloc[:, : inputs.shape[1]], inputs)
    expected = regstudio.load(package).predict(inputs)
    np.testing.assert_allclose(actual[["prediction", "lower"]], expected[["prediction", "lower"]])


def test_verify_template_and_review_read_package(cli, package):
    assert "is intact" in cli("verify", package).out
    assert cli("template", package).out.startswith("cement,blast_furnace_slag,")
    assert "cement" in cli("review", package, CONCRETE.path, "--section", "explanation").out
    package.write_bytes(package.read_bytes()[:-5])
    assert "damaged" in cli("verify", package, status=2).err


def test_inspect_reports_column_kinds_and_missing_counts(cli):
    columns = json.loads(cli("inspect", PENGUINS.path, "--json").out)["columns"]
    assert [
        (column["kind"], column["missing"]) for column in columns if column["name"] == "sex"
    ] == [("category", 11)]


def test_compare_ranks_models_with_baseline_and_saves_them(cli, tmp_path):
    cli("compare", *TRAIN_ARGUMENTS[1:], "--models", "linear,forest", "--out", tmp_path / "all")
    ranking = pd.read_csv(tmp_path / "all/scores.csv")["Model"].tolist()
    assert ranking == ["Random forest", "Linear regression", "Predict the mean"]
    assert regstudio.load(tmp_path / "all/linear.rsmodel").record.family == "Linear regression"


def test_ambiguous_date_error_names_date_order_flag(cli, tmp_path):
    path = tmp_path / "days.csv"
    path.write_text(
        "when,y\n"
        + "".join(
            f"0{day}/0{month}/2024,{day * month}\n" for day in (1, 2, 3) for month in (4, 5, 6)
        )
    )
    arguments = ("train", path, "--target", "y", "--model", "linear")
    assert "--date-order when=dmy" in cli(*arguments, status=2).err
    cli(*arguments, "--date-order", "when=dmy")


def test_input_files_are_never_overwritten(cli, package):
    original_bytes = package.read_bytes()
    assert "overwrite" in cli("predict", package, CONCRETE.path, "--out", package, status=2).err
    cli("train", CONCRETE.path, "--target", "nothing", "--out", package, status=2)
    assert package.read_bytes() == original_bytes


def test_inspect_prints_no_terminal_escape_sequences(cli, tmp_path):
    (tmp_path / "t.csv").write_text("a\x1b[2Jb,y\n1,2\n3,4\n")
    assert "\x1b" not in cli("inspect", tmp_path / "t.csv").out


def test_estimate_prints_cost_and_saves_no_model(cli, tmp_path):
    flags = ["--model", "tree", "--search", "lhs", "--samples", 5, "--estimate"]
    actual = json.loads(
        cli(*TRAIN_ARGUMENTS, *flags, "--json", "--out", tmp_path / "m.rsmodel").out
    )
    expected = regstudio.estimate_cost(
        CONCRETE.path, CONCRETE.target, "tree", search="lhs", samples=5
    )
    assert (actual["candidates"], actual["seconds"], actual["memory"]) == (
        5,
        expected.seconds,
        expected.memory,
    )
    assert not list(tmp_path.iterdir())
    assert cli(*TRAIN_ARGUMENTS, *flags).out.startswith("5 candidates on ")


def test_each_subcommand_maps_to_matching_handler():
    (subparsers,) = (action.choices for action in build_parser()._actions if action.choices)
    for name, subparser in subparsers.items():
        import_handlers, subcommand = subparser.get_default("handler")
        assert import_handlers()[subcommand].__name__ == f"run_{name}"


def list_imported_modules(*arguments):
    """Return the names of the modules that the CLI imports when run with `arguments`."""
    command = [sys.executable, "-X", "importtime", "-m", "regstudio", *map(str, arguments)]
    stderr = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip() for line in stderr.splitlines()}


def test_help_and_predict_import_only_required_modules(package):
    assert not list_imported_modules("--help") & {"numpy", "pandas"}
    predict_modules = list_imported_modules("predict", package, CONCRETE.path)
    unused_modules = {
        f"regstudio.{name}" for name in ("training", "models", "review.report", "review.rules")
    }
    assert predict_modules & {"pandas", "scipy", "sklearn", *unused_modules} == {"pandas"}
