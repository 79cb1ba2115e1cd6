"""The core test suite, run on Pyodide with the pruned libraries."""

import subprocess
import sys
from pathlib import Path

import pytest

TEST_DIRECTORY = Path(__file__).parent
CORE_TESTS = sorted((TEST_DIRECTORY.parent / "core").rglob("test_*.py"))
# Each shard imports the libraries again, so use only enough shards to occupy the CPU cores.
SHARD_COUNT = 2


def run_pytest_in_pyodide(*arguments):
    command = [sys.executable, TEST_DIRECTORY / "run.py", *arguments, "-q", "--tb=short"]
    return subprocess.run(command, capture_output=True, text=True, cwd=TEST_DIRECTORY.parents[1])


def test_released_packages_and_base_layer_work_in_pyodide():
    core_directory = TEST_DIRECTORY.parent / "core"
    result = run_pytest_in_pyodide(core_directory / "compatibility", core_directory / "base")
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.soak
@pytest.mark.parametrize("shard_index", range(SHARD_COUNT))
def test_core_suite_passes_in_pyodide(shard_index):
    result = run_pytest_in_pyodide(*CORE_TESTS[shard_index::SHARD_COUNT])
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.soak
def test_assertion_in_helper_module_fails_the_run(tmp_path):
    (tmp_path / "helper.py").write_text("def check():\n    assert False\n")
    (tmp_path / "test_it.py").write_text("import helper\ndef test_it():\n    helper.check()\n")
    # Without a root directory, pytest lists the shared temporary directory, which others change.
    result = run_pytest_in_pyodide(tmp_path / "test_it.py", "--rootdir", tmp_path)
    assert result.returncode == 1
    assert "1 failed" in result.stdout
