"""Plot rendering: loading Plotly, updating plots and exporting images."""

import asyncio

import js

from ui.browser import to_js
from ui.markup import Html, bind_args, h
from ui.renderer import UserFacingError, renderer
from ui.widgets.dense_scatter import MAX_MARKERS
from ui.widgets.plotly_spec import build_plotly_spec, compute_plot_height, is_ranking
from ui.widgets.table_views import render_table_view

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_DARK_MODE_QUERY = js.matchMedia("(prefers-color-scheme: dark)")
IMAGE_WIDTH_PX = 900


class _PlotManager:
    def __init__(self) -> None:
        self.pending_figures: dict[str, dict[str, Any]] = {}  # filled during a render
        self.mounted_figures: dict[str, dict[str, Any]] = {}
        self.figure_count = 0
        self._elements: list[Any] = []
        self._is_rendering = False

    def update_plots(self) -> None:
        """Start a task that draws the stale plots of the last render and purges detached ones."""
        self.mounted_figures, self.pending_figures = self.pending_figures, {}
        if (self.mounted_figures or self._elements) and not self._is_rendering:
            self._is_rendering = True
            asyncio.create_task(self._render_stale_plots())

    async def _render_stale_plots(self) -> None:
        try:
            if not hasattr(js, "Plotly"):
                await _load_plotly()
            while (element := self._find_stale_element()) is not None:
                await self._render_plot(element)
            for element in self._elements:
                if not element.isConnected:
                    js.Plotly.purge(element)
            self._elements = [element for element in self._elements if element.isConnected]
        finally:
            self._is_rendering = False

    def _find_stale_element(self) -> "Any":
        for element in js.document.querySelectorAll("x-plot"):
            if element.getAttribute("data-drawn") != _get_render_key(element):
                return element
        return None

    async def _render_plot(self, element: "Any") -> None:
        if not element.hasAttribute("data-drawn"):
            self._elements.append(element)
        block = self.mounted_figures[element.dataset.figure]
        element.setAttribute("data-drawn", _get_render_key(element))
        # Each stage runs in a separate browser task, so that input events are handled in between.
        await _yield_to_event_loop()
        spec = build_plotly_spec(block, _get_theme())
        await _yield_to_event_loop()
        js_spec = to_js(spec)
        await _yield_to_event_loop()
        if element.isConnected:
            await js.Plotly.newPlot(element, js_spec)  # `react` would leave old shapes behind


def render_figure(block: "dict[str, Any]") -> Html:
    if "serial" not in block:
        _plot_manager.figure_count += 1
        block["serial"] = str(_plot_manager.figure_count)
    _plot_manager.pending_figures[block["serial"]] = block
    title = block["title"]
    is_table_visible = block.get("tabled", False)
    table_button = h(
        "button.quiet",
        "Table",
        on_click=bind_args(block.__setitem__, "tabled", not is_table_visible),
        aria_label="Table of " + title,
        aria_expanded=str(is_table_visible).lower(),
    )
    plot = h("x-plot", data_figure=block["serial"])
    # A ranking needs one line per label. Other plots are limited to fit a phone in landscape.
    height = (
        f"{compute_plot_height(block)}px"
        if is_ranking(block)
        else f"min({compute_plot_height(block)}px, 80vh)"
    )
    download_buttons = [
        h(
            "button.quiet",
            image_format,
            on_click=bind_args(_download_image, block, image_format),
            aria_label=f"{image_format} of {title}",
        )
        for image_format in ("PNG", "SVG")
    ]
    return h(
        "figure",
        h("div.row", h("h3", title), table_button, download_buttons),
        h("div", plot, role="img", aria_label="Plot: " + title, style="height:" + height),
        is_table_visible and _render_data_table(block),
        h("figcaption.help", block.get("caption")),
    )


def _render_data_table(block: "dict[str, Any]") -> Html:
    """Render the figure's data as a table with one row per point or bar."""
    if "grid" not in block:
        data_series = [series for series in block["series"] if series["kind"] != "guide"]
        names = ["Series", block["x_label"], block["y_label"], "From", "To", "Label"]
        # Shortest series first, so that the table's row limit does not drop whole series.
        rows = [
            row
            for series in sorted(data_series, key=lambda s: len(s["x"]))
            for row in _build_series_rows(series)
        ]
        column_indices = [i for i in range(len(names)) if any(row[i] is not None for row in rows)]
        block["grid"] = {
            "title": "In numbers: " + block["title"],
            "columns": [names[i] for i in column_indices],
            "rows": [[row[i] for i in column_indices] for row in rows],
        }
    return render_table_view(block["grid"])


def _build_series_rows(series: "dict[str, Any]") -> "list[list[Any]]":
    empty_column = [None] * len(series["x"])
    y, lower = (
        (empty_column, series["y"])
        if series["kind"] == "band"
        else (series["y"], series.get("lower"))
    )
    columns = (series["x"], y, lower, series.get("upper"), series.get("labels"))
    return [[series["name"]] + list(row) for row in zip(*[c or empty_column for c in columns])]


async def _load_plotly() -> None:
    await js.glue.loadScript("vendor/plotly.min.js")
    # The first plot compiles much of Plotly. Off-screen warm-up plots split that into short tasks.
    detached_element = js.document.createElement("div")
    series: list[dict[str, Any]] = []
    for kind in ("guide", "bars", "band", "points"):
        values = list(range(MAX_MARKERS + 1 if kind == "points" else 2))
        series.append({"name": kind, "kind": kind, "x": values, "y": values, "upper": values})
        sample = {"title": "", "x_label": "x", "y_label": "y", "series": series}
        await _yield_to_event_loop()
        await js.Plotly.newPlot(detached_element, to_js(build_plotly_spec(sample, _get_theme())))
    js.Plotly.purge(detached_element)


async def _yield_to_event_loop() -> None:
    await asyncio.sleep(0.008)  # asyncio stays in the same task if the delay has elapsed


async def _download_image(block: "dict[str, Any]", image_format: str) -> None:
    if not hasattr(js, "Plotly"):
        raise UserFacingError({"message": "The plot has not loaded yet. Try again in a moment."})
    image_options = {
        "format": image_format.lower(),
        "filename": block["title"],
        "width": IMAGE_WIDTH_PX,
        "height": compute_plot_height(block) + 240,
        "scale": 2 if image_format == "PNG" else 1,
    }
    await js.Plotly.downloadImage(
        to_js(build_plotly_spec(block, _get_theme(), has_title=True)), to_js(image_options)
    )


def _get_render_key(element: "Any") -> str:
    return f"{element.dataset.figure} {_DARK_MODE_QUERY.matches}"


def _get_theme() -> "dict[str, str]":
    style = js.getComputedStyle(js.document.body)
    names = ("font", "surface", "line", "ink", "muted", "series")
    return {name: style.getPropertyValue("--" + name).strip() for name in names}


_plot_manager = _PlotManager()
renderer.after_render_callbacks.append(_plot_manager.update_plots)
_DARK_MODE_QUERY.addEventListener("change", lambda _: renderer.schedule_render())
