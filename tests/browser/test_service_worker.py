"""Installing, updating and repairing the offline copy, on a site of a few small files."""

import pytest
from playwright.sync_api import expect

from regstudio_site import Edition
from regstudio_site.about import build_parts_manifest, render_about_page
from regstudio_site.files import PROJECT_ROOT, prefix_paths
from regstudio_site.policy import CSP
from regstudio_site.site import build_service_worker

CORRUPT_CACHE_SCRIPT = """async () => {
    for (const name of await caches.keys()) {
        await (await caches.open(name)).put("version.txt", new Response("spoilt"));
    }
}"""
WAIT_FOR_ACTIVATION_SCRIPT = """async () => {
    const {waiting} = await navigator.serviceWorker.getRegistration("./");
    while (waiting && waiting.state !== "activated") {
        await new Promise((resolve) => (waiting.onstatechange = resolve));
    }
}"""


def build_version_files(version, waits_for_user=True):
    """Return the files of a minimal site whose version.txt contains `version`."""
    source_names = ("offline.js", "about.js", "about.html")
    files = {name: (PROJECT_ROOT / "web" / name).read_bytes() for name in source_names} | {
        "index.html": b"<!doctype html><title>Studio</title><script src=offline.js></script>",
        "version.txt": b"%d" % version,
        f"only-in-{version}.txt": b"here",
        "same.webmanifest": b"{}",
    }
    files["about.html"] = render_about_page({"about.html": files["about.html"]}, Edition())
    files["parts.json"] = build_parts_manifest(files, Edition())
    return files | {"service-worker.js": build_service_worker(files, waits_for_user)}


def fetch_text(page, name="version.txt"):
    return page.evaluate("async (name) => (await fetch(name)).text()", name)


def call_offline_copy(page, name):
    return page.evaluate("(name) => offlineCopy[name]()", name)


def close_and_reopen(page, server):
    """Leave the site until the waiting service worker is activated, then open it again."""
    page.goto("about:blank")
    out_of_scope_page = page.context.new_page()
    out_of_scope_page.goto(server.url + "-elsewhere")
    out_of_scope_page.evaluate(WAIT_FOR_ACTIVATION_SCRIPT.replace("./", server.url + "/"))
    out_of_scope_page.close()
    page.goto(server.url + "/")


def run_repair(page, expected_status):
    page.get_by_role("button", name="Repair").click()
    expect(page.get_by_role("status")).to_contain_text(expected_status)


@pytest.fixture
def server(page, faulty_server):
    faulty_server.files = build_version_files(1)
    page.goto(faulty_server.url + "/")
    assert call_offline_copy(page, "check") == "ready"
    return faulty_server


def test_service_worker_serves_offline_with_csp_and_media_types(page, server):
    page.evaluate("caches.keys().then((names) => caches.delete(names[0]))")  # simulate eviction
    assert page.reload().headers["content-security-policy"] == CSP
    assert call_offline_copy(page, "check") == "ready"
    server.stop_serving()
    assert page.goto(f"{server.url}/?from=home#data").headers["content-security-policy"] == CSP
    assert call_offline_copy(page, "check") == "ready"
    content_type_script = (
        "async () => (await fetch('same.webmanifest')).headers.get('Content-Type')"
    )
    assert page.evaluate(content_type_script) == "application/manifest+json"


def test_update_downloads_changed_files_and_waits_for_user(page, server):
    page.evaluate("caches.open('of another site')")
    server.files, server.requested_files = build_version_files(2), []
    assert call_offline_copy(page, "check") == "update"
    changed_files = {"service-worker.js", "parts.json", "version.txt", "only-in-2.txt"}
    assert set(server.requested_files) & server.files.keys() == changed_files

    close_and_reopen(page, server)
    assert (fetch_text(page), fetch_text(page, "only-in-1.txt")) == ("1", "here")
    assert call_offline_copy(page, "check") == "update"

    server.files = build_version_files(3)
    assert call_offline_copy(page, "check") == "update"
    server.stop_serving()
    other_page, about_page = page.context.new_page(), page.context.new_page()
    other_page.goto(server.url + "/index.html#review")
    about_page.goto(server.url + "/about.html")
    assert call_offline_copy(page, "update") == "other-tabs"
    assert fetch_text(other_page) == "1"
    other_page.close()
    assert call_offline_copy(page, "update") == "ready"
    assert (fetch_text(page), fetch_text(page, "same.webmanifest")) == ("3", "{}")
    assert len(page.evaluate("caches.keys()")) == 2


def test_update_without_waits_for_user_activates_after_tabs_close(page, server):
    for version, waits_for_user in ((2, False), (3, True)):
        server.files = build_version_files(version, waits_for_user)
        assert call_offline_copy(page, "check") == "update"
        assert fetch_text(page) == str(version - 1)
        close_and_reopen(page, server)
        assert fetch_text(page) == str(version)


def test_corrupt_or_interrupted_update_preserves_old_version(page, server):
    server.files = build_version_files(2) | {"version.txt": b"damaged"}
    assert call_offline_copy(page, "check") == "ready"
    server.files, server.truncated_files = build_version_files(2), ["version.txt"]
    assert call_offline_copy(page, "check") == "ready"
    page.reload()
    assert fetch_text(page) == "1"

    server.truncated_files, server.requested_files = (), []
    assert call_offline_copy(page, "check") == "update"
    assert "only-in-2.txt" not in server.requested_files, "the update must resume, not restart"


def test_repair_replaces_corrupt_files_and_preserves_cache_on_failure(page, server):
    page.goto(server.url + "/about.html")
    page.context.set_offline(True)
    server.files = {}
    run_repair(page, "Repaired")
    page.evaluate(CORRUPT_CACHE_SCRIPT)
    page.context.new_cdp_session(page).send("Network.clearBrowserCache")
    run_repair(page, "nothing was removed")
    assert fetch_text(page, "only-in-1.txt") == "here"

    page.context.set_offline(False)
    server.files = build_version_files(1)
    run_repair(page, "Repaired")
    assert fetch_text(page) == "1"

    server.files = build_version_files(2)
    studio_page = page.context.new_page()
    studio_page.goto(server.url + "/")
    run_repair(page, "Close the studio's other tabs")
    studio_page.close()
    run_repair(page, "Repaired")
    assert (fetch_text(page), len(page.evaluate("caches.keys()"))) == ("2", 1)


def test_two_sites_on_one_origin_have_separate_caches(page, faulty_server):
    copies = {"a": build_version_files(1), "a2": build_version_files(2)}
    for directory, files in copies.items():
        faulty_server.files |= prefix_paths(directory, files)
        page.goto(f"{faulty_server.url}/{directory}/index.html")
        assert call_offline_copy(page, "check") == "ready"
    faulty_server.stop_serving()
    for directory, files in copies.items():
        page.goto(f"{faulty_server.url}/{directory}/")
        assert fetch_text(page) == files["version.txt"].decode()
