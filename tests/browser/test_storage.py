"""Stored work is never lost, mixed or recreated, whatever another tab or the browser does."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

import regstudio
from browser.storage import (
    CREATE_VERSION_1_DATABASE,
    DUMP_DATABASE,
    expand_model,
    find_project_card,
    load_table,
    make_table,
    press_project_button,
    read_projects,
    store_table,
    wait_until_saved,
)
from browser.studio import Studio
from browser.workers import WorkerController
from regstudio.data.examples import PENGUINS

pytestmark = pytest.mark.soak

# Dumped from a browser in which the first release had been used. Never regenerate it.
VERSION_1_DUMP = Path(__file__).with_name("fixtures") / "indexeddb_version_1.json"
# With `dropsBroadcasts`, a tab acts on stale records, as it does until a broadcast arrives.
BROADCAST_FILTER_SCRIPT = """
window.BroadcastChannel = class extends BroadcastChannel {
    constructor(name) {
        super(name);
        this.addEventListener("message", (event) => {
            if (window.dropsBroadcasts) event.stopImmediatePropagation();
        });
    }
};
"""
OPEN_VERSION_1_SCRIPT = """() => new Promise((resolve) => {
    const request = indexedDB.open("regression-studio", 1);
    request.onsuccess = request.onerror = () => resolve(request.error?.name);
})"""
LIMIT_TABLE_QUOTA_SCRIPT = """() => {
    const put = IDBObjectStore.prototype.put;
    IDBObjectStore.prototype.put = function (value, key) {
        if (this.name === "tables" && value.data) throw new DOMException("", "QuotaExceededError");
        return put.call(this, value, key);
    };
}"""


@pytest.fixture
def tabs(new_page, server):
    """Two tabs of one profile, both opened on an empty database."""
    first_page = new_page(service_workers="block")
    first_page.context.add_init_script(BROADCAST_FILTER_SCRIPT)
    pages = (first_page, first_page.context.new_page())
    studios = [Studio(page, server.url) for page in pages]
    yield studios
    assert [error for studio in studios for error in studio.page_errors] == []


def test_distinct_tables_get_distinct_projects(tabs):
    first, second = tabs
    # The same example in two empty tabs is one project.
    for studio in tabs:
        studio.click_control(studio.page.get_by_role("button", name=PENGUINS.title))
        wait_until_saved(studio, "penguins")
    second.expect_text("This is the table of “penguins”, so that project is open again")
    assert list(read_projects(first.page)) == ["penguins"]
    second.press_button("Start a new project with it")
    wait_until_saved(second, "penguins 2")

    # A named project without models is not replaced, and its table is not stored by default.
    load_table(first, "a", make_table(2))
    press_project_button(first, "a", "Rename project", "Named")
    wait_until_saved(first, "Named")
    press_project_button(second, "Named", "Open project")
    load_table(second, "b", make_table(3, row_count=70))
    store_table(second)
    second.run_training("linear")
    wait_until_saved(second, "b")
    first.go_to_step("data")
    first.find_form_field("Target").select_option("x")
    wait_until_saved(first, "Named")
    second.page.reload()
    second.go_to_step("data")
    second.expect_text("70 rows")
    expect(second.page.get_by_role("heading", name="b.csv", level=1)).to_be_visible()
    stored = read_projects(first.page)
    assert {name: project["table"] for name, project in stored.items()} == {
        "penguins": None,
        "penguins 2": None,
        "Named": None,
        "b": make_table(3, row_count=70),
    }
    assert stored["Named"]["choices"]["files"] == {"data": "a.csv"}

    # When one tab replaces a project's table, the other discards the old rows.
    press_project_button(first, "b", "Open project")
    load_table(first, "corrected", make_table(3, row_count=65))
    first.press_button("Use it in “b” instead")
    second.expect_text("65 rows")
    expect(second.page.get_by_role("heading", name="corrected.csv", level=1)).to_be_visible()
    assert read_projects(first.page)["b"]["table"] == make_table(3, row_count=65)


def test_stale_tab_does_not_overwrite_or_recreate_records(tabs):
    first, second = tabs
    for studio in tabs:
        load_table(studio, "a", make_table(2))

    # Each tab saves only the fields that it changed.
    second.page.evaluate("window.dropsBroadcasts = true")
    press_project_button(first, "a", "Rename project", "Renamed")
    first.go_to_step("split")
    first.fill_field("Seed", "9")
    wait_until_saved(first, "Renamed")
    second.run_training("linear")
    wait_until_saved(second, "Renamed")
    second.go_to_step("split")
    expect(second.find_form_field("Seed")).to_have_value("9")
    expect(first.find_form_field("Model")).to_have_value("linear")
    stored = read_projects(first.page)["Renamed"]
    assert (stored["choices"]["options"]["seed"], stored["choices"]["model"]) == (9, "linear")

    first.go_to_step("review")
    first.press_button("Prefer")
    wait_until_saved(first, "Renamed")
    second.go_to_step("review")
    second.dialog_reply = "Baseline"
    second.press_button("Rename")
    expect(first.find_model_row("Baseline")).to_contain_text("Preferred")

    # A model is removed while the other tab's Rename dialog is open.
    first.press_button("Remove")
    first.expect_text("There is no model yet")
    second.dialog_reply = "Too late"
    second.press_button("Rename")
    second.expect_text("That has been deleted, so the change was not saved")
    assert read_projects(first.page)["Renamed"]["models"] == {}

    # A project is deleted before the other tab changes a setting, or finishes a model.
    press_project_button(first, "Renamed", "Delete project")
    first.expect_text("There is nothing yet")
    second.find_form_field("Model").select_option("ridge")
    second.expect_text("“Renamed” was deleted in another tab")
    assert read_projects(first.page) == {}

    load_table(second, "b", make_table(3))
    second.find_form_field("Model").select_option("linear")
    wait_until_saved(second, "b")
    press_project_button(first, "b", "Delete project")
    first.expect_text("There is nothing yet")
    second.press_button("Train")
    second.expect_text("“b” was deleted in another tab")
    assert read_projects(first.page) == {}


def test_job_is_bound_to_its_project_and_cleared_storage_is_reported(new_page, server):
    page = new_page(service_workers="block")
    workers = WorkerController(page)
    studio = Studio(page, server.url)
    load_table(studio, "a", make_table(2))
    studio.find_form_field("Model").select_option("network")
    studio.go_to_step("model")
    studio.fill_field("Maximum epochs", "3")
    studio.run_training()

    # A network is continued while another project is open.
    load_table(studio, "b", make_table(3))
    details = expand_model(studio, "a", "Neural network")
    details.locator("summary", has_text="Continue training").click()
    studio.upload_file("New rows", make_table(2, row_count=80))
    expect(page.get_by_role("heading", name="Neural network (continued) for")).to_be_visible()
    wait_until_saved(studio, "a")
    expected_models = {"Neural network", "Neural network (continued)"}
    stored = read_projects(page)
    assert (set(stored["a"]["models"]), stored["b"]["models"]) == (expected_models, {})

    # A project is deleted during Compare.
    load_table(studio, "b", make_table(3))
    workers.block_requests(0, "train_model")
    studio.go_to_step("split")
    studio.click_control(page.locator("#compare"))
    workers.wait_until("workers[0].queue.length")
    press_project_button(studio, "b", "Delete project")
    workers.wait_until("workers[0].isTerminated")
    studio.go_to_step("review")
    studio.expect_text("There is no model yet")
    assert (len(workers.list_running_workers()), workers.count_wake_locks()) == (1, 0)
    assert list(read_projects(page)) == ["a"]

    # The site's data is cleared. Nothing is stored again until the user asks for it.
    press_project_button(studio, "a", "Open project")
    wait_until_saved(studio, "a")
    clear_request = {"origin": server.origin, "storageTypes": "all"}
    page.context.new_cdp_session(page).send("Storage.clearDataForOrigin", clear_request)
    expect(page.locator(".project")).to_have_text("a · Not saved")
    studio.expect_text("The browser's storage for this site was cleared")
    expect(page.get_by_text("Saved on this device")).to_have_count(0)
    studio.press_button("Prefer")
    expect(studio.models_table).to_contain_text("Preferred")
    assert read_projects(page) == {}
    studio.press_button("Save again")
    wait_until_saved(studio, "a")
    models = read_projects(page)["a"]["models"]
    assert set(models) == expected_models
    assert models["Neural network (continued)"]["preferred"]
    assert studio.page_errors == []


def test_stale_tab_cannot_replace_package_and_quota_error_preserves_fields(tabs, tmp_path):
    first, second = tabs
    load_table(first, "a", make_table(2))
    first.run_training("linear")
    wait_until_saved(first, "a")
    press_project_button(second, "a", "Open project")
    for studio in tabs:
        studio.go_to_step("review")
        studio.press_button("Approval and report")
        studio.toggle_section("Edit units and descriptions")
    second.page.evaluate("window.dropsBroadcasts = true")
    first.fill_field("Unit of x", "millimetres")
    first.press_button("Save units")
    first.expect_text("millimetres")
    wait_until_saved(first, "a")
    second.fill_field("Unit of x", "inches")
    second.press_button("Save units")
    second.expect_text("Another tab has changed this model")
    second.expect_text("millimetres")
    first.page.reload()
    first.go_to_step("review")
    model = regstudio.load(first.save_download("Download model", tmp_path))
    assert model.record.units == {"x": "millimetres"}

    first.page.evaluate(LIMIT_TABLE_QUOTA_SCRIPT)
    load_table(first, "b", make_table(3))
    first.page.get_by_label("Keep this table").click()
    first.expect_text("The table could not be kept")
    press_project_button(first, "b", "Rename project", "Renamed")
    wait_until_saved(first, "Renamed")
    assert read_projects(first.page)["Renamed"]["table"] is None


def test_version_1_database_opens_without_data_loss(new_page, server, tmp_path):
    dump = json.loads(VERSION_1_DUMP.read_text())
    page = new_page(service_workers="block")
    page.goto(server.url + "parts.json")
    page.evaluate(CREATE_VERSION_1_DATABASE, dump)
    studio = Studio(page, server.url)
    studio.go_to_step("library")
    expect(find_project_card(studio, "unkept")).to_contain_text("unkept.csv · 1 model")
    expect(find_project_card(studio, "Untitled")).to_contain_text("Linear regression for y")
    card = find_project_card(studio, "Pump trials")
    expect(card).to_contain_text("kept.csv (kept on this device) · 2 models")
    expect(card).to_contain_text("Chosen for y (preferred)")

    press_project_button(studio, "unkept", "Open project")
    load_table(studio, "unkept", make_table(2))
    press_project_button(studio, "Pump trials", "Open project")
    expect(page.get_by_role("img", name="Actual against predicted")).to_be_visible()
    expect(studio.find_button("Uncover test scores")).to_have_count(0)
    model = regstudio.load(studio.save_download("Download model", tmp_path))
    assert model.record.name == "Chosen"
    studio.go_to_step("split")
    expect(studio.find_form_field("Seed")).to_have_value("9")
    studio.go_to_step("monitor")
    studio.find_form_field("Show a record").select_option(index=1)
    studio.expect_text("Revalidate the model")
    wait_until_saved(studio, "Pump trials")

    # The only write was the missing project of the model that had none.
    actual_dump = page.evaluate(DUMP_DATABASE)
    (added_key,) = actual_dump["projects"].keys() - dump["projects"].keys()
    assert json.loads(actual_dump["projects"].pop(added_key))["name"] == "Untitled"
    assert actual_dump == dump
    # A tab of the first release can no longer open it, and so cannot write.
    assert page.evaluate(OPEN_VERSION_1_SCRIPT) == "VersionError"

    press_project_button(studio, "Pump trials", "Rename project", "Still here")
    wait_until_saved(studio, "Still here")
    assert read_projects(page)["Still here"]["table"] == make_table(3)
    assert studio.page_errors == []
