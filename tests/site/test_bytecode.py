import pytest

from regstudio import StudioError
from regstudio_site.bytecode import compile_sources, strip_docstrings
from regstudio_site.editions import STUDIO_EDITION
from regstudio_site.runtime import collect_core_files

SOURCE = '''"""Module."""
class Größe: """Class, on the line of a non-ASCII name."""
def check():
    r"""Function.

    More.
    """  # A comment.
    assert False, """Not a docstring."""
'''


def test_strip_docstrings_preserves_asserts_and_line_numbers():
    namespace = {}
    exec(compile(strip_docstrings(SOURCE.encode()), "sample.py", "exec"), namespace)
    assert {namespace["__doc__"], namespace["Größe"].__doc__, namespace["check"].__doc__} == {"-"}
    with pytest.raises(AssertionError, match="Not a docstring") as exc_info:
        namespace["check"]()
    assert exc_info.tb.tb_next.tb_lineno == 8


def test_build_rejects_older_node(tmp_path, monkeypatch):
    preload_path = tmp_path / "older.mjs"
    preload_path.write_text('Object.defineProperty(process.versions, "node", { value: "24.1.0" });')
    monkeypatch.setenv("NODE_OPTIONS", f"--import={preload_path.as_uri()}")
    with pytest.raises(StudioError, match=r"requires Node\.js 26 or later, not 24\.1\.0"):
        compile_sources({"a.py": b""}, keep_asserts=False)


def test_shipped_core_has_no_stub_and_reads_no_docstring():
    files = collect_core_files(STUDIO_EDITION)
    assert [name for name in files if name.endswith(".pyi")] == []
    readers = [name for name, content in files.items() if b"__doc__" in content]
    assert readers == ["regstudio/interfaces/api/option_help.py"]
