import gzip
import io

import pandas as pd
from playwright.sync_api import expect

from browser.studio import PHONE_OPTIONS
from regstudio.data.examples import PENGUINS

PENGUIN_ROWS = pd.read_csv(PENGUINS.path)


def expect_alert(studio):
    return expect(studio.page.get_by_role("alert"))


def check_errors_name_cause_and_clear_when_fixed(studio, tmp_path):
    studio.upload_file("Training data", b"")
    expect_alert(studio).to_contain_text("empty")
    studio.load_training_data("x,y\n1,2\n2,5\n")
    expect_alert(studio).to_contain_text("Too few rows")
    studio.load_training_data(PENGUINS.path)
    studio.find_form_field("Model").select_option("linear")
    studio.find_form_field("Target").select_option("species")
    studio.go_to_step("target")
    studio.find_form_field("Kind of target").select_option("number")
    expect_alert(studio).to_contain_text("“species” holds text")
    studio.find_form_field("Target").select_option(PENGUINS.target)
    expect_alert(studio).to_have_count(0)

    studio.find_form_field("Model").select_option("ridge")
    studio.go_to_step("model")
    studio.fill_field("Ridge strength (lambda)", "-3")
    expect(studio.page.locator(".field", has_text="Ridge strength")).to_contain_text(
        "must be a number from 0"
    )
    studio.fill_field("Ridge strength (lambda)", "0,5")
    studio.run_training()

    studio.go_to_step("predict")
    renamed = PENGUIN_ROWS[:5].rename(columns={"sex": "m/f"}).rename(columns=str.upper)
    renamed.loc[2, "ISLAND"] = "Atlantis"
    studio.upload_file("Prediction data", renamed.to_csv(index=False, sep=";", decimal=","))
    expect_alert(studio).to_contain_text("lacks the column “sex”")
    studio.find_form_field("Column for sex").select_option("M/F")
    predictions = pd.read_csv(
        studio.save_download("Download predictions", tmp_path), sep=";", decimal=","
    )
    assert predictions["status"].tolist() == ["ok", "ok", "unseen category", "imputed", "ok"]
    assert predictions["prediction"].between(2500, 5000).all()


def test_workbook_is_read_offline_with_sheet_selection(studio, server):
    workbook = io.BytesIO()
    with pd.ExcelWriter(workbook) as writer:
        PENGUIN_ROWS[:20].to_excel(writer, sheet_name="First", index=False, startrow=2)
        PENGUIN_ROWS.to_excel(writer, sheet_name="All", index=False)
    studio.wait_for_mark("offline-ready")
    server.stop_serving()
    studio.page.reload()
    studio.load_training_data(workbook.getvalue(), "birds.xlsx")
    studio.expect_text("20 rows, 8 columns. Read as sheet “First”, column names on line 3")
    studio.find_form_field("Sheet").select_option("All")
    studio.expect_text("344 rows")


def test_dropped_and_pasted_tables_load_and_accept_reading_overrides(studio):
    page = studio.page
    studio.wait_for_mark("ui-ready")
    drop_script = """text => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "dropped.csv"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
    }"""
    page.evaluate(drop_script, PENGUIN_ROWS.to_csv(index=False))  # before Python has started
    studio.expect_text("344 rows, 8 columns")
    studio.find_form_field("Kind of year").select_option("category")
    year_card = page.locator(".column-card", has_text="year")
    expect(year_card.locator(".level")).to_have_count(3)
    studio.find_form_field("Kind of year").select_option("number")
    expect(year_card.locator(".histogram")).to_be_visible()

    paste_script = """text => {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", text);
        document.body.dispatchEvent(new ClipboardEvent("paste", {clipboardData, bubbles: true}));
    }"""
    date_rows = "".join(f"0{d}/0{m}/2024\t{d * m},5\n" for d in (1, 2, 3) for m in (4, 5, 6))
    page.evaluate(paste_script, "when\tload\n" + date_rows)
    studio.expect_text("9 rows, 2 columns")
    studio.click_control(page.get_by_role("button", name="day first").first)
    expect(page.get_by_role("row").nth(1)).to_contain_text("2024-04-01")
    expect(page.get_by_role("row").nth(1)).to_contain_text("4.5")


def test_oversized_file_error_offers_sampling(open_studio):
    studio = open_studio(**PHONE_OPTIONS)
    studio.upload_file(
        "Training data",
        gzip.compress(b"x,y,remark\n" + (b"1.5,2," + b"sound " * 60 + b"\n") * 600_000, 1),
        "big.csv.gz",
    )
    studio.click_control(studio.page.get_by_role("alert").get_by_role("button", name="sample"))
    expect(studio.page.get_by_role("heading", name="Columns")).to_be_visible()


def check_markup_in_names_and_cells_is_escaped(studio):
    name, category = '<img src=x onerror="window.hit=1">', "<b>bold</b><a href='#x'>y</a>"
    markup_frame = PENGUIN_ROWS.rename(
        columns={"island": name, "body_mass_g": "<i>mass</i>"}
    ).replace("Dream", category)
    studio.load_training_data(markup_frame.to_csv(index=False), "<u>.csv")
    studio.expect_text(category)
    studio.find_form_field("Target").select_option("<i>mass</i>")
    studio.run_training("linear")
    studio.press_button("By feature")
    studio.find_form_field("Feature").select_option(name)
    plots = studio.page.locator("x-plot")
    expect(plots.first.locator(".xtitle")).to_have_text(name)
    expect(plots.first).to_contain_text(category)
    expect(studio.page.locator("main :is(img, b, u), x-plot a")).to_have_count(0)
    assert studio.page.evaluate("window.hit") is None


def check_group_assignment_and_regime_split(studio):
    studio.load_training_data(PENGUINS.path)
    studio.find_form_field("Target").select_option(PENGUINS.target)
    studio.go_to_step("split")
    studio.find_form_field("Split by").select_option("group")
    studio.find_form_field("Split column").select_option("island")
    studio.toggle_section("Assign sources yourself")
    studio.find_form_field("Biscoe").select_option("test")
    expect(studio.page.get_by_role("row").filter(has_text="Test")).to_contain_text("167")
    studio.find_form_field("Split by").select_option("regime")
    studio.find_form_field("Split column").select_option(index=0)
    studio.fill_field("Regimes to find", "3")
    expect(studio.page.get_by_role("columnheader", name="flipper_length_mm")).to_be_visible()


def check_repeated_ids_default_to_group_split(studio):
    frame = PENGUIN_ROWS.loc[PENGUIN_ROWS.index.repeat(2)]
    frame = frame.assign(Specimen=[f"B-{row // 2}" for row in range(len(frame))])
    studio.load_training_data(frame.to_csv(index=False), "twice.csv")
    studio.go_to_step("split")
    expect(studio.find_form_field("Split by")).to_have_value("auto")
    studio.expect_text("groups by “Specimen”")
    studio.expect_text("Assign sources yourself")
    studio.find_form_field("Split by").select_option("random")
    expect(studio.find_form_field("Split column")).to_have_count(0)


def test_page_handles_invalid_tables_markup_and_split_options(studio, tmp_path):
    """Run several checks on one page, because its start-up takes longer than any of them."""
    check_errors_name_cause_and_clear_when_fixed(studio, tmp_path)
    check_markup_in_names_and_cells_is_escaped(studio)
    check_group_assignment_and_regime_split(studio)
    check_repeated_ids_default_to_group_split(studio)
