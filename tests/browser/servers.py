"""File servers on loopback."""

import contextlib
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath

SUB_PATH = "tools/studio"
LAN_HOSTNAME = "studio.test"  # mapped to loopback, but not a secure context for browsers


class StaticServer:
    """`python -m http.server` on a free port. `url` is the studio's URL."""

    def __init__(self, root):
        self._process = subprocess.Popen(
            [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1", "-d", root],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        port = re.search(r"port (\d+)", self._process.stdout.readline())[1]
        self.origin = f"http://127.0.0.1:{port}"
        self.url = f"{self.origin}/{SUB_PATH}/"

    def stop_serving(self):
        self._process.terminate()
        self._process.wait()
        self._process.stdout.close()


class FaultyServer:
    """A minimally configured server that can simulate interrupted downloads.

    It serves `files` under a path with spaces, sends incorrect media types, and does not redirect
    to add a trailing slash.
    """

    PATH = "/our%20tools/studio%201.0"

    def __init__(self, files):
        self.files = files
        self.media_types = {".html": "text/html", ".js": "text/javascript", ".css": "text/plain"}
        self.truncated_files = ()  # file names for which only half of the body is sent
        self.requested_files = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _FaultyHandler)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{self.PATH}"
        threading.Thread(target=self._server.serve_forever, args=[0.05]).start()

    def stop_serving(self):
        self._server.shutdown()
        self._server.server_close()


class _FaultyHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        owner = self.server.owner
        name = self.path.partition("?")[0].removeprefix(owner.PATH)[1:] or "index.html"
        owner.requested_files.append(name)
        if name not in owner.files:
            self.send_error(404)
            return
        body = owner.files[name]
        self.send_response(200)
        media_type = owner.media_types.get(PurePosixPath(name).suffix, "application/octet-stream")
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if name in owner.truncated_files else body)

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass
