"""Rendering of chapters of blocks as one HTML file."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import groupby
from xml.etree.ElementTree import Element, tostring

from regstudio.base.formatting import format_number
from regstudio.base.notes import Note
from regstudio.base.views import Block, Cell, Figure, TableView, TextBlock
from regstudio.review.report import svg
from regstudio.review.report.markup import create_element

_CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_SEVERITY_PREFIXES = {"info": "", "warning": "Check: ", "critical": "Important: "}


def render_document(title: str, subtitle: str, chapters: Mapping[str, Sequence[Block]]) -> bytes:
    """Return a self-contained HTML page with one section per non-empty chapter."""
    head = create_element(
        "head",
        create_element("meta", charset="utf-8"),
        create_element(
            "meta", http_equiv="Content-Security-Policy", content=_CONTENT_SECURITY_POLICY
        ),
        create_element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        create_element("title", title),
        create_element("style", files(__package__).joinpath("report.css").read_text("utf-8")),
    )
    sections = (
        create_element("section", create_element("h2", name), *_render_blocks(blocks))
        for name, blocks in chapters.items()
        if blocks
    )
    body = create_element(
        "body",
        create_element("header", create_element("p", subtitle), create_element("h1", title)),
        *sections,
    )
    page = tostring(create_element("html", head, body, lang="en"), "unicode", "html")
    return f"<!doctype html>\n{page}\n".encode(errors="replace")


def _render_blocks(blocks: Sequence[Block]) -> Iterator[Element]:
    """Yield the elements for `blocks`. Consecutive figures share one grid container."""
    for are_figures, group in groupby(blocks, lambda block: isinstance(block, Figure)):
        elements = map(_render_block, group)
        yield from [create_element("div", *elements, class_="figures")] if are_figures else elements


def _render_block(block: Block) -> Element:
    match block:
        case Note():
            return create_element(
                "p", f"{_SEVERITY_PREFIXES[block.severity]}{block}", class_=f"note {block.severity}"
            )
        case TextBlock():
            body = create_element("pre" if block.verbatim else "p", block.text)
            return create_element("div", _render_heading(block.title), body)
        case TableView():
            return create_element(
                "div",
                _render_heading(block.title),
                _render_table(block),
                _render_caption(block.caption),
            )
        case Figure():
            parts = (
                _render_legend(block),
                svg.render_figure(block),
                _render_caption(block.caption),
            )
            return create_element("figure", _render_heading(block.title), *parts)


def _render_heading(title: str) -> Element | None:
    return create_element("h3", title) if title else None


def _render_caption(text: str) -> Element | None:
    return create_element("p", text, class_="caption") if text else None


def _render_legend(figure: Figure) -> Element | None:
    """Return the legend, or None if `figure` has fewer than two series other than guides."""
    entries = [
        create_element("span", series.name, style=f"--colour: {color}")
        for series, color in svg.assign_colors(figure)
        if series.kind != "guide"
    ]
    return create_element("p", *entries, class_="legend") if len(entries) > 1 else None


def _render_table(view: TableView) -> Element:
    """Return `view` as an HTML table. Columns that contain no strings get the class "number"."""
    columns = list(zip(view.columns, *view.rows, strict=False))
    css_classes = [
        "text" if any(isinstance(c, str) for c in cells) else "number" for _, *cells in columns
    ]

    def render_row(tag: str, cells: Sequence[Cell]) -> Element:
        pairs = zip(cells, css_classes, strict=False)
        return create_element(
            "tr",
            *(
                create_element(tag, _format_cell(cell), class_=css_class)
                for cell, css_class in pairs
            ),
        )

    rows = (render_row("td", cells) for cells in view.rows)
    table = create_element(
        "table",
        create_element("thead", render_row("th", view.columns)),
        create_element("tbody", *rows),
    )
    return create_element("div", table, class_="scroller")


def _format_cell(cell: Cell) -> str:
    return format_number(cell) if isinstance(cell, float) else "–" if cell is None else str(cell)
