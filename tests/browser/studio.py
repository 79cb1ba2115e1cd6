"""A page object for the studio under Playwright."""

from pathlib import Path

from playwright.sync_api import expect

PHONE_OPTIONS = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=90_000)


class Studio:
    """The studio's page, whose controls are located by accessible label and role."""

    def __init__(self, page, url, uses_touch=False):
        self.page, self.uses_touch = page, uses_touch
        self.page_errors, self.request_urls = [], []
        page.on("pageerror", lambda error: self.page_errors.append(str(error)))
        page.on("console", lambda m: "Traceback" in m.text and self.page_errors.append(m.text))
        page.on(
            "dialog", lambda d: d.accept(self.dialog_reply) if self.accepts_dialogs else d.dismiss()
        )
        page.context.on("request", lambda request: self.request_urls.append(request.url))
        self.dialog_reply, self.accepts_dialogs = "", True  # applied to the next dialog
        self.models_table = page.get_by_role("table", name="Models")
        page.goto(url)

    def wait_for_mark(self, name):
        self.page.wait_for_function("name => performance.getEntriesByName(name).length", arg=name)

    def click_control(self, control):
        control.tap() if self.uses_touch else control.click()

    def find_button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press_button(self, name):
        self.click_control(self.find_button(name))

    def find_form_field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill_field(self, label, text):
        self.find_form_field(label).fill(text)
        self.find_form_field(label).blur()

    def toggle_section(self, title):
        self.click_control(self.page.locator("summary", has_text=title).first)

    def go_to_step(self, step):
        self.click_control(self.page.locator(f"nav a[href='#{step}']"))
        expect(self.page.locator(f"#step-{step}")).to_be_visible()

    def upload_file(self, label, file, name="table.csv"):
        """Set the file input `label` to `file`, which is a Path or the content as str or bytes."""
        if not isinstance(file, Path):
            content = file.encode() if isinstance(file, str) else file
            file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.find_form_field(label).set_input_files(file)

    def load_training_data(self, file, name="table.csv"):
        """Upload `file` in the Data step and wait until its columns are displayed."""
        self.go_to_step("data")
        self.upload_file("Training data", file, name)
        expect(
            self.page.get_by_role("heading", name=getattr(file, "name", name), level=1)
        ).to_be_visible()
        expect(self.page.get_by_role("heading", name="Columns")).to_be_visible()

    def run_training(self, model=None):
        """Select the family `model`, if any, press Train and wait until the job ends."""
        if model:
            self.find_form_field("Model").select_option(model)
        self.press_button("Train")
        self.wait_for_training()

    def wait_for_training(self):
        expect(self.page.locator("#step-review")).to_be_visible()
        expect(self.find_button("Cancel")).to_be_hidden()

    def find_model_row(self, name):
        return self.models_table.get_by_role("row").filter(has_text=name)

    def save_download(self, button_name, output_directory):
        """Press `button_name`, save the download in `output_directory` and return its path."""
        with self.page.expect_download() as download_info:
            self.press_button(button_name)
        path = output_directory / download_info.value.suggested_filename
        download_info.value.save_as(path)
        return path

    def expect_text(self, text):
        expect(self.page.get_by_text(text).first).to_be_visible()

    def wait_until_idle(self):
        expect(self.page.locator("[aria-busy=true], x-plot:not(.js-plotly-plot)")).to_have_count(0)
        expect(self.page.get_by_text("Working…")).to_have_count(0)

    def assert_fits_viewport(self):
        """Assert that the page has no horizontal overflow."""
        self.wait_until_idle()
        width = self.page.evaluate("document.documentElement.scrollWidth")
        # Mobile browsers widen the window to fit overflow, so compare with the emulated viewport.
        assert width <= self.page.viewport_size["width"]
