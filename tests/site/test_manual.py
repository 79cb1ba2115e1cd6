import re
from pathlib import Path

import pytest

import regstudio
from regstudio.interfaces.cli.parser import build_parser
from regstudio_site import reference
from regstudio_site.manual import build_manual_files

PROJECT_ROOT = Path(__file__).parents[2]
PAGES = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", ["models.md", "options.md"])
def test_reference_pages_match_declarations(name):
    actual = (PROJECT_ROOT / "docs" / name).read_text(encoding="utf-8")
    assert actual == reference.generate_pages()[name], "run `make docs`"


def test_option_stub_matches_declarations():
    actual = reference.OPTION_STUB_PATH.read_text(encoding="utf-8")
    assert actual == reference.generate_option_stub(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_link_targets_exist(page):
    links = re.findall(r"\]\(([^):#]+)[)#]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_index_links_to_every_page():
    contents = (PROJECT_ROOT / "docs/index.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.name})" not in contents] == ["index.md"]


def test_link_anchors_exist():
    pages = {
        name: content.decode()
        for name, content in build_manual_files(PROJECT_ROOT / "docs").items()
        if name.endswith(".html")
    }
    links = [
        (page or name, section)
        for name, text in pages.items()
        for page, section in re.findall(r'href="([\w.]*)#([^"]+)"', text)
    ]
    assert links
    assert [link for link in links if f'id="{link[1]}"' not in pages[link[0]]] == []


def find_code_names(*pages):
    """Return the identifiers that follow a backtick in `pages`, with hyphens as underscores."""
    text = "".join(
        (PROJECT_ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8") for page in pages
    )
    return set(
        re.findall(r"`(?:Run\.|Model\.|--)?(\w+)", text.replace("-", "_").replace("`__", "`"))
    )


def test_reference_documents_every_subcommand_and_flag():
    (subcommands,) = (a.choices for a in build_parser()._actions if a.choices)
    assert set(subcommands) - find_code_names("command") == set()
    flags = {
        action.option_strings[0].removeprefix("--").replace("-", "_")
        for parser in subcommands.values()
        for action in parser._actions
        if action.option_strings and action.dest != "help"
    }
    assert flags - find_code_names("command", "options", "approval", "monitoring") == set()


def test_reference_documents_every_function_and_method():
    members = {*dir(regstudio.Model), *dir(regstudio.Run), *regstudio.__all__}
    public_names = {name for name in members if not name.startswith("_")} - {"seal", "StudioError"}
    assert public_names - find_code_names("python") == set()
