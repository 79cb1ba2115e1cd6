"""A stub of the bridge for test_worker.py. A request is a Python expression."""

import json
from pathlib import Path

PRELOAD_MODULES = ("scipy.linalg", "sklearn.tree")


def handle_request(request, emit, stop_requested):
    files = {path.name: path.read_bytes() for path in Path("/files").iterdir()}
    result = eval(request, {"files": files, "emit": emit, "stop_requested": stop_requested})
    return ("null", result) if isinstance(result, bytes) else (json.dumps(result), None)
