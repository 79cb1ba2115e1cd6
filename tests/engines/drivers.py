"""Firefox and WebKitGTK under Selenium. Program paths are explicit, so Selenium downloads none."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.webkitgtk.service import Service as WebKitService

FIREFOX_PREFERENCES = {
    "browser.download.folderList": 2,
    # The tests use IP addresses only, so this blocks just Firefox's background traffic.
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
}


class _SignalShutdown:
    """Stops a driver by signal alone. Selenium leaks the HTTPError of a missing /shutdown."""

    def send_remote_shutdown_command(self):
        pass


class _FirefoxService(_SignalShutdown, webdriver.FirefoxService):
    pass


class _WebKitService(_SignalShutdown, WebKitService):
    pass


def find_program(*names):
    """Return the path of the first executable among `names`, or fail the test."""
    path = next(filter(None, map(shutil.which, names)), None)
    return path or pytest.fail(f"{names[0]} is not on PATH. See docs/browsers.md.")


@contextlib.contextmanager
def launch_firefox(download_directory):
    """Yield a driver for headless Firefox, which saves files in `download_directory`."""
    options = webdriver.FirefoxOptions()
    options.binary_location = find_program("firefox-esr", "firefox")
    options.add_argument("-headless")
    for name, value in (
        FIREFOX_PREFERENCES | {"browser.download.dir": str(download_directory)}
    ).items():
        options.set_preference(name, value)
    service = _FirefoxService(find_program("geckodriver"))
    with webdriver.Firefox(options, service) as driver:
        yield driver


@contextlib.contextmanager
def launch_webkit(download_directory):
    """Yield a driver for WebKitGTK's MiniBrowser on a virtual display."""
    options = webdriver.WebKitGTKOptions()
    installed_paths = map(str, Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser"))
    options.binary_location = find_program("MiniBrowser", *installed_paths)
    options.add_argument("--automation")
    with _start_virtual_display() as display:
        environment = os.environ | {
            "DISPLAY": display,
            "HOME": str(download_directory),
            "NO_AT_BRIDGE": "1",
        }
        service = _WebKitService(find_program("WebKitWebDriver"), env=environment)
        with webdriver.WebKitGTK(options, service) as driver:
            yield driver


@contextlib.contextmanager
def _start_virtual_display():
    """Start Xvfb and yield its DISPLAY value."""
    command = [find_program("Xvfb"), "-displayfd", "1", "-screen", "0", "1400x1000x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as xvfb:
        try:
            yield f":{xvfb.stdout.readline().strip()}"
        finally:
            xvfb.terminate()
