"""The public API's types, as a user's type checker sees them."""

import subprocess
import sys
from pathlib import Path


def test_mypy_accepts_valid_calls_and_rejects_invalid_options():
    command = [sys.executable, "-m", "mypy", "tests/type_checks/public_api.py"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert result.returncode == 0, result.stdout + result.stderr
