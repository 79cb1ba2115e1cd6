"""Tests of `write_file`, `write_zip` and `Model.save`."""

import os
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import regstudio
from regstudio import StudioError
from regstudio.base import files
from regstudio.base.files import write_file
from regstudio.base.zip_files import write_zip
from regstudio.data.examples import PENGUINS

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and signals")
APPROVAL = {"reviewer": "Reviewer", "review_date": "2400-01-01"}


@pytest.fixture(autouse=True)
def path(tmp_path, monkeypatch):
    """Change to a temporary directory and return a file in it that contains `b"old"`."""
    monkeypatch.chdir(tmp_path)
    Path("file").write_bytes(b"old")
    return Path("file")


@pytest.fixture(scope="module")
def run():
    return regstudio.train(PENGUINS.path, PENGUINS.target, "ridge")


@pytest.fixture(scope="module")
def approved_model(run):
    return run.submit(owner="Owner", intended_use="Tests", max_rmse=450).decide(
        "approve", **APPROVAL
    )


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o666, 0o755])
def test_write_file_preserves_mode(path, mode):
    path.chmod(mode)
    write_file(path, b"new")
    assert stat.S_IMODE(path.stat().st_mode) == mode
    assert read_directory() == {"file": b"new"}


@posix_only
def test_write_file_follows_symbolic_link(path):
    Path("link").symlink_to(path)
    write_file("link", b"new")
    assert Path("link").is_symlink()
    assert path.read_bytes() == b"new"


def test_write_file_syncs_all_data_before_rename(path, monkeypatch):
    calls = []
    monkeypatch.setattr(
        os, "fsync", lambda fd: calls.append((os.fstat(fd).st_size, path.read_bytes()))
    )
    write_file(path, b"longer")
    assert calls == [(6, b"old")]


@pytest.mark.parametrize("function_name", ["fsync", "replace"])
def test_write_error_leaves_directory_unchanged(path, monkeypatch, function_name):
    def raise_error(*_):
        raise OSError(0, "No space left")

    monkeypatch.setattr(os, function_name, raise_error)
    with pytest.raises(StudioError, match="Could not write file: No space left"):
        write_file(path, b"new")
    assert read_directory() == {"file": b"old"}


@posix_only
@pytest.mark.cpython_only
def test_sigterm_is_deferred_until_write_completes():
    code = (
        "import os, signal; from regstudio.base.files import write_file;"
        "os.fsync = lambda _: signal.raise_signal(signal.SIGTERM); write_file('file', b'new')"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == -15
    assert read_directory() == {"file": b"new"}


def test_concurrent_modification_raises_conflict(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: path.write_bytes(b"other"))
    with pytest.raises(StudioError, match="Conflict"):
        write_file(path, b"new", expected_content=b"old")
    assert read_directory() == {"file": b"other"}


def test_write_file_rechecks_content_after_acquiring_lock(path, monkeypatch):
    def finish_other_write(_):
        path.write_bytes(b"other")
        Path(".file.lock").unlink()

    Path(".file.lock").touch()
    monkeypatch.setattr(files.time, "sleep", finish_other_write)
    with pytest.raises(StudioError, match="changed file after it was read"):
        write_file(path, b"new", expected_content=b"old")
    assert read_directory() == {"file": b"other"}


def test_lock_timeout_error_names_lock_file(path, monkeypatch):
    Path(".file.lock").touch()
    monkeypatch.setattr(files, "LOCK_TIMEOUT_SECONDS", 0)
    with pytest.raises(StudioError, match=r"delete .*\.file\.lock"):
        write_file(path, b"new")
    assert read_directory() == {"file": b"old", ".file.lock": b""}


def test_overwriting_approved_model_requires_overwrite_approved(path, run, approved_model):
    path.unlink()
    approved_model.save(path)
    for write in (run.model.save, lambda path: approved_model.export("python", path)):
        with pytest.raises(StudioError, match="overwrite_approved=True"):
            write(path)
    assert path.read_bytes() == approved_model.to_bytes()
    approved_model.export("python", path, overwrite_approved=True)
    assert path.read_bytes() == approved_model.export()
    path.unlink()
    approved_model.save(path)
    run.model.save(path, overwrite_approved=True)
    assert regstudio.load(path).standing.state == "draft"


def test_save_overwrites_earlier_version_of_same_model(path, approved_model):
    path.unlink()
    approved_model.save(path)
    renewed = regstudio.load(path).decide("approve", **APPROVAL)
    renewed.save(path)
    renewed.decide("retire", reviewer="Reviewer", reason="Old").save(path)
    assert regstudio.load(path).standing.state == "retired"


def test_saving_stale_model_raises_conflict(path, approved_model):
    path.unlink()
    approved_model.save(path)
    stale = regstudio.load(path)
    regstudio.load(path).decide("retire", reviewer="Reviewer", reason="Old").save(path)
    with pytest.raises(StudioError, match="Conflict"):
        stale.decide("approve", **APPROVAL).save(path)
    assert regstudio.load(path).standing.state == "retired"


@pytest.mark.parametrize("action", ["suspend", "retire"])
def test_saving_in_memory_model_cannot_revert_later_decision(path, run, approved_model, action):
    path.unlink()
    approved_model.save(path)
    regstudio.load(path).decide(action, reviewer="Reviewer", reason="Drift").save(path)
    expected = path.read_bytes()
    for model in (approved_model, run.model):
        with pytest.raises(StudioError, match="overwrite_approved=True"):
            model.save(path)
    assert path.read_bytes() == expected


def test_save_and_export_do_not_overwrite_other_file_types(path, run):
    table_path = Path("table.csv")
    table_path.write_text("x,y\n1,2\n")
    with pytest.raises(StudioError, match="not a model file"):
        run.model.save(table_path)
    run.model.save("draft.rsmodel")
    with pytest.raises(StudioError, match="is a model file"):
        run.model.export("python", "draft.rsmodel")
    assert table_path.read_text() == "x,y\n1,2\n"
    assert regstudio.load("draft.rsmodel").id == run.model.id


def test_write_zip_preserves_entry_order_and_modes(path):
    path.write_bytes(write_zip({"b": b"1", "a": b"2"}, 6, {"a": 0o100755, "b": 0o100644}))
    with zipfile.ZipFile(path) as archive:
        entries = [(e.filename, e.external_attr >> 16, e.date_time[0]) for e in archive.infolist()]
    assert entries == [("b", 0o100644, 1980), ("a", 0o100755, 1980)]
