"""The built site on a faulty server: interrupted downloads, updates, plain HTTP and file URLs."""

import fnmatch
import json

import pytest
from playwright.sync_api import expect

from browser.servers import LAN_HOSTNAME
from browser.studio import Studio
from regstudio.data.examples import CONCRETE
from regstudio_site.cache import compute_sha256
from regstudio_site.files import read_directory
from regstudio_site.site import SERVICE_WORKER, build_service_worker

CAN_FETCH_SCRIPT = "url => fetch(url, {mode: 'no-cors'}).then(() => true, () => false)"
BLOCK_REQUESTS_SCRIPT = """() => {
    const [send, queue] = [Worker.prototype.postMessage, []];
    Worker.prototype.postMessage = function (message) { queue.push(send.bind(this, message)) };
    window.releaseRequests = () => {
        Worker.prototype.postMessage = send;
        for (const request of queue) request();
    };
}"""
EXCEED_QUOTA_SCRIPT = """() => {
    window.put = IDBObjectStore.prototype.put;
    IDBObjectStore.prototype.put = () => { throw new DOMException("", "QuotaExceededError") };
}"""


@pytest.fixture
def host(faulty_server, site):
    faulty_server.files = read_directory(site)
    return faulty_server


@pytest.fixture
def assert_confined(serve_directory, tmp_path):
    """A function asserting that a page and its workers can fetch their origin but not another."""
    other_server = serve_directory(tmp_path)

    def assert_same_origin_only(page):
        assert page.workers
        for context in (page, *page.workers):
            assert context.evaluate(CAN_FETCH_SCRIPT, page.url)
            assert not context.evaluate(CAN_FETCH_SCRIPT, other_server.origin)

    return assert_same_origin_only


def truncate_files(host, pattern):
    """Make `host` truncate the responses for the file names that match the glob `pattern`."""
    host.truncated_files = fnmatch.filter(host.files, pattern)
    assert host.truncated_files


def publish_update(host):
    """Serve a new version of the site, which differs in its page title."""
    files = {name: host.files[name] for name in host.files if name != SERVICE_WORKER}
    files["index.html"] = files["index.html"].replace(b"<title>", b"<title>New ")
    host.files = files | {SERVICE_WORKER: build_service_worker(files)}


def find_alert(page):
    return page.get_by_role("alert")


@pytest.mark.soak
def test_site_recovers_from_interrupted_downloads_and_updates(page, host, assert_confined):
    truncate_files(host, "*.js")
    page.goto(host.url)
    expect(find_alert(page)).to_contain_text(
        "could not be downloaded. Check the connection and reload"
    )
    host.truncated_files = fnmatch.filter(host.files, "*.wasm") + fnmatch.filter(
        host.files, "runtime/*"
    )
    page.reload()
    expect(page.get_by_role("link", name="repair the studio")).to_be_visible()

    truncate_files(host, "runtime/*.bin")
    studio = Studio(page, host.url)
    studio.expect_text("Python could not be loaded")
    expect(page.get_by_role("link", name="Repair the studio")).to_be_visible()
    expect(page.locator(".frame")).not_to_have_css("display", "block")  # though sent as plain text
    studio.upload_file("Training data", CONCRETE.path)

    truncate_files(host, "runtime/models*")  # which is loaded in the background
    studio.press_button("Try again")
    studio.wait_for_mark("table-ready")
    studio.expect_text("Python could not be loaded")

    truncate_files(host, "docs/index.html")  # which only the offline copy needs
    studio.press_button("Try again")
    studio.expect_text("Not saved for offline use")
    assert_confined(page)
    studio.find_form_field("Target").select_option(CONCRETE.target)
    studio.run_training("linear")
    studio.expect_text("Saved on this device")

    host.truncated_files = ()
    page.evaluate("dispatchEvent(new Event('online'))")
    studio.expect_text("Ready for offline use")

    publish_update(host)
    host.requested_files = []
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    studio.expect_text("A new version of the studio is ready")
    assert set(host.requested_files) == {SERVICE_WORKER, "index.html"}

    page.evaluate(BLOCK_REQUESTS_SCRIPT)
    studio.press_button("Train")
    studio.press_button("Update now")
    expect(find_alert(page)).to_contain_text("still working")
    page.evaluate(EXCEED_QUOTA_SCRIPT)
    page.evaluate("releaseRequests()")
    studio.wait_for_training()
    studio.press_button("Update now")
    expect(find_alert(page)).to_contain_text("updating would lose it")
    page.evaluate("() => { IDBObjectStore.prototype.put = window.put }")
    while studio.find_button("Try again").count():
        studio.find_button("Try again").last.click()
        page.wait_for_timeout(300)

    studio.wait_until_idle()
    assert page.title() == "Regression Studio"
    host.stop_serving()
    studio.press_button("Update now")
    expect(page).to_have_title("New Regression Studio")
    expect(studio.models_table.get_by_role("radio")).to_have_count(2)
    assert_confined(page)  # this worker was started under the service worker


def test_site_works_over_plain_http_on_lan(page, host, assert_confined):
    studio = Studio(page, host.url.replace("127.0.0.1", LAN_HOSTNAME) + "/")
    assert not page.evaluate("isSecureContext")
    studio.load_training_data(CONCRETE.path)
    studio.find_form_field("Target").select_option(CONCRETE.target)
    studio.run_training("linear")
    studio.expect_text("Saved on this device")
    studio.expect_text("Offline use needs HTTPS")
    assert_confined(page)
    assert studio.page_errors == []

    about_link = page.get_by_role("link", name="About")
    page.goto(about_link.evaluate("link => link.href"))
    parts, index_html = json.loads(host.files["parts.json"])["parts"], host.files["index.html"]
    numpy_part = next(part for part in parts if part["name"] == "numpy")
    for cells in (
        ("numpy", numpy_part["version"], numpy_part["sha256"]),
        ("index.html", f"{len(index_html):,}", compute_sha256(index_html)),
    ):
        expect(page.get_by_role("row", name=" ".join(cells), exact=True)).to_be_visible()
    host.requested_files = []
    studio.press_button("Repair")
    studio.expect_text("Repaired")
    assert set(host.requested_files) >= host.files.keys() - {SERVICE_WORKER}
    page.goto(host.url.replace("127.0.0.1", LAN_HOSTNAME) + "/#review")
    expect(studio.find_model_row("Linear regression")).to_be_visible()


def test_page_reports_file_url_and_wrong_media_type(page, host, site):
    page.goto((site / "index.html").as_uri())
    expect(find_alert(page)).to_contain_text("opened as a file")
    expect(page.get_by_text("Opening…")).to_be_hidden()
    host.media_types[".js"] = "text/plain"
    page.goto(host.url)
    expect(find_alert(page)).to_contain_text("scripts with the wrong file type")
