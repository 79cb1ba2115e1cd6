"""Tests of shared-library linking in Pyodide."""

import importlib
import site
from pathlib import Path

import pytest


def test_extension_packages_import_without_undefined_symbols():
    """The site skips the undefined-symbol search when linking, so all must be resolved."""
    pyodide = pytest.importorskip("pyodide_js", reason="only Pyodide links this way")
    site_packages = Path(site.getsitepackages()[0])
    for path in site_packages.rglob("*.cpython-*.so"):
        importlib.import_module(".".join(path.relative_to(site_packages).parent.parts))
    symbols = pyodide._module.GOT.object_entries()
    assert len(symbols) > 10_000
    assert [name for name, address in symbols if address.value == -1] == []
