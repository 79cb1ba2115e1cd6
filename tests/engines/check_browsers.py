"""Training, saving, offline use and updating in the browser engines that `make test` omits."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

import regstudio
from browser.servers import SUB_PATH
from engines import drivers
from engines.selenium_page import SeleniumPage
from regstudio.data.examples import CONCRETE
from regstudio_site.files import read_directory, write_directory
from regstudio_site.site import SERVICE_WORKER, build_service_worker

RESULT_COLUMNS = ["prediction", "lower", "upper"]


def publish_update(site_directory):
    """Write a new version of the site, which differs in its page title."""
    files = read_directory(site_directory)
    del files[SERVICE_WORKER]
    files["index.html"] = files["index.html"].replace(b"<title>", b"<title>New ")
    write_directory(site_directory, files | {SERVICE_WORKER: build_service_worker(files)})


# Selenium's WebKitGTK driver uses a deprecated Selenium argument.
@pytest.mark.filterwarnings("ignore:setting remote_server_addr")
@pytest.mark.parametrize(
    "launch_browser", [drivers.launch_firefox, drivers.launch_webkit], ids=lambda e: e.__name__
)
def test_workflow_runs_online_offline_and_after_update(
    launch_browser, site, serve_directory, tmp_path
):
    site_directory = shutil.copytree(site, tmp_path / "www" / SUB_PATH)
    server = serve_directory(tmp_path / "www")
    with launch_browser(tmp_path) as driver:
        page = SeleniumPage(driver, tmp_path, (site / "index.html").as_uri())
        page.wait_for_text("opened as a file")

        driver.get(server.url)
        page.set_input_file("Training data", CONCRETE.path)
        page.wait_for_text("Columns")
        page.click_label("Keep this table on the device, so that it is there after a reload")
        page.select_value("Target", CONCRETE.target)
        page.select_value("Model", "forest")
        page.click_label("Train")
        page.wait_for_text("Saved on this device")
        page.wait_for_condition(lambda: driver.find_elements("css selector", "x-plot .point"))
        model = regstudio.Model.from_bytes(page.read_download("Download model", ".rsmodel"))
        page.wait_for_text("Ready for offline use")

        publish_update(site_directory)
        page.reload_document()
        page.wait_for_text("A new version")
        server.stop_serving()
        page.reload_document()
        assert not driver.title.startswith("New")

        page.navigate_to_step("predict")
        page.set_input_file("Prediction data", CONCRETE.path)
        actual = pd.read_csv(io.BytesIO(page.read_download("Download predictions", ".csv")))
        expected = model.predict(pd.read_csv(CONCRETE.path))
        np.testing.assert_allclose(actual[RESULT_COLUMNS], expected[RESULT_COLUMNS], rtol=1e-10)

        page.wait_for_text("A new version")
        page.click_label("Update now")
        page.wait_for_condition(lambda: driver.title.startswith("New"))
        page.navigate_to_step("data")
        page.wait_for_text("1,030 rows")
        page.select_value("Model", "svm")
        page.click_label("Train")
        page.find_by_xpath("//table//tr[contains(., 'Support vector machine')]")
        page.find_by_xpath("//table//tr[contains(., 'Random forest')]")

        driver.get(server.url + "about.html")
        page.click_label("Repair")
        page.wait_for_text("Repaired")
