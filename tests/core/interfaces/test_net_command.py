"""Tests of the `regstudio net` subcommand."""

import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from regstudio.base.progress import NULL_PROGRESS
from regstudio.exchange.bbnet.reader import read_bbnet
from regstudio.interfaces.cli import main
from regstudio.interfaces.cli.net import job, rows
from regstudio.interfaces.cli.net.arguments import read_arguments
from regstudio.interfaces.cli.net.job import HardExampleSampler, WeightNormalizer
from regstudio.models.solvers.network.trainer import TrainingArrays
from regstudio.models.solvers.network.weights import NetworkWeights

pytestmark = pytest.mark.cpython_only

X = np.random.default_rng(0).normal(size=(400, 16)) * 3 + 40
X[:, 15] = 1234.5
Y = np.tanh((X[:, :2] - 40) / 3) / 2
DEFAULTS = ["in=t.tsv", "out=n.bbnet", "dims=16,10,6,2", "epochs=4", "batch=32"]


def write_tsv(name, *columns, header="#dims\t16\t2"):
    np.savetxt(name, np.column_stack(columns), "%.6f", "\t", header=header, comments="")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_tsv("t.tsv", X, Y)


def run_net(*arguments, defaults=DEFAULTS):
    """Run `regstudio net` and return the network that it writes to n.bbnet."""
    assert main(["net", *defaults, *arguments]) == 0
    return read_bbnet(Path("n.bbnet").read_bytes(), "n.bbnet")


def fit_predict(*arguments):
    return run_net(*arguments).compute_outputs(X)


def test_net_learns_from_unscaled_inputs_and_ignores_constant_column(capsys):
    layers = run_net(
        "EPOCHS=40", "--alpha=.01", "-Xmx4g", "simd", "threads=2", "batch=300", "batch=32"
    )
    assert np.mean((layers.compute_outputs(X) - Y) ** 2) < 0.05 * Y.var()
    assert not layers.matrices[0][15].any()
    assert layers.unit_activations == (("tanh",) * 10, ("tanh",) * 6, ("rslog",) * 2)
    assert "not needed here, and so ignored: xmx4g and simd" in capsys.readouterr().err


PARAMETER_OVERRIDES = [
    "seed=2",
    "lr=0.01",
    "wd=0.1",
    "batch=7",
    "epochs=5",
    "vfraction=0",
    "final=linear",
]
PARAMETER_OVERRIDES += ["hidden=SIG,bell", "density=0.5", "density1=0.5", "normalize", "pad8=t"]


@pytest.mark.parametrize("override", PARAMETER_OVERRIDES)
def test_parameter_changes_outputs_deterministically(override):
    actual = fit_predict(override)
    assert (actual == fit_predict(override)).all()
    assert (actual != fit_predict()).any()


