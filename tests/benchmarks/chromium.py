"""Python in a Chromium worker, on the site's runtime or on stock Pyodide."""

import functools
import json
import os
import queue
import shutil
import tempfile
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright

from regstudio_site import build_site, pins
from regstudio_site.downloads import (
    fetch_npm_package,
    fetch_wheel,
    get_locked_pin,
    load_pyodide_lock,
)
from regstudio_site.files import write_directory

QUIET_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
STOCK_LIBRARIES = ["numpy", "pandas", "scipy", "scikit-learn"]
STOCK_WORKER = f"""
import {{ loadPyodide }} from "./pyodide.mjs";
const pyodide = await loadPyodide();
await pyodide.loadPackage({json.dumps(STOCK_LIBRARIES)});
pyodide.runPython("import numpy, pandas, scipy.linalg, sklearn.tree");
postMessage({{ kind: "ready", stage: "models" }});
"""
EXPOSE_SCRIPT = "\nself.python = () => pyodide;\n"
START_SCRIPT = """script => new Promise((resolve) => {
    const startTime = performance.now();
    window.worker = new Worker(script, { type: "module" });
    worker.onmessage = ({ data }) =>
        data.kind === "ready" && data.stage === "models" && resolve(performance.now() - startTime);
})"""


class WorkerPython:
    """A Pyodide interpreter in a web worker started from `script`, with `modules` imported."""

    def __init__(self, page, script, modules):
        self.page = page
        with page.expect_worker() as worker_info:
            self.start_ms = page.evaluate(START_SCRIPT, script)
        self._worker = worker_info.value
        for module in modules:
            self.fetch_file(f"{module}.py")
            self.run_code(f"import importlib; importlib.invalidate_caches(); import {module}")

    def run_code(self, code):
        self._worker.evaluate("code => { python().runPython(code) }", code)

    def call_function(self, function, *arguments):
        """Call the dotted name `function` in the worker. Arguments and result pass as JSON."""
        code = f"import json; json.dumps({function}(*json.loads({json.dumps(arguments)!r})))"
        return json.loads(self._worker.evaluate("code => python().runPython(code)", code))

    def fetch_file(self, name):
        """Copy the file `name` from the served directory to the worker's working directory."""
        copy_script = """async name => {
            const bytes = new Uint8Array(await (await fetch("/" + name)).arrayBuffer());
            python().FS.writeFile(name, bytes, { canOwn: true });
        }"""
        self._worker.evaluate(copy_script, name)

    def get_heap_bytes(self):
        return self._worker.evaluate("() => python()._module.HEAPU8.length")


class BenchmarkSession:
    """A browser and a server of `directory` at `origin`. The studio is at the path "site/"."""

    def __init__(self, browser, directory, origin):
        self.browser, self.directory, self.origin = browser, directory, origin

    def open_page(self, path="blank.html"):
        """Open `path` in a new browser context, with a timeout of ten minutes."""
        context = self.browser.new_context()
        context.set_default_timeout(600_000)
        page = context.new_page()
        page.goto(f"{self.origin}/{path}")
        return page

    def start_site_python(self, *modules):
        """Start the site's runtime and import `modules`, which are files of inside/."""
        site = self.directory / "site"
        (site / "exposed.js").write_text((site / "worker.js").read_text() + EXPOSE_SCRIPT)
        python = WorkerPython(self.open_page(), "site/exposed.js", modules)
        python.run_code(
            "from regstudio.base import memory;"
            "memory._current_device.set(memory.Device.from_browser(8, False))"
        )
        return python

    def start_stock_python(self, *modules):
        """Start stock Pyodide and import `modules`, which are files of inside/."""
        write_stock_runtime(self.directory)
        return WorkerPython(self.open_page(), "stock/worker.js", modules)


def write_stock_runtime(directory):
    """Write Pyodide, STOCK_LIBRARIES, their dependencies and a worker to `directory`/stock."""
    lock, names = load_pyodide_lock()["packages"], list(STOCK_LIBRARIES)
    for name in names:
        names.extend(dependency for dependency in lock[name]["depends"] if dependency not in names)
    wheels = {lock[name]["file_name"]: fetch_wheel(get_locked_pin(name)) for name in names}
    worker = {"worker.js": (EXPOSE_SCRIPT + STOCK_WORKER).encode()}
    write_directory(directory / "stock", fetch_npm_package(pins.PYODIDE) | wheels | worker)


posted_results = queue.SimpleQueue()  # bodies of POST requests from pages without Playwright


class _ResultHandler(SimpleHTTPRequestHandler):
    """A static file handler that puts the body of each POST request in `posted_results`."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(204)
        self.end_headers()
        posted_results.put(body)

    def log_message(self, *_):
        pass


@contextmanager
def serve_benchmark_files():
    """Serve the site and the files of inside/ on localhost. Yield the directory and the origin."""
    with tempfile.TemporaryDirectory() as temporary_path:
        directory = Path(temporary_path)
        build_site(directory / "site")
        shutil.copytree(Path(__file__).with_name("inside"), directory, dirs_exist_ok=True)
        (directory / "blank.html").write_text("<!doctype html><title>Benchmark</title>")
        handler = functools.partial(_ResultHandler, directory=temporary_path)
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield directory, f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()


@contextmanager
def open_session():
    """Start the server and Chromium, and yield a BenchmarkSession."""
    with serve_benchmark_files() as (directory, origin), sync_playwright() as playwright:
        path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
        with playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS) as browser:
            yield BenchmarkSession(browser, directory, origin)
