"""An HTTP server for the site, bound to the loopback interface."""

import contextlib
import functools
import os
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from regstudio.base.errors import StudioError
from regstudio_site.cache import get_cache_directory
from regstudio_site.policy import CSP, get_media_type
from regstudio_site.site import build_site

HOST = "127.0.0.1"


class _SiteServer(ThreadingHTTPServer):
    # On Windows this option would let a second server bind a port that is in use.
    allow_reuse_address = os.name != "nt"


class _SiteRequestHandler(SimpleHTTPRequestHandler):
    def guess_type(self, path: str | os.PathLike[str]) -> str:
        return get_media_type(os.fspath(path))

    def end_headers(self) -> None:
        self.send_header("Content-Security-Policy", CSP)
        self.send_header("Cache-Control", "no-cache")
        super().end_headers()

    def handle(self) -> None:
        # Closing a tab or cancelling a job aborts downloads.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Suppress request logging, so that the URL stays visible."""


def serve_site(port: int) -> None:
    """Build the site in the user's cache directory and serve it until interrupted."""
    try:
        server = _SiteServer((HOST, port), _SiteRequestHandler)
    except (OSError, OverflowError) as error:
        raise StudioError(
            f"Port {port} is in use or not allowed ({error}). Choose another port.", option="port"
        ) from error
    with server, contextlib.suppress(KeyboardInterrupt):
        # One directory per port, so that concurrent servers do not overwrite each other's site.
        site_directory = get_cache_directory() / "sites" / str(port)
        build_site(site_directory)
        server.RequestHandlerClass = functools.partial(
            _SiteRequestHandler, directory=site_directory
        )
        url = f"http://{HOST}:{server.server_port}/"
        print(f"Regression Studio is at {url} (Ctrl+C stops it)", flush=True)
        server.serve_forever()
