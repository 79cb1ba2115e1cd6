from pathlib import Path

import pytest

REFERENCE_DIRECTORY = Path(__file__).resolve().parents[2] / "shared" / "reference"


@pytest.fixture(scope="session")
def reference():
    """Return the directory of reference results from other software, outside the repository."""
    if not REFERENCE_DIRECTORY.is_dir():
        pytest.skip("../shared/reference is absent")
    return REFERENCE_DIRECTORY
