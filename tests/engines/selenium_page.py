"""A page object for the studio under Selenium."""

import base64

from selenium.common import NoSuchElementException, StaleElementReferenceException, TimeoutException
from selenium.webdriver.support.ui import Select, WebDriverWait

# WebKit's test browser asks where to save each download, in a dialog that no driver can reach.
CAPTURE_DOWNLOAD_SCRIPT = """
window.download = new Promise((resolve) => {
    HTMLAnchorElement.prototype.click = async function () {
        const reader = Object.assign(new FileReader(), {onload: () => resolve(reader.result)});
        reader.readAsDataURL(await (await fetch(this.href)).blob());
    };
});"""


class SeleniumPage:
    """The studio's page, whose controls are located by their visible text."""

    def __init__(self, driver, download_directory, url):
        self.driver, self.download_directory = driver, download_directory
        driver.set_window_size(1360, 950)
        driver.get(url)

    def wait_for_condition(self, condition):
        """Poll `condition` and return its first truthy result. Fail after 120 seconds."""
        ignored_errors = (NoSuchElementException, StaleElementReferenceException)
        try:
            return WebDriverWait(self.driver, 120, 0.3, ignored_errors).until(lambda _: condition())
        except TimeoutException:
            raise AssertionError(f"Timeout. Page text:\n{self.get_body_text()}") from None

    def get_body_text(self):
        return self.driver.execute_script("return document.body.innerText")

    def wait_for_text(self, text):
        self.wait_for_condition(lambda: text in self.get_body_text())

    def find_by_xpath(self, xpath):
        return self.wait_for_condition(lambda: self.driver.find_element("xpath", xpath))

    def click_label(self, label):
        control = self.find_by_xpath(
            f"//*[self::button or self::label][.='{label}'][not(@disabled)]"
        )
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", control)
        control.click()

    def navigate_to_step(self, step):
        self.find_by_xpath(f"//nav/a[@href='#{step}']").click()
        self.find_by_xpath(f"//main[@id='step-{step}']")

    def find_input(self, label):
        return self.find_by_xpath(f"//*[@id=//label[.='{label}']/@for or @aria-label='{label}']")

    def set_input_file(self, label, path):
        self.find_input(label).send_keys(str(path))

    def select_value(self, label, value):
        self.wait_for_condition(
            lambda: Select(self.find_input(label)).select_by_value(value) or True
        )

    def reload_document(self):
        """Reload with `location.reload()`: Firefox's driver would bypass the service worker."""
        self.driver.execute_script("window.isStale = true; setTimeout(() => location.reload())")
        self.wait_for_condition(lambda: self.driver.execute_script("return !window.isStale"))

    def read_download(self, label, suffix):
        """Click `label` and return the bytes of the download, whose name ends with `suffix`."""
        if self.driver.name != "firefox":
            self.driver.execute_script(CAPTURE_DOWNLOAD_SCRIPT)
            self.click_label(label)
            data_url = self.driver.execute_async_script("download.then(arguments[0])")
            return base64.b64decode(data_url.partition(",")[2])
        self.click_label(label)
        # The file exists but is empty until the download is complete.
        return self.wait_for_condition(
            lambda: b"".join(f.read_bytes() for f in self.download_directory.glob(f"*{suffix}"))
        )
