"""The page's entry point."""

import asyncio

import js

from ui import file_input, page_layout, site
from ui.browser import mark_performance
from ui.main_worker import main_worker
from ui.offline import offline_cache
from ui.renderer import renderer

# A site includes only the shell of its edition.
if site.PREDICT_ONLY:
    from ui.predict_shell import handle_upload, render_page, start_shell
else:
    from ui.shell import handle_upload, render_page, start_shell


async def start_page() -> None:
    js.addEventListener("hashchange", page_layout.handle_navigation)
    file_input.add_upload_listeners(handle_upload)
    renderer.mount_view(render_page)
    mark_performance("ui-ready")
    renderer.run_task(start_shell())
    # Defer offline caching, so that it does not compete with start-up for bandwidth.
    await main_worker.started_event.wait()
    renderer.run_task(offline_cache.prepare_cache())


asyncio.create_task(start_page())
