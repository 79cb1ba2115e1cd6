"""Escaped cells are not evaluated as spreadsheet formulas under any delimiter."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import regstudio

LABELS = ["x;=1+1;", "x\t=1+1", "x,=1+1,", "x\n=1+1\ny", 'x;"=1+1";', "x; =1+1;", "=1+1", "a, -b"]


@pytest.fixture(scope="module")
def frame():
    columns = {"a;=1+1;": LABELS * 12, "b,=1+1,": range(96), "c\t=1+1": LABELS[::-1] * 12}
    return pd.DataFrame(columns).assign(y=[10 * (i % 8) + i * i % 7 for i in range(96)])


@pytest.fixture(scope="module")
def model(frame):
    return regstudio.train(frame, "y", "ridge", features=list(frame)[:2], split_by="random").model


def predict_csv(model, frame, separator):
    return model.answer(frame.to_csv(sep=separator, index=False).encode()).csv()


@pytest.mark.parametrize("separator", ",;\t")
def test_escaped_predictions_round_trip(model, frame, separator):
    actual = model.predict(predict_csv(model, frame, separator))
    expected = model.predict(frame)
    assert actual["prediction"].tolist() == expected["prediction"].tolist()
    assert actual["status"].tolist() == expected["status"].tolist()


@pytest.fixture
def script_output(model, frame, tmp_path):
    """Export `model` as a script, run it on `frame` and return its stdout."""
    model.export("python", tmp_path / "model.py")
    frame.to_csv(tmp_path / "input.csv", index=False)
    return subprocess.check_output([sys.executable, "model.py", "input.csv"], cwd=tmp_path)


@pytest.mark.cpython_only
def test_exported_script_escapes_formulas(script_output):
    assert script_output.startswith(b"a;'=1+1;,")
    assert b"\nx\t'=1+1," in script_output


@pytest.mark.cpython_only
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_exported_script_reports_full_disk(script_output, tmp_path):
    command = [sys.executable, "model.py", "input.csv"]
    with Path("/dev/full").open("wb") as full_device:
        result = subprocess.run(command, cwd=tmp_path, stdout=full_device, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (2, b"[Errno 28] No space left on device\n")


@pytest.mark.cpython_only
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_detects_no_formula_in_escaped_output(model, frame, script_output, tmp_path):
    contents = {
        f"predict{ord(separator)}": predict_csv(model, frame, separator) for separator in ",;\t"
    }
    contents |= {"script": script_output, "template": model.template()}
    contents["unescaped"] = frame.to_csv(index=False).encode()
    for name, content in contents.items():
        (tmp_path / f"{name}.csv").write_bytes(content)
    for delimiters in ("44", "59", "9", "44/59/9"):
        output_directory = tmp_path / delimiters.replace("/", "-")
        command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"]
        command += ["--headless", f"--infilter=CSV:{delimiters},34,76", "--convert-to", "fods"]
        command += ["--outdir", output_directory, *(f"{name}.csv" for name in contents)]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        sheets = {name: (output_directory / f"{name}.fods").read_bytes() for name in contents}
        assert [name for name in sheets if b"table:formula=" in sheets[name]] == ["unescaped"]
