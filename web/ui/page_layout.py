"""The sidebar and banners around the steps, in both editions."""

import js

from ui import site
from ui.main_worker import main_worker
from ui.markup import Html, h
from ui.offline import offline_cache
from ui.renderer import renderer
from ui.widgets import update
from ui.widgets.notes import render_error, render_note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def handle_navigation(_: object) -> None:
    renderer.global_error = None
    renderer.render_now()
    js.scrollTo(0, 0)
    js.document.querySelector("main h1").focus()


def render_banners(is_busy: bool = False) -> object:
    """Render the error and update banners. An update is blocked while `is_busy`."""
    startup_note = main_worker.startup_error and render_note(
        {
            "text": f"Python could not be loaded: {main_worker.startup_error}.",
            "advice": "Check the connection and try again. Your saved models are safe.",
            "severity": "critical",
        },
        actions=[
            h("button", "Try again", on_click=main_worker.restart_worker),
            _render_about_link("Repair the studio"),
        ],
    )
    return [
        startup_note,
        renderer.global_error and render_error(renderer.global_error),
        update.render_update_banner(is_busy),
    ]


def render_sidebar(step: str, steps: "Sequence[Sequence[Any]]", status: object = None) -> Html:
    """Render the sidebar. Each of `steps` starts with its URL fragment, name and short name."""

    def render_link(fragment: str, *label: object) -> Html:
        return h("a", label, href="#" + fragment, aria_current=fragment == step and "page")

    links = [
        render_link(s[0], h("span.ordinal", i + 1), h("span.long", s[1]), h("span.short", s[2]))
        for i, s in enumerate(steps)
    ]
    # Unlike an SVG, a PNG is displayed whatever Content-Type the server sends.
    logo = h("img", src="icon-192.png", alt="", style="border-radius: 20%")
    manual = h("a", "Manual", href="docs/index.html", target="_blank")
    return h(
        "header.side",
        h("div.brand", logo, "Regression Studio"),
        h("nav.steps", links, aria_label="Steps"),
        h("nav.elsewhere", render_link("library", "Library"), manual, aria_label="More"),
        h("div.runtime", status, h("span", _render_runtime_status()), _render_about_link("About")),
    )


def _render_about_link(label: str) -> Html:
    return h("a", label, href="about.html", target="_blank")


def _render_runtime_status() -> object:
    if main_worker.startup_error:
        return "Python is not running"
    if main_worker.ready_stage == "models":
        return offline_cache.status_text or "Ready"
    component = "model libraries" if main_worker.ready_stage and not site.PREDICT_ONLY else "Python"
    action = "Loading" if main_worker.download_progress < 1 else "Starting"
    return [
        h("span", f"{action} {component}…"),
        h("progress", value=main_worker.download_progress, aria_label="Loading"),
    ]
