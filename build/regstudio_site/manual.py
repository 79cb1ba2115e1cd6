"""The manual: docs/*.md as pages of the site."""

import html
import re
from pathlib import Path

from markdown_it import MarkdownIt
from mdit_py_plugins.anchors import anchors_plugin

from regstudio_site.files import Files, read_directory
from regstudio_site.policy import CSP

_PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{csp}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="{root}icon.svg">
<link rel="stylesheet" href="{root}tokens.css">
<link rel="stylesheet" href="{root}manual.css">
</head>
<body>
<nav>
<a href="{root}index.html">Regression Studio</a>
<a href="{root}docs/index.html">Manual</a>
</nav>
<main>
{body}</main>
</body>
</html>
"""
_PAGE_LINK_PATTERN = re.compile(r'(<a href="[^":#]+)\.md(?=["#])')
_SCROLLABLE_TAG_PATTERN = re.compile(r"(<table|<pre)>")  # Keyboard scrolling requires a tabindex.
_TITLE_PATTERN = re.compile(r"^# (.+)", re.MULTILINE)
_MARKDOWN = MarkdownIt("commonmark").enable("table").use(anchors_plugin, max_level=4)


def build_manual_files(docs_directory: Path) -> Files:
    """Return the files in `docs_directory`, with each Markdown file rendered as HTML."""
    files = {}
    for name, content in read_directory(docs_directory).items():
        if name.endswith(".md"):
            page = _render_page(name, content.decode())
            files[name.removesuffix(".md") + ".html"] = page.encode()
        else:
            files[name] = content
    return files


def _render_page(name: str, text: str) -> str:
    """Return the Markdown `text` as an HTML page, with relative .md links rewritten to .html."""
    heading = _TITLE_PATTERN.search(text)
    body = _PAGE_LINK_PATTERN.sub(r"\1.html", _MARKDOWN.render(text))
    return _PAGE_TEMPLATE.format(
        csp=CSP,
        title=html.escape(heading[1] if heading else name),
        root="../" * (name.count("/") + 1),
        body=_SCROLLABLE_TAG_PATTERN.sub(r'\1 tabindex="0">', body),
    )
