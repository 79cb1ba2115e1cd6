"""The worker's protocol, with a stub for the bridge."""

import json
from pathlib import Path

import pytest

from regstudio_site import runtime
from regstudio_site.files import PROJECT_ROOT, prefix_paths, write_directory
from regstudio_site.policy import CSP
from regstudio_site.site import build_service_worker

INDEX_HTML = f'<!doctype html><meta http-equiv="Content-Security-Policy" content="{CSP}">'
START_WORKER_SCRIPT = """(throughBlob) => {
    const url = new URL("worker.js", location).href;
    const blob = new Blob([`import "${url}"`], {type: "text/javascript"});
    window.worker = new Worker(throughBlob ? URL.createObjectURL(blob) : url, {type: "module"});
    window.messages = [];
    worker.addEventListener("message", ({data}) => messages.push(data));
    let id = 0;
    window.sendRequest = (request, overrides) => new Promise((resolve) => {
        const requestId = ++id;
        worker.addEventListener("message", ({data}) => {
            const isReply = data.kind === "reply" && data.id === requestId;
            if (isReply || data.kind === "failed") resolve(data);
        });
        worker.postMessage({id: requestId, request, blobs: {}, stop: null, ...overrides});
    });
}"""
INSTALL_SERVICE_WORKER_SCRIPT = """async () => {
    navigator.serviceWorker.register("service-worker.js");
    await new Promise((resolve) => navigator.serviceWorker.oncontrollerchange = resolve);
}"""
STOP_ON_PROGRESS_SCRIPT = """() => {
    const stop = URL.createObjectURL(new Blob(["go on"]));
    worker.addEventListener("message", ({data}) => {
        if (data.kind === "progress") URL.revokeObjectURL(stop);
    });
    const request = "[stop_requested(), emit('1'), any(stop_requested() for _ in range(9999))]";
    return sendRequest(request, {stop});
}"""


@pytest.fixture
def web_root(tmp_path, monkeypatch):
    """A directory with a minimal site whose worker runs the stub bridge."""
    monkeypatch.setattr(runtime, "CORE_DIRECTORY", Path(__file__).with_name("stub_core"))
    files = prefix_paths("runtime", runtime.build_runtime_files()) | {
        "index.html": INDEX_HTML.encode()
    }
    files |= {
        name: (PROJECT_ROOT / "web" / name).read_bytes() for name in ("worker.js", "runtime.js")
    }
    write_directory(
        tmp_path / "tools/studio", files | {"service-worker.js": build_service_worker(files)}
    )
    return tmp_path


def evaluate_in_worker(page, expression):
    return json.loads(page.evaluate("(request) => sendRequest(request)", expression)["json"])


def get_messages(page, kind):
    return [message for message in page.evaluate("messages") if message["kind"] == kind]


def can_fetch(page, url):
    fetch_script = "(url) => fetch(url, {mode: 'no-cors'}).then(() => true, () => false)"
    return page.workers[0].evaluate(fetch_script, url)


def test_worker_loads_in_stages_and_replies_in_order(page, web_root, serve_directory):
    server, other_origin = serve_directory(web_root), serve_directory(web_root)
    page.goto(server.url)
    page.evaluate(START_WORKER_SCRIPT, True)

    first, second, third = page.evaluate("""() => Promise.all([
        sendRequest("__import__('scipy.special').special.gamma(5)"),
        sendRequest("files['a'] + files['b']", {
            blobs: {a: new Blob(["ab"]), b: new Blob([new Uint8Array([0, 255])])},
        }),
        sendRequest("'sklearn' in __import__('sys').modules"),
    ].map(async (reply) => ({...await reply, payload: [...(await reply).payload ?? []]})))""")
    assert (json.loads(first["json"]), first["payload"]) == (24, [])
    assert bytes(second["payload"]) == b"ab\x00\xff"
    assert second["heap"] > 20e6
    assert [reply["id"] for reply in get_messages(page, "reply")] == [1, 2, 3]
    assert third["json"] == "false", "requests must take priority over preloading"

    page.wait_for_function("() => messages.some((m) => m.kind == 'ready' && m.stage == 'models')")
    assert [message["stage"] for message in get_messages(page, "ready")] == ["tables", "models"]
    last_by_stage = {message["stage"]: message for message in get_messages(page, "loading")}
    assert last_by_stage.keys() == {"tables", "scipy", "models"}
    assert all(message["loaded"] == message["total"] for message in last_by_stage.values())

    assert evaluate_in_worker(page, "stop_requested()") is False
    assert json.loads(page.evaluate(STOP_ON_PROGRESS_SCRIPT)["json"]) == [False, None, True]
    assert can_fetch(page, server.url)
    assert not can_fetch(page, other_origin.url)

    page.evaluate(INSTALL_SERVICE_WORKER_SCRIPT)
    server.stop_serving()
    assert evaluate_in_worker(page, "__import__('python_calamine').__name__") == "python_calamine"


@pytest.mark.parametrize("through_blob", [False, True])
def test_worker_starts_offline_and_reports_crash(page, web_root, serve_directory, through_blob):
    server, other_origin = serve_directory(web_root), serve_directory(web_root)
    page.goto(server.url)
    page.evaluate(INSTALL_SERVICE_WORKER_SCRIPT)
    server.stop_serving()
    page.reload()
    page.evaluate(START_WORKER_SCRIPT, through_blob)

    assert json.loads(page.evaluate(STOP_ON_PROGRESS_SCRIPT)["json"]) == [False, None, True]
    assert not can_fetch(page, other_origin.url)
    crash = page.evaluate("(request) => sendRequest(request)", "__import__('os').abort()")
    assert crash["kind"] == "failed"


def test_worker_reports_missing_bundle(page, web_root, serve_directory):
    (bundle,) = web_root.rglob("stdlib-*.bin")
    bundle.unlink()
    page.goto(serve_directory(web_root).url)
    page.evaluate(START_WORKER_SCRIPT, False)
    assert bundle.name in page.evaluate("() => sendRequest('1')")["message"]
