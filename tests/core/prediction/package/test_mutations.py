import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from regstudio import Model, StudioError
from regstudio.prediction.package import archive, serialization

TEST_DIRECTORY = Path(__file__).parent


@pytest.mark.soak
@pytest.mark.cpython_only
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_mutated_file_is_rejected_or_usable():
    """Try 3% of the edits. Run mutations.py manually with FRACTION=1 to try them all."""
    process = subprocess.run(
        [
            sys.executable,
            TEST_DIRECTORY / "mutations.py",
            TEST_DIRECTORY.parents[1] / "compatibility",
            "0.03",
        ],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # each thread reserves address space
        stdout=subprocess.PIPE,
        check=True,
    )
    report = json.loads(process.stdout)
    assert report["faults"] == {}
    assert report["counts"]["refused"] > 500
    assert report["counts"]["opened"] > 100


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "message"),
    [
        ("knn", rb'"noise":[^,}]+', b'"noise":1e300', "not a valid model"),
        ("linear", rb'"typical":[^,]+', b'"typical":"text"', "a value of its kind"),
        ("dates_and_text", rb'"typical":"20[^,]+', b'"typical":"text"', "not a valid model"),
        ("linear", rb'"freedom":\d+', b'"freedom":1' + b"0" * 400, "18 digits"),
        ("linear", rb'"notes":\[]', b'"notes":' + b"[" * 99 + b"]" * 99, "nested"),
    ],
    ids=["overflow", "number", "date", "integer", "nesting"],
)
def test_known_invalid_edits_are_rejected(name, pattern, replacement, message):
    """These edits always run, because the random sample may omit them."""
    manifest, parts = archive.unpack_archive(
        (TEST_DIRECTORY.parents[1] / "compatibility" / f"{name}.rsmodel").read_bytes()
    )
    parts["model.json"], substitution_count = re.subn(
        pattern, replacement, parts["model.json"], count=1
    )
    assert substitution_count
    with pytest.raises(StudioError, match=message):
        Model.from_bytes(
            archive.pack_archive(
                serialization.compute_model_id(parts),
                manifest.disclosed_data,
                parts,
                manifest.format,
            )
        )
