"""A server on 127.0.0.1 for the files in files.txt. It requires only Python 3.7 or later."""

import contextlib
import os
import re
import sys
import threading
import webbrowser
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

LAUNCHER_DIRECTORY = Path(__file__).resolve().parent
PORT = int((LAUNCHER_DIRECTORY / "port.txt").read_text())
MEDIA_TYPES = dict(
    line.split("\t") for line in (LAUNCHER_DIRECTORY / "files.txt").read_text().splitlines()
)
URL = f"http://127.0.0.1:{PORT}/"


class Server(ThreadingHTTPServer):
    allow_reuse_address = os.name != "nt"  # On Windows, it permits binding a port in use.
    request_queue_size = 64


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        path = re.sub("/$", "/index.html", self.path.partition("?")[0])[1:]
        file = LAUNCHER_DIRECTORY.parent / "site" / path
        if path not in MEDIA_TYPES or not file.is_file():
            self.send_error(404)
            return
        body = file.read_bytes()
        self.send_response(200)
        self.send_header("Content-Type", MEDIA_TYPES[path])
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-cache")
        with contextlib.suppress(ConnectionError):  # Closing a tab aborts downloads.
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Suppress request logging, so that the URL stays visible."""


try:
    server = Server(("127.0.0.1", PORT), Handler)
except OSError:
    sys.exit(
        f"Port {PORT} is in use. If the studio is running already, open {URL}\n"
        "Otherwise close the program that uses the port, and start again."
    )
print(f"Regression Studio is at {URL} (closing this window stops it)", flush=True)
threading.Thread(target=webbrowser.open, args=[URL], daemon=True).start()
with contextlib.suppress(KeyboardInterrupt):
    server.serve_forever()
