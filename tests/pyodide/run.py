"""Run tests or a script inside Pyodide under Node, on the bundles that the site ships.

python tests/pyodide/run.py                        all of tests/core
python tests/pyodide/run.py FILE... [OPTION...]    pytest, with these arguments
python tests/pyodide/run.py SCRIPT.py [ARG...]     any file not named test_*.py, as a script
"""

import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from regstudio_site.files import prefix_paths, read_directory, write_directory
from regstudio_site.runtime import build_runtime_files

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
PROJECT_ROOT = SCRIPT_DIRECTORY.parents[1]
# These are pure Python, so the installed copies work in Pyodide too.
PYTEST_PACKAGES = ("pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments")


def run_in_pyodide(arguments: list[str], **options) -> subprocess.CompletedProcess:
    """Run inside.py with `arguments` in Pyodide, with the host's file system mounted at /host.

    `options` are passed to `subprocess.run`.
    """
    with tempfile.TemporaryDirectory() as site_directory:
        files = prefix_paths("runtime", build_runtime_files()) | {
            "runtime.js": (PROJECT_ROOT / "web" / "runtime.js").read_bytes(),
            "package.json": b'{"type": "module"}',
            "tools/py.py": Path(importlib.util.find_spec("py").origin).read_bytes(),
        }
        for name in PYTEST_PACKAGES:
            package_directory = Path(importlib.util.find_spec(name).origin).parent
            files |= prefix_paths(f"tools/{name}", read_directory(package_directory))
        write_directory(Path(site_directory), files)
        job = {
            "site": site_directory,
            "mounts": {"/host": PROJECT_ROOT.anchor, "/tools": f"{site_directory}/tools"},
            "cwd": _to_mounted_path(Path.cwd()),
            "entry": _to_mounted_path(SCRIPT_DIRECTORY / "inside.py"),
            "argv": [_to_mounted_path(Path(a)) if Path(a).is_absolute() else a for a in arguments]
            or [_to_mounted_path(PROJECT_ROOT / "tests" / "core")],
        }
        return subprocess.run(["node", SCRIPT_DIRECTORY / "host.mjs", json.dumps(job)], **options)


def _to_mounted_path(path: Path) -> str:
    return f"/host/{path.relative_to(path.anchor).as_posix()}"


if __name__ == "__main__":
    sys.exit(run_in_pyodide(sys.argv[1:]).returncode)
