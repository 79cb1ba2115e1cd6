"""The part of run.py that runs inside Pyodide."""

import ctypes
import runpy
import sys
from pathlib import Path

from regstudio.base.memory import Device, use_device


def main(arguments: list[str]) -> int:
    sys.dont_write_bytecode = True
    first_path = Path(arguments[0])
    is_script = first_path.suffix == ".py" and not first_path.name.startswith("test_")
    with use_device(Device.from_browser(memory_gb=8, is_phone=False)):
        return run_script(arguments) if is_script else run_tests(arguments)


def run_script(arguments: list[str]) -> int:
    """Run the script `arguments[0]` as __main__ and return its exit code."""
    sys.argv = arguments
    sys.path.insert(0, str(Path(arguments[0]).resolve().parent))
    try:
        runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as error:
        return error.code if isinstance(error.code, int) else int(error.code is not None)
    return 0


def run_tests(arguments: list[str]) -> int:
    """Run pytest with `arguments` and return its exit code."""
    # The worker runs as under -OO, which would drop the asserts in the tests' helper modules.
    ctypes.pythonapi.PyConfig_Set(b"optimization_level", ctypes.py_object(0))
    sys.path.append("/tools")
    import pytest

    options = ["-m", "not cpython_only", "--capture=sys"]
    for plugin in ("cacheprovider", "debugging", "faulthandler"):
        options += ["-p", f"no:{plugin}"]
    return int(pytest.main([*options, *arguments]))
