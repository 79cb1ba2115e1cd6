"""Tests of package signatures through the approval lifecycle on the command line."""

import shutil
import subprocess
import sys
from datetime import date

import pytest

import regstudio
from regstudio import StudioError
from regstudio.data.examples import PENGUINS
from regstudio.interfaces.cli import main
from regstudio.prediction.package import archive

pytestmark = pytest.mark.cpython_only
DECIDE_ARGUMENTS = ("decide", "m.rsmodel", "--reviewer", "The reviewer")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """A CLI runner in a directory with m.rsmodel, approved and signed with team.key."""

    def run_command(*arguments, status=0):
        exit_status = main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        assert exit_status == status, captured.err
        return captured.out + captured.err

    monkeypatch.chdir(tmp_path)
    regstudio.train(PENGUINS.path, PENGUINS.target, "ridge").model.save("m.rsmodel")
    run_command("describe", "m.rsmodel", "--units", "body_mass_g=g")
    submit_flags = ("--owner", "The trainer", "--intended-use", "Weighing birds")
    run_command("submit", "m.rsmodel", PENGUINS.path, *submit_flags, "--max-rmse", 450)
    run_command(*DECIDE_ARGUMENTS, "approve", "--review-date", date.today().replace(year=2400))
    run_command("keygen", "team")
    run_command("sign", "m.rsmodel", "--key", "team.key")
    return run_command


def test_only_keys_passed_to_trust_are_trusted(cli):
    cli("keygen", "other")
    assert "was not checked" in cli("verify", "m.rsmodel")
    assert "not a trusted key" in cli("verify", "m.rsmodel", "--trust", "other.pub", status=2)
    flags = ("--trust", "other.pub", "--trust", "team.pub", "--require-approval")
    assert "signed by the trusted key" in cli("verify", "m.rsmodel", *flags)
    assert "not a public" in cli("verify", "m.rsmodel", "--trust", "team.key", status=2)
    assert "not a private" in cli("sign", "m.rsmodel", "--key", "team.pub", status=2)
    with pytest.raises(StudioError, match="not a trusted key"):
        regstudio.load("m.rsmodel", trust=[])


def test_signature_covers_approval(cli, tmp_path):
    signed_manifest, parts = archive.read_archive((tmp_path / "m.rsmodel").read_bytes())
    parts["approval.json"] = parts["approval.json"].replace(b"2400-", b"2800-")
    manifest_text = archive.read_archive(
        archive.pack_archive(
            signed_manifest.manifest.id, signed_manifest.manifest.disclosed_data, parts
        )
    )[0].text
    (tmp_path / "x").write_bytes(
        archive.write_archive(manifest_text, parts, signed_manifest.signature)
    )
    assert regstudio.load("x").approval.review_date.year == 2800
    with pytest.raises(StudioError, match="signature does not match"):
        regstudio.load("x", trust=["team.pub"])


def test_modification_removes_signature_and_warns(cli, tmp_path):
    model = regstudio.load("m.rsmodel")
    assert model.amended(name=model.record.name).to_bytes() == (tmp_path / "m.rsmodel").read_bytes()
    assert not regstudio.Model.from_bytes(model.amended(name="Mine").to_bytes()).signed
    assert "removed its signature" in cli(*DECIDE_ARGUMENTS, "suspend", "--reason", "It drifts")
    assert "not signed" in cli("verify", "m.rsmodel", "--trust", "team.pub", status=2)
    predict_arguments = ("predict", "m.rsmodel", PENGUINS.path, "--out", "p.csv")
    assert "approved and in date" in cli(*predict_arguments, "--require-approval", status=2)
    assert not (tmp_path / "p.csv").exists()
    assert "Do not rely on its predictions" in cli(*predict_arguments, "--allow-withdrawn")


def test_private_key_is_owner_only_and_never_overwritten(cli, tmp_path):
    key_path = tmp_path / "team.key"
    key_bytes = key_path.read_bytes()
    assert "never overwritten" in cli("keygen", "team", status=2)
    cli("sign", "m.rsmodel", "--key", key_path, "--out", key_path, status=2)
    cli("report", "m.rsmodel", "--out", key_path, status=2)
    assert key_path.read_bytes() == key_bytes
    assert sys.platform == "win32" or key_path.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs OpenSSL's command")
def test_openssl_verifies_signature(cli, tmp_path):
    from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

    signed_manifest = regstudio.load("m.rsmodel").seal
    r_and_s = (signed_manifest.signature.value[:32], signed_manifest.signature.value[32:])
    (tmp_path / "der").write_bytes(encode_dss_signature(*map(int.from_bytes, r_and_s)))
    command = ["openssl", "dgst", "-sha256", "-verify", "team.pub", "-signature", "der"]
    assert (
        subprocess.run(command, input=signed_manifest.text, capture_output=True).stdout
        == b"Verified OK\n"
    )
