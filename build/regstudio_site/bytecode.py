"""Bytecode compilation in Pyodide at build time, so that the browser compiles no source."""

import ast
import tempfile
from pathlib import Path

from regstudio_site import pins, tools
from regstudio_site.downloads import fetch_npm_package
from regstudio_site.files import Files, read_zip, to_zip, write_directory

COMPILE_SCRIPT = Path(__file__).with_name("compile.mjs")


def compile_sources(files: Files, *, keep_asserts: bool, stdlib: bytes | None = None) -> Files:
    """Return `files` with each .py file replaced by a .pyc file without docstrings.

    `stdlib` is a precompiled standard library, which shortens the compiler's startup.
    """
    sources = {name: content for name, content in files.items() if name.endswith(".py")}
    if keep_asserts:  # No optimisation level drops docstrings and keeps asserts.
        sources = {name: strip_docstrings(source) for name, source in sources.items()}
    inputs = {COMPILE_SCRIPT.name: COMPILE_SCRIPT.read_bytes(), "sources.zip": to_zip(sources)}
    if stdlib:
        inputs["python_stdlib.zip"] = stdlib
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        write_directory(directory, fetch_npm_package(pins.PYODIDE) | inputs)
        optimization_level = "0" if keep_asserts else "2"
        tools.run_program(
            "compile the Python sources",
            "node",
            COMPILE_SCRIPT.name,
            optimization_level,
            working_directory=directory,
        )
        bytecode = read_zip((directory / "bytecode.zip").read_bytes())
    return {name: content for name, content in files.items() if name not in sources} | bytecode


def strip_docstrings(source: bytes) -> bytes:
    """Return `source` with "-" for each docstring, and with the same line numbers.

    For a class with an empty docstring, `dataclass` would generate one at import, which is slow.
    """
    lines = source.splitlines(keepends=True)
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            continue
        if ast.get_docstring(node):
            docstring = node.body[0]
            first, last = docstring.lineno - 1, (docstring.end_lineno or docstring.lineno) - 1
            prefix = lines[first][: docstring.col_offset]
            suffix = lines[last][docstring.end_col_offset :]
            lines[first : last + 1] = [prefix + b'"-"' + suffix] + [b"\n"] * (last - first)
    return b"".join(lines)
