"""Tests of importing and exporting `.bbnet` files and reading `#dims` tables."""

import gzip

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio import StudioError
from regstudio.exchange.bbnet import tokens
from regstudio.exchange.bbnet.reader import read_bbnet
from regstudio.interfaces.cli.net import rows

HEADER = "##bbnet\n#concise\n#layers 2\n#dims 2 1\n"
LINEAR_NETWORK = HEADER + "#coding A48\nC3 LINEAR o0000 oP000 308000\n"


def make_frame(row_count=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(50, 9, row_count), "b": rng.random(row_count), "c": 7.5})
    return frame.assign(u=frame.a / 5 + frame.b, v=np.sin(3 * frame.b) / 2 + 0.4)


def train_network(frame=None, target=("u", "v"), settings=None, **options):
    """Return a small network trained on every column of `frame` except u and v."""
    settings = {"hidden": [9, 5], "epochs": 3, "activation": "tanh"} | (settings or {})
    frame = make_frame() if frame is None else frame
    features = [name for name in frame if name not in "uv"]
    return regstudio.train(
        frame, target, "network", settings, features, interval="uncorrected", **options
    ).model


@pytest.mark.parametrize(
    "name", ["dense", "multi", "multi.sparse-index", "multi.sparse-hex-decimal"]
)
def test_imported_network_matches_bbtools_outputs(reference, name):
    model = regstudio.load(reference / "bbnet" / f"{name}.bbnet")
    model = regstudio.Model.from_bytes(model.to_bytes())
    values = np.loadtxt(reference / "bbnet" / f"{name.split('.')[0]}.expected.tsv")
    x, expected = np.split(values, [len(model.features)], axis=1)
    results = model.predict(pd.DataFrame(x, columns=model.features))
    np.testing.assert_allclose(results.filter(like="prediction"), expected, atol=1e-5, rtol=0)
    assert (results.status == "ok").all()
    assert results.filter(like="lower").isna().all(axis=None)


def test_imported_network_supports_calibration_and_warm_start(reference):
    model, data = (
        regstudio.load(reference / "bbnet/multi.bbnet"),
        reference / "bbnet/multi.train.tsv",
    )
    expected = model.predict(data).filter(like="prediction")
    for derived_model in (
        model.calibrated(data),
        regstudio.train(data, parent=model, settings={"epochs": 0}).model,
    ):
        results = derived_model.predict(data)
        pd.testing.assert_frame_equal(results.filter(like="prediction"), expected)
        assert np.isfinite(results.filter(like="lower")).all(axis=None)


@pytest.mark.parametrize(
    ("value", "token"), [(0, "0"), (0.5, "o0000"), (-1, "2oP000"), (-2.5, "308000")]
)
def test_a48_encoding_round_trips(value, token):
    assert (tokens.encode_a48(value), tokens.decode_a48(token)) == (token, value)


def test_gzip_and_crlf_are_supported():
    model = regstudio.Model.from_bytes(gzip.compress(LINEAR_NETWORK.replace("\n", "\r\n").encode()))
    assert model.predict(pd.DataFrame({"x1": [1], "x2": [2]})).prediction[0] == 0.5 + 1 - 2.5 * 2


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (HEADER, "cell 3 are missing"),
        (HEADER + "C3 RELU 0 1 2", "Line 5"),
        (HEADER + "C3 TANH 0 1", "1 weights, not 2"),
        (HEADER + "C3 TANH 0 nan 1", "not a finite number"),
        (HEADER + "#sparse\nI3 2\nW3 TANH 0 1", "do not rise"),
        (LINEAR_NETWORK + "C3 LINEAR 0 0 0", "twice"),
        (HEADER + "#scale 2", "no .bbnet header"),
        ("##bbnet\n#dims 99999 99999 1", "more than 1,000,000 parameters"),
    ],
)
def test_invalid_file_raises_with_reason(text, reason):
    with pytest.raises(StudioError, match=reason):
        regstudio.Model.from_bytes(text.encode())


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        (("u", "v"), {"activation": "mix", "mix": list(tokens.ACTIVATION_TOKENS), "density": 0.3}),
        ("v", {"output": "sigmoid"}),
    ],
)
def test_export_accepts_unscaled_inputs_with_constant_column(target, settings):
    model, frame = train_network(target=target, settings=settings), make_frame(30)
    layers = read_bbnet(model.export("bbnet"), "export")
    expected = model.predict(frame).filter(like="prediction")
    np.testing.assert_allclose(
        layers.compute_outputs(frame[model.features].to_numpy()), expected, atol=1e-5
    )
    nonzero_mask = model.pipeline.predictor.members[0].matrices[1] != 0
    assert ((layers.matrices[1] != 0) == nonzero_mask).all()
    assert nonzero_mask.all() == ("density" not in settings)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"settings": {"activation": "relu"}}, "activation relu"),
        ({"settings": {"uncertainty": "ensemble"}}, "ensemble"),
        ({"transform": "log"}, "transform"),
        ({"frame": make_frame().assign(c=["p", "q"] * 60)}, "“c”"),
        ({"frame": make_frame().assign(b=lambda rows: rows.b + 1e7)}, "differs from the model"),
    ],
)
def test_unsupported_model_export_raises(options, reason, tmp_path):
    with pytest.raises(StudioError, match=reason):
        train_network(**options).export("bbnet", tmp_path / "n.bbnet")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("header", ["#dims\t2\t2\t1", "#dims 2 2 1"])
def test_dims_header_assigns_column_roles(header):
    body = "".join(f"{i}\t{i * i % 7}\t{1 + i % 3}\t{i % 5}\t{i % 4}\n" for i in range(40))
    parsed_table = regstudio.read_table(f"# made up\n{header}\n\n{body}# the end\n".encode())
    assert list(parsed_table.frame) == ["x1", "x2", "weight", "y1", "y2"]
    assert parsed_table.frame.index[[0, -1]].tolist() == [4, 43]
    run = regstudio.train(parsed_table, "y1", "network", {"epochs": 1}, interval="uncorrected")
    assert not {"weight", "y2"} & set(run.model.features)
    assert run.model.record.recipe["weights"] == "weight"


def test_header_names_columns_and_count_mismatch_raises():
    text = b"#inputs\t1\n#outputs\t1\n##load\tsag\n1\t2\n3\t4\n"
    assert regstudio.read_table(text).frame.to_dict("list") == {"load": [1, 3], "sag": [2, 4]}
    with pytest.raises(StudioError, match="declares 4 columns"):
        regstudio.read_table(b"#dims 3 1\n1\t2\n")


@pytest.mark.parametrize("encode_bytes", [bytes, gzip.compress])
def test_streamed_rows_match_file_contents(encode_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_BYTES", 200)
    values = np.random.default_rng(0).lognormal(0, 9, (300, 4)) * [1, -1, 1, 1]
    lines = ["\t".join(map(repr, row)) for row in values.tolist()]
    lines[150], values[150] = ".5\t-007\t+3\t2.\r\n# remark\n", [0.5, -7, 3, 2]
    (tmp_path / "t").write_bytes(encode_bytes("\n".join(["#dims 2 1 1", *lines]).encode()))
    inputs, targets = rows.load_rows(str(tmp_path / "t"), 2, 1)
    np.testing.assert_array_equal(inputs[:, :2], values[:, :2].astype(np.float32))
    np.testing.assert_array_equal(targets, values[:, [3, 2]].astype(np.float32))
