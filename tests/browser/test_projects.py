import pandas as pd
from playwright.sync_api import expect

from browser.studio import Studio
from regstudio.data.examples import CONCRETE, PENGUINS
from regstudio.interfaces.bridge import project_file

PENGUIN_ROWS = pd.read_csv(PENGUINS.path)
COUNT_TABLES_SCRIPT = """() => new Promise(resolve => {
    indexedDB.open("regression-studio").onsuccess = ({target}) => {
        const store = target.result.transaction("tables").objectStore("tables");
        store.count().onsuccess = (event) => resolve(event.target.result);
        target.result.close();
    };
})"""


def wait_until_saved(studio):
    expect(studio.page.locator(".project")).to_contain_text("· Saved")


def test_project_survives_reload_and_round_trips_through_file(studio, open_studio, tmp_path):
    page = studio.page
    studio.load_training_data(PENGUINS.path)
    studio.find_form_field("Target").select_option("bill_depth_mm")
    studio.find_form_field("Kind of year").select_option("category")
    studio.run_training("linear")
    studio.run_training("ridge")
    studio.press_button("Prefer")
    studio.go_to_step("split")
    studio.fill_field("Seed", "9")
    wait_until_saved(studio)
    assert page.evaluate(COUNT_TABLES_SCRIPT) == 0

    page.reload()
    studio.go_to_step("data")
    studio.expect_text("“penguins” is back")
    studio.load_training_data(
        PENGUIN_ROWS.to_csv(index=False, sep=";", lineterminator="\r\n"), "saved again.csv"
    )
    expect(studio.find_form_field("Target")).to_have_value("bill_depth_mm")
    expect(studio.find_form_field("Kind of year")).to_have_value("category")
    studio.go_to_step("review")
    expect(studio.find_model_row("Ridge regression")).to_contain_text("seed 1")
    expect(page.get_by_role("img", name="Actual against predicted")).to_be_visible()

    studio.load_training_data(PENGUIN_ROWS[1:].to_csv(index=False), "corrected.csv")
    studio.press_button("Use it in “penguins” instead")
    page.get_by_label("Keep this table on the device").check()
    studio.go_to_step("review")
    expect(studio.find_model_row("Ridge regression")).to_contain_text("other data")
    page.wait_for_function(COUNT_TABLES_SCRIPT)
    wait_until_saved(studio)
    page.reload()
    studio.go_to_step("data")
    studio.expect_text("343 rows")
    studio.go_to_step("library")
    expect(studio.find_button("Download project")).to_have_count(1)
    project_path = studio.save_download("Download project", tmp_path)
    project, packages = project_file.parse_project(project_path.read_bytes())
    assert (project.choices.options["seed"], len(packages)) == (9, 2)

    other_profile = open_studio()
    other_profile.go_to_step("library")
    other_profile.upload_file("Open a project", project_path.read_bytes()[:-30], project_path.name)
    expect(other_profile.page.get_by_role("alert")).to_contain_text("damaged")
    other_profile.upload_file("Open a project", project_path)
    expect(other_profile.find_model_row("Ridge regression")).to_contain_text("Preferred")
    expect(other_profile.models_table.get_by_role("radio")).to_have_count(2)

    studio.press_button("Delete project")
    studio.expect_text("There is nothing yet")
    assert page.evaluate(COUNT_TABLES_SCRIPT) == 0


def test_models_survive_second_tab_and_exceeded_quota(studio, server, tmp_path):
    studio.load_training_data(CONCRETE.path)
    studio.run_training("linear")
    second_tab = Studio(studio.page.context.new_page(), server.url)
    second_tab.load_training_data(CONCRETE.path)
    second_tab.run_training("ridge")
    studio.expect_text("also open in another tab")
    expect(studio.models_table.get_by_role("radio")).to_have_count(2)
    assert second_tab.page_errors == []
    second_tab.page.close()

    studio.page.evaluate("""() => {
        window.put = IDBObjectStore.prototype.put;
        IDBObjectStore.prototype.put = () => { throw new DOMException("", "QuotaExceededError") };
    }""")
    studio.run_training("huber")
    studio.expect_text("This model is not saved. The browser's storage is full.")
    expect(studio.page.get_by_text("Saved on this device")).to_have_count(0)
    project_path = studio.save_download("Download project", tmp_path)
    assert len(project_file.parse_project(project_path.read_bytes())[1]) == 3
    studio.page.evaluate("() => { IDBObjectStore.prototype.put = window.put }")
    studio.find_button("Try again").last.click()
    studio.expect_text("Saved on this device")


def test_training_works_when_storage_is_blocked(new_page, server):
    page = new_page()
    page.add_init_script("indexedDB.open = () => { throw new DOMException('', 'SecurityError') }")
    studio = Studio(page, server.url)
    studio.expect_text("does not let this page store anything")
    studio.load_training_data(CONCRETE.path)
    studio.run_training("linear")
    expect(studio.find_model_row("Linear regression")).to_be_visible()
    studio.expect_text("This model is not saved")
    assert studio.page_errors == ["SecurityError"]  # from PyScript's optional cache
