"""Every shell and Python example in the manual runs on sample files, in page order."""

import re
import runpy
import shlex
import shutil
import sys
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import manual_samples
import regstudio
from regstudio.interfaces.cli import main
from regstudio.interfaces.cli.parser import build_parser
from regstudio.models.auto.search import SearchBudget

PROJECT_ROOT = Path(__file__).parents[2]
PAGES = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
# Examples that install, build, serve, benchmark or require a cluster are not executed. The
# arguments of `regstudio` are still parsed, and a script must exist.
SKIP_PATTERN = re.compile(
    r"^(make|pip|dask|pytest|python -m|python3? tests/|regstudio (serve|site))\b|--dask\b|\bdask="
)
AUTO_SECONDS = 0.5


def iter_examples(page):
    """Yield (language, text) for each command line and Python block in `page`.

    Indented code blocks can also contain commands.
    """
    for token in MarkdownIt().parse(page.read_text(encoding="utf-8")):
        if token.type not in ("fence", "code_block"):
            continue
        is_command_block = not token.info and re.match(
            r"(regstudio|python|dask|make) ", token.content
        )
        if token.info == "python":
            yield "python", token.content
        elif token.info == "sh" or is_command_block:
            lines = token.content.replace("\\\n", " ").splitlines()
            yield from (("sh", line) for line in lines if shlex.split(line, comments=True))


def run_command(line, monkeypatch):
    """Run the shell command `line` in process, or only validate it if it matches SKIP_PATTERN."""
    program, *arguments = shlex.split(line, comments=True)
    if SKIP_PATTERN.search(line):
        if program == "regstudio":
            build_parser().parse_args(arguments)
        assert all(
            (PROJECT_ROOT / argument).exists()
            for argument in arguments
            if argument.startswith("tests/")
        ), line
        return
    output_name = None
    if arguments[-2:-1] == [">"]:
        *arguments, _, output_name = arguments
    with (
        Path(output_name).open("w") if output_name else nullcontext(sys.stdout) as file,
        redirect_stdout(file),
    ):
        if program == "regstudio":
            assert main(arguments) == 0, line
        else:
            assert program == "python", f"unsupported command, not in SKIP_PATTERN: {line}"
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(arguments[0], run_name="__main__")


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    manual_samples.write_sample_files(directory := tmp_path_factory.mktemp("samples"))
    return directory


@pytest.fixture
def short_auto_budget(monkeypatch):
    """Cap the automatic model's 20 s budget at AUTO_SECONDS, the only deviation from the manual."""
    original_init = SearchBudget.__init__

    def init_with_short_budget(self, evaluator, total_seconds, *arguments):
        original_init(self, evaluator, min(total_seconds, AUTO_SECONDS), *arguments)

    monkeypatch.setattr(SearchBudget, "__init__", init_with_short_budget)


@pytest.mark.usefixtures("short_auto_budget")
@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(iter_examples(p))], ids=lambda page: page.name
)
def test_manual_examples_run(page, sample_directory, tmp_path, monkeypatch):
    shutil.copytree(sample_directory, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"regstudio": regstudio}
    for language, text in iter_examples(page):
        if language == "sh":
            run_command(text, monkeypatch)
            continue
        code = compile(text, page.name, "exec")
        if not SKIP_PATTERN.search(text):
            exec(code, namespace)
    sys.modules.pop("model", None)  # The exported model.py.
