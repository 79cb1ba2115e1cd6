"""Rendering: after any state change, the whole view is rendered and patched into the DOM."""

import asyncio

import js

from ui import accessibility, markup

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# A running job reports many times a second, so rendering is throttled to leave it CPU time.
RENDER_THROTTLE_FACTOR, MAX_THROTTLE_MS, FULL_RENDER_INTERVAL_MS = 3, 250, 1000


class UserFacingError(Exception):
    """An error to display to the user. `details` has the fields of the core's StudioError."""

    def __init__(self, details: "dict[str, Any]") -> None:
        super().__init__(details["message"])
        self.details = details


class Renderer:
    def __init__(self) -> None:
        self.global_error: dict[str, Any] | None = None  # of an action with no inline error display
        self.after_render_callbacks: list[Callable[[], None]] = []
        self.progress_view: Callable[[], object] | None = None  # of the element #progress
        self._root_view: Callable[[], markup.Html] | None = None
        self._handlers: list[Callable[..., Any]] = []
        self._focus_tracker = accessibility.FocusTracker()
        self._announcer = accessibility.LiveAnnouncer()
        self._rendered_html = ""
        self._is_render_scheduled = False
        self._throttled_until = 0.0

    def mount_view(self, view: "Callable[[], markup.Html]") -> None:
        self._root_view = view
        for event_type in ("click", "change", "input"):
            js.document.addEventListener(event_type, self._dispatch_event)
        self.render_now()

    def schedule_render(self) -> None:
        """Schedule a throttled render in a separate task."""
        if not self._is_render_scheduled:
            self._is_render_scheduled = True
            js.setTimeout(
                self._render_if_scheduled, max(0, self._throttled_until - js.performance.now())
            )

    def render_progress(self) -> None:
        """Patch only #progress, with a full render every FULL_RENDER_INTERVAL_MS."""
        element = js.document.getElementById("progress")
        is_view_recent = js.performance.now() - self._throttled_until < FULL_RENDER_INTERVAL_MS
        if element is not None and self.progress_view and is_view_recent:
            self._rendered_html = ""
            js.glue.morph(element, markup.render_to_string(self.progress_view()))
        else:
            self.schedule_render()

    def render_now(self) -> None:
        self._is_render_scheduled = False
        if not self._root_view:
            return
        start_ms = js.performance.now()
        markup.event_handlers.clear()
        self._patch_dom(self._root_view().text)
        # Assigned after the patch: if the view raises, the old DOM still needs the old handlers.
        self._handlers = list(markup.event_handlers)
        for callback in self.after_render_callbacks:
            callback()
        end_ms = js.performance.now()
        self._throttled_until = end_ms + min(
            RENDER_THROTTLE_FACTOR * (end_ms - start_ms), MAX_THROTTLE_MS
        )

    def run_task(self, coroutine: "Any") -> None:
        """Run `coroutine` in a task, display any error that it raises, and schedule a render."""

        async def run_and_render() -> None:
            try:
                await coroutine
            except UserFacingError as error:
                self._show_error(error.details)
            except Exception as error:
                js.console.error(repr(error))
                self._show_error({"message": f"That did not work ({error}). Nothing was lost."})
            self.schedule_render()

        asyncio.create_task(run_and_render())

    def _show_error(self, details: "dict[str, Any]") -> None:
        self.global_error = details
        self.render_now()
        accessibility.scroll_to_error()

    def _render_if_scheduled(self) -> None:
        if self._is_render_scheduled:
            self.render_now()

    def _patch_dom(self, html: str) -> None:
        if html != self._rendered_html:
            self._rendered_html = html
            self._focus_tracker.save_focus()
            js.glue.morph(js.document.getElementById("app"), html)
            self._focus_tracker.restore_focus()
        self._announcer.announce_changes()

    def _dispatch_event(self, event: "Any") -> None:
        attribute = "data-" + event.type
        element = event.target.closest("[" + attribute + "]")
        # Ignore the second click of a double click, which would hit the button's replacement.
        if element is None or (event.type == "click" and event.detail > 1):
            return
        handler = self._handlers[int(element.getAttribute(attribute))]
        self.global_error = None
        result = handler() if event.type == "click" else handler(element)
        if hasattr(result, "send"):
            self.run_task(result)
        # Patch immediately, even if the HTML is unchanged and the patch only resets a control.
        self._is_render_scheduled, self._rendered_html = True, ""
        js.queueMicrotask(self._render_if_scheduled)


renderer = Renderer()