def test_net_does_not_import_pandas():
    script = (
        "import sys; from regstudio.interfaces.cli.net import command, job; "
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_nested_config_files_set_parameters_and_log_file(capsys):
    Path("a").write_text("# remark\nseed=5\n\nconfig=b\n")
    Path("b").write_text("lr=0.02\noutstream=log\nprintexecuting=f\n")
    actual = fit_predict("config=a")
    assert capsys.readouterr().err == ""
    assert Path("log").read_text().startswith("Training")
    assert (actual == fit_predict("seed=5", "lr=0.02")).all()


def test_pruned_edges_form_blocks_and_stay_zero_after_resuming():
    pruned = run_net("density=0.5", "density1=0.3", "edgeblock=4", "pad8", "hidden=tanh,swish")
    assert pruned.widths == [16, 16, 8, 2]
    blocks = (pruned.matrices[1][:-1] != 0).reshape(4, 4, 8)
    assert (blocks.all(axis=1) == blocks.any(axis=1)).all()
    assert not blocks.all()
    assert pruned.matrices[2].all()
    resume_arguments = ["in=t.tsv", "out=n.bbnet", "netin=n.bbnet"]
    assert (
        run_net("epochs=0", defaults=resume_arguments).compute_outputs(X)
        == pruned.compute_outputs(X)
    ).all()
    resumed = run_net("epochs=2", "vfraction=0", "lr=1e-4", defaults=resume_arguments)
    assert resumed.unit_activations == pruned.unit_activations
    for before, after in zip(pruned.matrices, resumed.matrices, strict=True):
        assert ((before == 0) == (after == 0)).all()
        assert (before != after).any()


def test_validation_rows_are_excluded_from_training_and_scaling():
    samples = job.TrainingJob(read_arguments([*DEFAULTS, "vfraction=0.25"]), NULL_PROGRESS).samples
    training, validation = samples.training.inputs[:, :15], samples.validation.inputs[:, :15]
    assert (len(training), len(validation)) == (300, 100)
    np.testing.assert_allclose(training.mean(axis=0), 0, atol=1e-5)
    np.testing.assert_allclose(training.std(axis=0), 1, atol=1e-5)
    first_column = (
        np.append(training[:, 0], validation[:, 0]) / samples.inverse_scale[0] + samples.center[0]
    )
    np.testing.assert_allclose(np.sort(first_column), np.sort(X[:, 0]), atol=1e-4)


def test_epoch_with_lowest_validation_error_is_saved(capsys):
    write_tsv("v.tsv", X, -Y)
    error = ((fit_predict("valin=v.tsv", "epochs=8") + Y) ** 2).sum(axis=1).mean()
    log = [line.split() for line in capsys.readouterr().err.splitlines()]
    epoch_errors = [float(tokens[4].split("=")[1]) for tokens in log if tokens[0] == "epoch"]
    assert error == pytest.approx(min(epoch_errors), rel=1e-3)
    assert min(epoch_errors) < epoch_errors[-1]


def test_sample_weights_determine_fit_to_conflicting_rows():
    weights = np.tile([9, 1], 200)
    write_tsv(
        "t.tsv", X * 0, weights, np.tile([[1, 0], [0, 1]], (200, 1)), header="#dims\t16\t2\t1"
    )
    actual = fit_predict("final=linear", "epochs=30", "lr=0.02", "vfraction=0")
    np.testing.assert_allclose(actual[0], [0.9, 0.1], atol=0.03)


def test_hard_example_sampler_selects_unvisited_then_highest_error_rows():
    class ZeroNetwork:
        def compute_outputs(self, inputs):
            return np.zeros((len(inputs), 1))

    sampler = HardExampleSampler(
        TrainingArrays(np.zeros((4, 1)), np.array([[0.1], [0.5], [0.2], [0.9]])), 2
    )
    for epoch, expected in enumerate(([0, 1], [2, 3], [3, 1]), 1):
        selected_rows = sampler.select_rows()
        assert selected_rows.tolist() == expected
        sampler.update_priorities(selected_rows, epoch, ZeroNetwork())
    assert (fit_predict("sort", "setsize=50") != fit_predict("setsize=50")).any()


def test_weight_normalizer_matches_definition():
    weights = NetworkWeights([3, 1])
    weights.flat[:] = [1, 0, 5, 7]
    normalizer = WeightNormalizer(weights, 0.5, 1e-4)
    normalizer()
    normalizer()
    assert weights.flat.tolist() == [0, 0, 3, 7]


def test_sigint_saves_best_epoch(monkeypatch, capsys):
    def interrupt_at_epoch_2(rate, epoch, epochs):
        if epoch == 2:
            signal.raise_signal(signal.SIGINT)
        return rate

    monkeypatch.setattr(job, "compute_cosine_decay", interrupt_at_epoch_2)
    run_net("epochs=1000")
    assert "Ran 3 epochs, and kept epoch 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "line", "message"),
    [
        ("epocs=3", "", "no parameter “epocs”. Did you mean “epochs”?"),
        ("valin=v vfraction=0.2", "", "not both"),
        ("out=t.tsv", "", "different files"),
        ("ow=f", "", "exists already"),
        ("batch=0", "", "(batch) must be"),
        ("hidden=relu", "", "no activation “relu”"),
        ("final=sig", "", "reaches only from 0 to 1"),
        ("dims=15,4,2", "", "declares 16 inputs"),
        ("lr=1e9 final=linear", "", "Diverged"),
        ("", "1\t2", "Line 402 of “t.tsv” has 2 tab-separated values, not 18"),
        ("", "1\t" * 18 + "1", "Line 402 of “t.tsv” has 19"),
        ("", "1\t" * 17 + "NaN", "Line 402 of “t.tsv” has “NaN” in column 18"),
        ("", "1\t" * 17 + "1e40", "Line 402 of “t.tsv” has “1e40”"),
        ("", "1\t\t" + "1\t" * 15 + "1", "Line 402 of “t.tsv” has “” in column 2"),
    ],
)
def test_invalid_input_reports_error_and_preserves_output_file(
    arguments, line, message, capsys, monkeypatch
):
    monkeypatch.setattr(rows, "BLOCK_BYTES", 1000)
    Path("t.tsv").write_text(Path("t.tsv").read_text() + line)
    Path("n.bbnet").write_text("earlier")
    assert main(["net", *DEFAULTS, *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert Path("n.bbnet").read_text() == "earlier"
