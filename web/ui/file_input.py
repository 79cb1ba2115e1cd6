"""File input from the file picker, drag and drop, and the clipboard."""

import js

from ui.browser import create_blob, generate_key, get_float_property
from ui.queries import Upload
from ui.renderer import renderer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    UploadHandler = Callable[[Upload], Any]

# A larger file is only sampled or rejected, so it is read from disk instead of being copied.
MAX_COPIED_BYTES = 200_000_000


def read_upload(file: "Any", handler: "UploadHandler") -> None:
    async def read_file() -> None:
        # Copy the bytes now: a browser cannot read a file that has since changed on disk.
        blob = (
            file
            if get_float_property(file, "size") > MAX_COPIED_BYTES
            else create_blob(await file.arrayBuffer())
        )
        coroutine = handler(Upload(generate_key(), getattr(file, "name", "Pasted cells"), blob))
        if coroutine is not None:
            await coroutine

    renderer.run_task(read_file())


def handle_file_selection(handler: "UploadHandler", picker: "Any") -> None:
    if picker.files.length:
        read_upload(picker.files.item(0), handler)
    picker.value = ""  # otherwise selecting the same file again fires no event


def add_upload_listeners(handler: "UploadHandler") -> None:
    """Pass files dropped and cells pasted anywhere on the page to `handler`."""

    def handle_drag(event: "Any") -> None:
        if event.dataTransfer.types.includes("Files"):
            event.preventDefault()
            js.document.body.classList.toggle("dragging", event.type == "dragover")
            if event.type == "drop" and event.dataTransfer.files.length:
                read_upload(event.dataTransfer.files.item(0), handler)

    def handle_paste(event: "Any") -> None:
        if event.target.closest("input, textarea") is not None:
            return
        text = event.clipboardData.getData("text/plain")
        if "\n" in text.strip():
            read_upload(create_blob(text), handler)
        elif event.clipboardData.files.length:
            read_upload(event.clipboardData.files.item(0), handler)

    for event_type in ("dragover", "dragleave", "drop"):
        js.document.addEventListener(event_type, handle_drag)
    js.document.addEventListener("paste", handle_paste)
