"""Build information written by the site builder. It is empty outside a built site."""

import json
from functools import cache
from pathlib import Path

NUMERIC_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn")
BUILD_INFO_FILE = "built.json"
_build_info_path = Path(__file__).parents[1] / BUILD_INFO_FILE
_build_info = json.loads(_build_info_path.read_bytes()) if _build_info_path.exists() else {}

# The predict edition has neither SciPy nor training, and uses only approved models.
PREDICT_ONLY: bool = _build_info.get("edition") == "predict"
HAS_SCIPY: bool = not PREDICT_ONLY


@cache
def get_library_version(library: str) -> str:
    """Return the version of `library`, whether or not it has been imported or downloaded."""
    if _build_info:
        return _build_info["libraries"][library]
    from importlib.metadata import version

    return version(library)
