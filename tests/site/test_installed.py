"""The command, installed outside the checkout.

The package is built and installed without mocks. The dependencies and the download cache of the
current environment are reused, which saves minutes.
"""

import csv
import io
import re
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
import venv
from pathlib import Path

import pytest

from regstudio_site.files import PROJECT_ROOT
from regstudio_site.site import PARTS_MANIFEST, build_site_files


def run_command(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def build_wheel(directory):
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", PROJECT_ROOT, cwd=directory)
    return next(directory.glob("*.whl"))


def build_git_repository(directory):
    """Return the pip URL of a repository with the working tree, including uncommitted changes."""
    listing = run_command(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=PROJECT_ROOT
    )
    repository = directory / "repository"
    for name in listing.split("\0"):
        if (PROJECT_ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(PROJECT_ROOT / name, repository / name)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.org")
    for git_arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        run_command(*git, *git_arguments, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize(
    "build_source", [build_wheel, pytest.param(build_git_repository, marks=pytest.mark.soak)]
)
def test_installed_command_builds_trains_predicts_and_serves(build_source, tmp_path):
    venv_directory = tmp_path / "environment"
    venv.create(venv_directory, symlinks=True)
    paths = sysconfig.get_paths("venv", {"base": venv_directory, "platbase": venv_directory})
    python, command = (Path(paths["scripts"], name) for name in ("python", "regstudio"))
    pip = (sys.executable, "-m", "pip", "--python", python)
    run_command(*pip, "install", "--no-deps", build_source(tmp_path), cwd=tmp_path)
    # .pth files in a directory added this way are not processed, so the checkout is not importable.
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    run_command(command, "site", "out", cwd=tmp_path)
    manifest = (tmp_path / "out" / PARTS_MANIFEST).read_bytes()
    assert manifest == build_site_files()[PARTS_MANIFEST]

    table_path = "out/examples/concrete.csv"
    target = "compressive_strength"
    budget = ("--set", "seconds=2")
    run_command(
        command,
        "train",
        table_path,
        "--target",
        target,
        *budget,
        "--out",
        "m.rsmodel",
        cwd=tmp_path,
    )
    stdout = run_command(command, "predict", "m.rsmodel", table_path, cwd=tmp_path)
    rows = list(csv.DictReader(io.StringIO(stdout)))
    assert len(rows) == 1030
    assert all(float(row["lower"]) < float(row["prediction"]) < float(row["upper"]) for row in rows)

    serve_command = [command, "serve", "--port", "0"]
    with subprocess.Popen(serve_command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            with urllib.request.urlopen(url + PARTS_MANIFEST) as response:
                assert response.read() == manifest
        finally:
            server.terminate()
