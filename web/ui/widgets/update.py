"""The banner that offers a new version of the site."""

from ui.main_worker import main_worker
from ui.markup import Html, bind_args, h
from ui.offline import offline_cache
from ui.renderer import UserFacingError
from ui.store import store
from ui.widgets.notes import render_note

_UPDATE_NOTE = {
    "text": "A new version of the studio is ready.",
    "advice": "Updating reloads the page. Saved work is kept; "
    + "a table that is not kept on the device has to be chosen again.",
}
_BUSY_MESSAGE = "The studio is still working. Update when it has finished."
_UNSAVED_MESSAGE = (
    "Some of your work is not saved, and updating would lose it. "
    + "Download it first, then reload the page and update."
)


def render_update_banner(is_busy: bool) -> "Html | None":
    """Render the banner. `is_busy` reports work that only the calling shell tracks."""
    if not offline_cache.is_update_ready or offline_cache.is_update_deferred:
        return None
    buttons = [
        h("button", "Update now", on_click=bind_args(_apply_update, is_busy)),
        h(
            "button.quiet",
            "Later",
            on_click=bind_args(setattr, offline_cache, "is_update_deferred", True),
        ),
    ]
    return render_note(_UPDATE_NOTE, actions=buttons)


async def _apply_update(is_busy: bool) -> None:
    if store.error and store.has_unsaved_changes:
        raise UserFacingError({"message": _UNSAVED_MESSAGE})
    if is_busy or main_worker.is_busy or store.has_unsaved_changes:
        raise UserFacingError({"message": _BUSY_MESSAGE})
    await offline_cache.apply_update()
