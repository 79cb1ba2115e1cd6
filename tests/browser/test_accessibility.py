"""Keyboard operation, small viewports and axe-core checks for every step."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browser.accessibility import find_accessibility_errors
from regstudio.data.examples import CONCRETE
from regstudio.interfaces.bridge import catalogue
from regstudio_site.files import PROJECT_ROOT
from regstudio_site.manual import build_manual_files

# Pixel coordinates of a dense scatter plot's path dots, and of the markers that Plotly would draw.
DENSE_SCATTER_SCRIPT = """(plot) => {
    const {xaxis, yaxis} = plot._fullLayout;
    const paths = [...plot.querySelectorAll(".shapelayer path")].map((p) => p.getAttribute("d"));
    const denseTraces = plot.calcdata.filter(([first]) => first.trace.marker?.maxdisplayed);
    const toPixel = (axis, value) => axis._offset + axis.c2p(value);
    return {
        dots: [...paths.join("").matchAll(/M([^,M]+),([^ZM]+)Z/g)].map(([, x, y]) => [+x, +y]),
        points: denseTraces.flat().filter(({x}) => x !== undefined)
            .map(({x, y}) => [toPixel(xaxis, x), toPixel(yaxis, y)]),
    };
}"""
RECORD_ANNOUNCEMENTS_SCRIPT = """() => {
    window.announcements = [];
    const announcer = document.querySelector("#announcer");
    const observer = new MutationObserver(() => announcements.push(announcer.textContent));
    observer.observe(announcer, {childList: true});
}"""


class KeyboardNavigator:
    """A driver that reaches controls only with Tab and Shift+Tab, and checks the focus."""

    def __init__(self, page):
        self.page = page

    def focus_control(self, control):
        target = control.element_handle()
        is_after_focus_script = "e => !!(document.activeElement.compareDocumentPosition(e) & 4)"
        key = "Tab" if target.evaluate(is_after_focus_script) else "Shift+Tab"
        for _ in range(80):
            if target.evaluate("e => e === document.activeElement"):
                return
            self.page.keyboard.press(key)
        raise AssertionError(f"80 presses of {key} did not focus {control}")

    def press_key(self, control, key="Enter"):
        self.focus_control(control)
        self.page.keyboard.press(key)

    def go_to_step(self, step):
        self.press_key(self.page.locator(f"nav a[href='#{step}']"))
        expect(self.page.locator(f"#step-{step} h1")).to_be_focused()

    def upload_file(self, control, path):
        with self.page.expect_file_chooser() as dialog:
            self.press_key(control, "Space")
        dialog.value.set_files(path)


@pytest.mark.soak
def test_workflow_is_keyboard_operable_and_accessible_at_every_viewport_size(
    open_studio, server, tmp_path
):
    studio = open_studio(has_touch=True, viewport={"width": 360, "height": 740})
    page, keyboard, errors = studio.page, KeyboardNavigator(studio.page), []
    table_path = tmp_path / "mixes.csv"
    frame = pd.read_csv(CONCRETE.path)
    frame.insert(0, "kiln", np.resize(["2", "New kiln", "0", None, "1"], len(frame)))
    frame.insert(0, "cast", pd.date_range("2024-01-01", periods=len(frame), freq="7h"))
    frame.to_csv(table_path, index=False)

    def check_accessibility(name):
        studio.wait_until_idle()
        expect(page.locator("#app :focus")).to_have_count(1)
        errors.extend(find_accessibility_errors(page, name))

    studio.wait_for_mark("ui-ready")
    page.evaluate(RECORD_ANNOUNCEMENTS_SCRIPT)
    page.keyboard.press("Tab")
    expect(studio.find_button("Skip to the content")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_be_focused()
    check_accessibility("start")
    keyboard.upload_file(studio.find_form_field("Training data"), table_path)
    expect(page.get_by_role("heading", name="Columns")).to_be_visible()
    check_accessibility("data")
    for step in ("target", "preprocessing", "split", "model"):
        keyboard.go_to_step(step)
        check_accessibility(step)
    for _ in range(2):
        keyboard.press_key(page.get_by_role("radio", checked=True), "ArrowDown")
    expect(page.get_by_role("radio", name="Ridge regression")).to_be_checked()
    expect(page.get_by_title("Ridge strength (lambda) in the manual")).to_have_attribute(
        "href", "docs/models.html#ridge.penalty"
    )
    check_accessibility("settings")

    keyboard.press_key(studio.find_button("Train"))
    studio.wait_for_training()
    studio.expect_text("Actual against predicted")
    keyboard.press_key(studio.find_button("Table of Actual against predicted"))
    plot_table = page.get_by_role("group", name="In numbers: Actual against predicted")
    expect(plot_table.locator("tbody tr", has_text=re.compile(r"line \d"))).to_have_count(280)
    keyboard.focus_control(plot_table)
    keyboard.press_key(studio.find_button("Uncover test scores"))
    expect(studio.find_button("Uncover test scores")).to_be_hidden()
    check_accessibility("review")
    for section in ("Residuals", "Intervals", "Explanation", "Details"):
        keyboard.press_key(studio.find_button(section))
        check_accessibility(section)
    keyboard.press_key(studio.find_button("By feature"))
    studio.find_form_field("Rows").select_option("train")
    for feature in ("kiln", "cast", "age"):
        studio.find_form_field("Feature").select_option(feature)
        plot = page.get_by_role("img", name=f"Plot: Residuals against {feature}")
        expect(plot.locator(".xtitle")).to_have_text(feature)
        coordinates = plot.locator("x-plot").evaluate(DENSE_SCATTER_SCRIPT)
        assert len(coordinates["dots"]) == len(coordinates["points"]) > 400
        distances = np.abs(np.array(coordinates["dots"])[:, None] - coordinates["points"]).max(
            axis=2
        )
        assert distances.min(axis=0).max() < 0.1
    with page.expect_download():
        keyboard.press_key(studio.find_button("Download model"))

    keyboard.press_key(studio.find_button("Approval and report"))
    keyboard.press_key(studio.find_button("Evaluate and submit"))
    expect(page.get_by_role("alert")).to_contain_text("Name the model's owner.")
    expect(studio.find_form_field("Owner")).to_be_focused()
    expect(page.get_by_role("alert")).to_be_in_viewport()
    check_accessibility("approval")
    for label, text in (("Owner", "The owner"), ("Intended use", "Trial mixes")):
        keyboard.focus_control(studio.find_form_field(label))
        page.keyboard.type(text)
    keyboard.press_key(studio.find_button("Evaluate and submit"))
    expect(studio.find_form_field("Decision")).to_be_visible()
    check_accessibility("decision")  # the focused button is now in a collapsed section

    keyboard.go_to_step("predict")
    keyboard.upload_file(studio.find_form_field("Prediction data"), table_path)
    with page.expect_download():
        keyboard.press_key(studio.find_button("Download predictions"))
    check_accessibility("predict")
    keyboard.press_key(studio.find_button("What if"))
    check_accessibility("what-if")
    keyboard.go_to_step("monitor")
    keyboard.upload_file(studio.find_form_field("Later outcomes"), table_path)
    expect(studio.find_button("Keep this record")).to_be_visible()
    check_accessibility("monitor")
    keyboard.go_to_step("library")
    keyboard.press_key(page.locator("summary").first)
    check_accessibility("library")

    announcements = page.evaluate("announcements")
    for expected_text in (
        "1,030 rows, 11 columns",
        "Training has started",
        "Training has finished",
    ):
        assert sum(expected_text in announcement for announcement in announcements) == 1
    assert len(announcements) < 14

    for name in ("about", "docs/index", "docs/options", "docs/guide"):
        page.goto(f"{server.url}{name}.html")
        errors += find_accessibility_errors(page, name)
    assert errors == []


def test_setting_links_match_manual_anchors():
    catalog = json.loads(catalogue.serialize_catalog())
    manual = build_manual_files(PROJECT_ROOT / "docs")
    forms = [*catalog["groups"].values()]
    forms += [family["fields"] for kind in catalog["kinds"].values() for family in kind["models"]]
    for field in (field for form in forms for field in form):
        page, anchor = field["manual"].removeprefix("docs/").split("#")
        rows = re.findall(f'id="{re.escape(anchor)}"><code>(\\w+)', manual[page].decode())
        assert rows == [field["name"]]
