"""The site's offline cache and its updates. web/offline.js calls the service worker."""

import js

from ui.browser import announce_message, mark_performance
from ui.renderer import UserFacingError, renderer

_READY_MESSAGE = "Ready for offline use"
_STATUS_MESSAGES = {
    "ready": _READY_MESSAGE,
    "update": _READY_MESSAGE,
    "refused": "This browser does not allow offline use",
    "failed": "Not saved for offline use: check the connection and free space",
}
_UPDATE_ERRORS = {
    "other-tabs": "The studio is also open in another tab or window. Close it, then update.",
    "failed": "The update did not work, and this version stays as it is. Try again later.",
}


class OfflineCache:
    def __init__(self) -> None:
        self.status_text = ""
        self.is_update_ready = False
        self.is_update_deferred = False  # until the next visit
        self._is_checking = False

    async def prepare_cache(self) -> None:
        if not hasattr(js.navigator, "serviceWorker"):
            self.status_text = (
                _STATUS_MESSAGES["refused"] if js.isSecureContext else "Offline use needs HTTPS"
            )
            return
        is_cached = js.navigator.serviceWorker.controller is not None
        self.status_text = _READY_MESSAGE if is_cached else "Saving for offline use…"
        renderer.schedule_render()
        # Check again later: a tab can stay open for weeks, and a failed download needs a retry.
        # Without `window`, MicroPython may call addEventListener on the wrong object.
        js.window.addEventListener("online", self._schedule_check)
        js.document.addEventListener("visibilitychange", self._schedule_check)
        await self._check_for_update()

    async def apply_update(self) -> None:
        js.document.body.inert = True  # blocks new work, which the reload would abort
        outcome = await js.offlineCopy.update()
        if outcome == "ready":
            js.location.reload()
            return
        js.document.body.inert = False
        raise UserFacingError({"message": _UPDATE_ERRORS.get(outcome, _UPDATE_ERRORS["failed"])})

    def _schedule_check(self, _: object) -> None:
        if not (self._is_checking or js.document.hidden):
            renderer.run_task(self._check_for_update())

    async def _check_for_update(self) -> None:
        self._is_checking = True
        try:
            if not hasattr(js, "offlineCopy"):
                await js.glue.loadScript("offline.js")
            outcome = await js.offlineCopy.check()
        except Exception:  # offline.js failed to load
            outcome = "failed"
        self._is_checking = False
        if outcome == "update" and not self.is_update_ready:
            announce_message("A new version of the studio is ready.")
        self.status_text, self.is_update_ready = _STATUS_MESSAGES[outcome], outcome == "update"
        if self.status_text == _READY_MESSAGE:
            mark_performance("offline-ready")


offline_cache = OfflineCache()
