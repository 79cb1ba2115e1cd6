"""Removal of unused files from the libraries.

Only entire file types and subpackages are removed. Pruning by traced imports would lose data files
and lazy imports. The core's tests run on the pruned libraries (tests/pyodide).
"""

import fnmatch
import re

from regstudio_site.files import Files

_DEVELOPMENT_PATTERNS = """
    */tests/* */conftest.py */include/* */src/*.h */_build_utils/* */_pyinstaller/* *meson.build
    *.pyi *.pyx *.pxd *.pxi *.tp *.in *.c *.cpp *.h *.hpp *.a *.f *.f90 *.md *.rst *.toml
    *.dist-info/RECORD *.dist-info/licenses/* *.dist-info/sboms/*
"""
_UNUSED_STDLIB_PATTERNS = """
    wsgiref/* xmlrpc/* dbm/* http/server.py http/cookiejar.py ftplib.py imaplib.py mailbox.py
    poplib.py smtplib.py optparse.py pickletools.py _pydatetime.py _pyio.py _pyrepl/[!_p]*
    doctest.py pdb.py plistlib.py trace.py modulefinder.py wave.py compileall.py symtable.py
    pyclbr.py tabnanny.py zipapp.py shelve.py sqlite3/* xml/dom/* xml/sax/* email/mime/*
"""
_UNUSED_LIBRARY_PATTERNS = """
    dateutil/zoneinfo/*.gz
    numpy/random/_examples/* numpy/linalg/lapack_lite* numpy/*_tests.*.so
    pandas/plotting/_matplotlib/* pandas/io/clipboard/* pandas/_libs/sas.* pandas/io/formats/style*
    scipy/cluster/* scipy/datasets/* scipy/differentiate/* scipy/fftpack/* scipy/io/* scipy/odr/*
    scipy/signal/* scipy/_external/cobyqa/* scipy/_external/pyprima/* scipy/stats/_unuran/*
    scipy/stats/_sobol_direction_numbers.npz
    sklearn/cluster/* sklearn/cross_decomposition/* sklearn/datasets/*
    sklearn/feature_selection/* sklearn/inspection/* sklearn/manifold/*
    sklearn/mixture/* sklearn/neural_network/* sklearn/semi_supervised/*
"""
# Standard library and NumPy modules that only SciPy and scikit-learn import.
_SCIPY_DEPENDENCY_PATTERNS = """
    multiprocessing/* unittest/* pydoc.py numpy/f2py/* numpy/fft/* numpy/testing/*
"""


def prune_files(files: Files) -> Files:
    """Return `files` without development files, unused modules and SciPy-only dependencies."""
    excluded_paths = _match_paths(
        files,
        _DEVELOPMENT_PATTERNS
        + _UNUSED_STDLIB_PATTERNS
        + _UNUSED_LIBRARY_PATTERNS
        + _SCIPY_DEPENDENCY_PATTERNS,
    )
    return {name: content for name, content in files.items() if name not in excluded_paths}


def select_scipy_dependencies(files: Files) -> Files:
    """Return the files that `prune_files` removes but the scipy stage must provide."""
    excluded_paths = _match_paths(files, _DEVELOPMENT_PATTERNS)
    return {
        name: files[name]
        for name in _match_paths(files, _SCIPY_DEPENDENCY_PATTERNS) - excluded_paths
    }


def _match_paths(files: Files, patterns: str) -> set[str]:
    """Return the paths in `files` that match any of the whitespace-separated glob `patterns`."""
    return set(filter(re.compile("|".join(map(fnmatch.translate, patterns.split()))).match, files))
