"""A screen wake lock for jobs, because a locked phone suspends its tabs."""

import js

from ui.renderer import renderer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class WakeLock:
    def __init__(self) -> None:
        self._is_enabled = self._is_requesting = False
        self._sentinel: Any = None
        # The browser releases the lock when the tab is hidden.
        js.document.addEventListener(
            "visibilitychange", lambda _: self.set_enabled(self._is_enabled)
        )

    def set_enabled(self, enabled: bool) -> None:
        self._is_enabled = enabled
        is_locked = self._sentinel is not None and not self._sentinel.released
        if is_locked and not enabled:
            self._sentinel.release()
            self._sentinel = None
        elif (
            enabled and not (is_locked or self._is_requesting) and hasattr(js.navigator, "wakeLock")
        ):
            self._is_requesting = True
            renderer.run_task(self._request_lock())

    async def _request_lock(self) -> None:
        try:
            self._sentinel = await js.navigator.wakeLock.request("screen")
        except Exception:  # denied, for example if the tab is hidden or the battery is low
            return
        finally:
            self._is_requesting = False
        if not self._is_enabled:
            self.set_enabled(False)


wake_lock = WakeLock()
