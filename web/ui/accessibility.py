"""Keyboard and screen reader support: focus restoration and live announcements."""

import js

from ui.browser import announce_message, to_js
from ui.markup import Html, h

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PROGRESS_INTERVAL_SECONDS = 15
_UNFOCUSABLE_SELECTOR = "[inert], :disabled, details:not([open]) > :not(summary)"


def render_skip_link() -> Html:
    """Render the skip link as a button, because the URL fragment selects the step."""
    return h("button.skip", "Skip to the content", on_click=_focus_heading)


def _focus_heading() -> None:
    js.document.querySelector("main h1").focus()


def scroll_to_error() -> None:
    """Scroll to the first alert, which may be off screen, and focus its invalid field."""
    alert = js.document.querySelector("main [role=alert]")
    if alert is not None:
        alert.scrollIntoView(to_js({"block": "center"}))
        field = alert.parentElement.querySelector(":scope > [aria-invalid]")
        if field is not None:
            field.focus()


class FocusTracker:
    """Restores the focus after a render.

    If the focused control is removed or disabled, its nearest focusable ancestor gets the focus.
    The fallback is never another button, which a second Enter would activate.
    """

    def __init__(self) -> None:
        self._ancestor_path: list[Any] = []  # the focused control, then its ancestors
        self._fallback_element: Any = None

    def save_focus(self) -> None:
        element = js.document.activeElement
        if element.isSameNode(self._fallback_element):
            return
        self._ancestor_path, self._fallback_element = [], None
        while element is not None and element.localName != "body":
            self._ancestor_path.append(element)
            element = element.parentElement

    def restore_focus(self) -> None:
        if not self._ancestor_path:
            return
        control = js.document.getElementById(self._ancestor_path[0].id) or self._ancestor_path[0]
        if _is_focusable(control):
            self._fallback_element = None
        else:
            control = self._fallback_element = next(filter(_is_focusable, self._ancestor_path))
            control.tabIndex = -1
        if not control.isSameNode(js.document.activeElement):
            js.glue.focus(control)


def _is_focusable(element: "Any") -> bool:
    return element.isConnected and element.closest(_UNFOCUSABLE_SELECTOR) is None


class LiveAnnouncer:
    """Announces changes of the `data-news` element and, periodically, the job's progress."""

    def __init__(self) -> None:
        self._last_announcement = ""
        self._progress_announced_at = 0.0

    def announce_changes(self) -> None:
        live_element = js.document.querySelector("[data-news]")
        text = "" if live_element is None else live_element.textContent
        if text and text != self._last_announcement:
            announce_message(text)
        self._last_announcement = text
        progress, now = js.document.querySelector("#bar progress"), js.performance.now() / 1000
        if progress is None:
            self._progress_announced_at = now
        elif now - self._progress_announced_at > PROGRESS_INTERVAL_SECONDS:
            self._progress_announced_at = now
            announce_message(f"Training is {100 * progress.value:.0f}% done.")
