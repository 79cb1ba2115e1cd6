"""Fixtures for the built site, its file servers and Chromium."""

import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from browser.servers import LAN_HOSTNAME, SUB_PATH, FaultyServer, StaticServer
from browser.studio import Studio
from regstudio_site import build_site

QUIET_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The directory of the built site. Tests share it, so copy it before modifying it."""
    site_directory = tmp_path_factory.mktemp("www") / SUB_PATH
    build_site(site_directory)
    return site_directory


@pytest.fixture
def serve_directory():
    """A factory of `StaticServer` instances, which are stopped at teardown."""
    servers = []

    def start_server(root):
        servers.append(StaticServer(root))
        return servers[-1]

    yield start_server
    for server in servers:
        server.stop_serving()


@pytest.fixture
def server(site, serve_directory):
    return serve_directory(site.parents[1])


@pytest.fixture
def faulty_server():
    """A `FaultyServer` whose `files` is initially empty."""
    server = FaultyServer({})
    yield server
    server.stop_serving()


@pytest.fixture(scope="session")
def browser():
    """The Chromium named by CHROMIUM, else the one on PATH, else Playwright's own."""
    path = shutil.which(os.environ.get("CHROMIUM") or "chromium") or os.environ.get("CHROMIUM")
    with sync_playwright() as playwright:
        flags = [*QUIET_FLAGS, f"--host-resolver-rules=MAP {LAN_HOSTNAME} 127.0.0.1"]
        chromium = playwright.chromium.launch(executable_path=path, args=flags)
        yield chromium
        chromium.close()


@pytest.fixture
def new_page(browser):
    """A factory of pages in fresh profiles. It takes the options of Playwright's `new_context`."""
    contexts = []

    def open_page(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].set_default_timeout(120_000)
        return contexts[-1].new_page()

    yield open_page
    for context in contexts:
        context.close()


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def open_studio(new_page, server):
    """A factory of `Studio` pages in fresh profiles. Any page error or traceback fails the test."""
    studios = []

    def create_studio(scripts=(), **options):
        page = new_page(**options)
        for script in scripts:
            page.add_init_script(script)
        studios.append(Studio(page, server.url, options.get("has_touch", False)))
        return studios[-1]

    yield create_studio
    assert [error for studio in studios for error in studio.page_errors] == []


@pytest.fixture
def studio(open_studio):
    return open_studio()
