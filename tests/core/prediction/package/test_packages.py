import io
import json
import random
import zipfile

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio import Model, StudioError
from regstudio.base.memory import Device, use_device
from regstudio.data.examples import PENGUINS
from regstudio.prediction.package import archive, serialization

FRAME = pd.read_csv(PENGUINS.path)


@pytest.fixture(scope="module")
def model():
    return regstudio.train(FRAME, PENGUINS.target, "tree").model


@pytest.fixture(scope="module")
def data(model):
    return model.to_bytes()


def read_zip_entries(data):
    with zipfile.ZipFile(io.BytesIO(data)) as zip_file:
        return {name: zip_file.read(name) for name in zip_file.namelist()}


def write_zip(entries):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as zip_file:
        for name, content in entries.items():
            zip_file.writestr(name, content)
    return buffer.getvalue()


def edit_and_rehash(data, edit):
    """Apply `edit(model_json, parts)` to the package and repack it with valid hashes."""
    manifest, parts = archive.unpack_archive(data)
    model_json = json.loads(parts["model.json"])
    edit(model_json, parts)
    parts["model.json"] = json.dumps(model_json).encode()
    return archive.pack_archive(
        serialization.compute_model_id(parts), manifest.disclosed_data, parts
    )


def make_node_edit(name, transform):
    """Return an edit that applies `transform` to the tree node array `name`."""

    def edit_nodes(model_json, parts):
        reference = model_json["predictor"]["nodes"][name]
        values = np.frombuffer(parts[reference["part"]], reference["dtype"]).copy()
        parts[reference["part"]] = transform(values).astype(values.dtype).tobytes()

    return edit_nodes


def test_manifest_lists_format_and_hash_of_every_part(data, model):
    import hashlib

    entries = read_zip_entries(data)
    manifest = json.loads(entries.pop("manifest.json"))
    assert (manifest["format"], manifest["id"]) == (2, model.id)
    assert manifest["parts"] == {
        name: hashlib.sha256(content).hexdigest() for name, content in entries.items()
    }


def test_self_test_rows_are_not_training_rows(data):
    inputs = json.loads(read_zip_entries(data)["self-test.json"])["inputs"]
    assert not set(inputs["bill_length_mm"]) & set(FRAME["bill_length_mm"].dropna())


def test_model_id_is_independent_of_name(model):
    renamed = Model.from_bytes(model.amended(name="Mine").to_bytes())
    assert (renamed.record.name, renamed.id) == ("Mine", model.id)


def test_manifest_discloses_stored_training_rows():
    knn_package = regstudio.train(FRAME, PENGUINS.target, "knn").model.to_bytes()
    manifest = json.loads(read_zip_entries(knn_package)["manifest.json"])
    assert manifest["holds"] == ["training rows", "category names"]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (make_node_edit("children", lambda values: values * 0), "without cycles"),
        (make_node_edit("children", lambda values: values + 10**6), "indices below"),
        (make_node_edit("feature", lambda values: values + 500), "indices below"),
        (make_node_edit("threshold", lambda values: values * np.nan), "finite"),
        (make_node_edit("value", lambda values: values[:-1]), "size"),
        (make_node_edit("value", lambda values: values * 1.001), "self-test"),
        (lambda model_json, _: model_json["predictor"].update(form="pickle"), "not a valid model"),
        (lambda _, parts: parts.pop("self-test.json"), "lacks 'self-test.json'"),
    ],
)
def test_invalid_model_with_valid_hashes_is_rejected(data, edit, message):
    assert Model.from_bytes(edit_and_rehash(data, lambda *_: None)).features
    with pytest.raises(StudioError, match=message):
        Model.from_bytes(edit_and_rehash(data, edit))


def test_corrupted_package_error_states_cause(data):
    entries = read_zip_entries(data)
    newer_manifest = entries["manifest.json"].replace(b'"format": 2', b'"format": 3')
    for corrupted, message in [
        (b"a,b\n1,2\n", "not a model file"),
        (data[:-40], "cannot be unpacked"),
        (write_zip({"other.txt": b""}), "no manifest"),
        (write_zip(entries | {"record.json": b"{}"}), "SHA-256 of record.json"),
        (write_zip(entries | {"extra.py": b""}), "not those that its manifest lists"),
        (
            write_zip(entries | {"manifest.json": newer_manifest}),
            "format 3.*up to format 2.*Update the studio",
        ),
    ]:
        with pytest.raises(StudioError, match=message):
            Model.from_bytes(corrupted)


def test_decompression_bomb_is_rejected_before_extraction(data):
    bomb = write_zip(read_zip_entries(data) | {"model/0.bin": bytes(20_000_000)})
    with use_device(Device("phone", 10**7)), pytest.raises(StudioError, match="budget is 10 MB"):
        Model.from_bytes(bomb)


def test_package_with_flipped_bit_is_rejected_or_loads_unchanged(data, model):
    rng, rejected_count = random.Random(0), 0
    for trial in range(400):
        flipped = bytearray(data)
        # Half of the trials hit the trailing zip central directory, which no hash covers.
        flipped[-rng.randrange(1, len(data) if trial % 2 else 900)] ^= 1 << rng.randrange(8)
        try:
            assert Model.from_bytes(bytes(flipped)).id == model.id
        except StudioError:
            rejected_count += 1
    assert rejected_count > 200
