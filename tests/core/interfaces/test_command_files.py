"""Tests that no subcommand destroys an existing file or an approval decision."""

import errno
import os
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import regstudio
from regstudio.data.examples import PENGUINS
from regstudio.interfaces.cli import main

pytestmark = pytest.mark.cpython_only
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes and links")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
TRAIN = f"train t.csv --target {PENGUINS.target} --model ridge"
COMPARE = f"--target {PENGUINS.target} --models linear,ridge --out cmp"
NET = "net in=t.tsv dims=1,2,1 epochs=1"
RETIRE = "decide signed.rsmodel retire --reviewer R --reason Old"


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory):
    """A directory of tables, keys and draft, approved and signed models, copied for each test."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory := tmp_path_factory.mktemp("template"))
        Path("cmp").mkdir()
        for name in ("t.csv", "other.csv", "cmp/scores.csv"):
            shutil.copyfile(PENGUINS.path, name)
        Path("t.tsv").write_text(
            "#dims\t1\t1\n" + "".join(f"{i}\t{i / 50}\n" for i in range(40)), encoding="utf-8"
        )
        Path("config").write_text("seed=1\n", encoding="utf-8")
        run = regstudio.train("t.csv", PENGUINS.target, "ridge")
        run.model.save("m.rsmodel")
        submitted = run.submit(owner="O", intended_use="Tests", max_rmse=450)
        submitted.decide("approve", reviewer="R", review_date="2400-01-01").save("approved.rsmodel")
        run_command("keygen q")
        shutil.copyfile("q.key", "secret.pem")
        run_command("sign approved.rsmodel --key q.key --out signed.rsmodel")
        run_command("sign m.rsmodel --key q.key --out signed-draft.rsmodel")
    return directory


@pytest.fixture(autouse=True)
def working_directory(template_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(template_directory, tmp_path / "work"))


@pytest.fixture
def assert_rejected(capsys):
    """A function asserting that a command fails with `message` and modifies no file."""

    def check_command(command, message):
        before = read_directory()
        run_command(command, status=2)
        assert message in capsys.readouterr().err
        assert read_directory() == before

    return check_command


@pytest.fixture
def forbid_training(monkeypatch):
    for name in (
        "interfaces.api.functions.train",
        "interfaces.api.functions.compare",
        "interfaces.cli.net.job.TrainingJob",
    ):
        monkeypatch.setattr(f"regstudio.{name}", lambda *_, **__: pytest.fail("Training started"))


def run_command(command, status=0):
    assert main(shlex.split(command)) == status


def run_process(command, stdout):
    arguments = [sys.executable, "-m", "regstudio", *shlex.split(command)]
    return subprocess.run(arguments, stdout=stdout, stderr=subprocess.PIPE, text=True)


def read_directory():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.usefixtures("forbid_training")
@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} --out t.csv",
        f"{TRAIN} --test-file other.csv --out other.csv",
        f"{TRAIN} --validation-file other.csv --out other.csv",
        f"{TRAIN} --continue m.rsmodel --out m.rsmodel",
        f"{TRAIN} --out t.csv --overwrite-approved",
        "report m.rsmodel t.csv --test-file other.csv --out other.csv",
        "report m.rsmodel --out m.rsmodel",
        "submit m.rsmodel t.csv --test-file other.csv --out other.csv",
        f"compare cmp/scores.csv {COMPARE}",
        "predict signed.rsmodel t.csv --trust q.pub --out q.pub",
        "calibrate m.rsmodel t.csv --out m.rsmodel",
        "monitor t.csv --model m.rsmodel --out t.csv",
        "import t.csv --out t.csv",
        "output m.rsmodel y --out m.rsmodel",
        f"{NET} config=config out=config",
        f"{NET} config=config out=n.bbnet outstream=config",
    ],
)
def test_overwriting_input_is_rejected_before_training(assert_rejected, command):
    assert_rejected(command, "would overwrite the input")


@posix_only
@pytest.mark.parametrize("create_link", [Path.symlink_to, Path.hardlink_to])
def test_overwriting_link_to_input_is_rejected(assert_rejected, create_link):
    create_link(Path("link"), "t.csv")
    assert_rejected("predict m.rsmodel t.csv --out link", "the input t.csv")
    assert_rejected("predict m.rsmodel link --out t.csv", "the input link")


@pytest.mark.parametrize("key", ["q.key", "secret.pem"])
def test_overwriting_private_key_is_rejected(assert_rejected, key):
    assert_rejected(f"export m.rsmodel --out {key} --overwrite-approved", "private key")
    assert_rejected(f"{NET} out=n.bbnet outstream={key}", "private key")


@pytest.mark.usefixtures("forbid_training")
@pytest.mark.parametrize("name", ["approved", "signed", "signed-draft"])
def test_overwriting_approved_or_signed_model_is_rejected_before_training(assert_rejected, name):
    shutil.copyfile(f"{name}.rsmodel", "cmp/ridge.rsmodel")
    for command in (
        f"{TRAIN} --out {name}.rsmodel",
        f"compare t.csv {COMPARE}",
        f"compare t.csv --target {PENGUINS.target} --out cmp",
        f"describe m.rsmodel --units sex=x --out {name}.rsmodel",
        f"{NET} out={name}.rsmodel",
    ):
        assert_rejected(command, "--overwrite-approved")


@pytest.mark.parametrize("command", [f"{TRAIN} --out ", "export m.rsmodel --out ", f"{NET} out="])
def test_overwrite_approved_flag_allows_overwriting_signed_model(command):
    before = Path("signed.rsmodel").read_bytes()
    run_command(f"{command}signed.rsmodel --overwrite-approved")
    assert Path("signed.rsmodel").read_bytes() != before


@posix_only
@pytest.mark.parametrize("flags", ["", "--out ./signed.rsmodel"])
def test_inplace_update_preserves_file_mode(flags):
    Path("signed.rsmodel").chmod(0o600)
    run_command(f"{RETIRE} {flags}")
    assert regstudio.load("signed.rsmodel").standing.state == "retired"
    assert stat.S_IMODE(Path("signed.rsmodel").stat().st_mode) == 0o600


def test_sign_does_not_overwrite_concurrent_decision(monkeypatch, capsys):
    from regstudio.prediction.package import signing

    def sign_after_decision(*arguments, sign=signing.sign_package):
        run_command(RETIRE)
        return sign(*arguments)

    paths = read_directory().keys()
    monkeypatch.setattr(signing, "sign_package", sign_after_decision)
    run_command("sign signed.rsmodel --key q.key", status=2)
    assert "Conflict" in capsys.readouterr().err
    assert regstudio.load("signed.rsmodel").standing.state == "retired"
    assert read_directory().keys() == paths


@pytest.mark.parametrize("successful_write_count", [0, 1])
def test_keygen_on_full_disk_leaves_no_key(assert_rejected, monkeypatch, successful_write_count):
    calls = []

    def sync_until_full(descriptor):
        calls.append(descriptor)
        if len(calls) == successful_write_count + 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", sync_until_full)
    assert_rejected("keygen new", "No space left")
    run_command("keygen new")


@pytest.mark.parametrize("name", ["q.key", "q.pub"])
def test_keygen_preserves_existing_file_of_key_pair(assert_rejected, name):
    Path(name).unlink()
    assert_rejected("keygen q", "never overwritten")


@posix_only
def test_private_key_is_created_with_mode_600(monkeypatch):
    modes = {}

    def open_and_record(*arguments, open_descriptor=os.open):
        descriptor = open_descriptor(*arguments)
        status = os.fstat(descriptor)
        modes[status.st_ino] = stat.S_IMODE(status.st_mode)
        return descriptor

    monkeypatch.setattr(os, "open", open_and_record)
    run_command("keygen new")
    assert modes[Path("new.key").stat().st_ino] == 0o600


@linux_only
@pytest.mark.parametrize(
    "command", ["predict m.rsmodel t.csv", "export m.rsmodel", "verify m.rsmodel"]
)
def test_stdout_on_full_disk_reports_error(command):
    with Path("/dev/full").open("wb") as full_device:
        result = run_process(command, full_device)
    assert result.returncode == 2
    assert result.stderr.splitlines()[-1].endswith("No space left on device.")
    assert "Traceback" not in result.stderr


@linux_only
def test_output_file_on_full_disk_reports_error(assert_rejected):
    message = "Could not write /dev/full: No space left"
    assert_rejected(f"{NET} out=n.bbnet outstream=/dev/full", message)
    assert_rejected("export m.rsmodel --out /dev/full", message)


@posix_only
def test_closed_pipe_reports_error():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        result = run_process("verify m.rsmodel", pipe)
    assert result.returncode == 141
    assert result.stderr == "regstudio: I/O error: [Errno 32] Broken pipe.\n"
