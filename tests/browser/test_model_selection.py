import re

import pandas as pd
import pytest
from playwright.sync_api import expect

import regstudio
from regstudio.data.examples import CONCRETE, PENGUINS
from regstudio.models.catalogue import REGRESSION_FAMILIES

pytestmark = pytest.mark.soak


def test_compare_trains_every_family_on_one_split_with_test_scores_hidden(studio, tmp_path):
    studio.click_control(studio.page.get_by_role("button", name=PENGUINS.title))
    studio.go_to_step("split")
    studio.press_button(f"Compare {len(REGRESSION_FAMILIES) - 1} models")
    studio.wait_for_training()
    expect(studio.models_table.get_by_role("radio")).to_have_count(len(REGRESSION_FAMILIES) - 1)
    expect(studio.find_model_row("Predict the mean")).to_be_visible()
    expect(studio.models_table).not_to_contain_text("Another set-up")
    scores = pd.read_csv(studio.save_download("Export scores", tmp_path))
    assert scores["validation_rmse"].is_monotonic_increasing
    assert scores["test_rmse"].isna().all()

    studio.find_model_row("Ridge regression").get_by_role("radio").check()
    studio.dialog_reply = "My ridge"
    studio.press_button("Rename")
    studio.press_button("Uncover test scores")
    record = regstudio.load(studio.save_download("Download model", tmp_path)).record
    assert (record.name, record.test_scores) == ("My ridge", "uncovered after training")
    expect(studio.find_model_row("My ridge")).to_contain_text(
        f"{record.metrics['test']['rmse']:.4g}"
    )
    svg_path = studio.save_download("SVG of Actual against predicted", tmp_path)
    assert svg_path.read_text().startswith("<svg")
    png_path = studio.save_download("PNG of Actual against predicted", tmp_path)
    assert png_path.read_bytes()[1:4] == b"PNG"
    studio.press_button("Chart")
    expect(studio.page.get_by_role("img", name="RMSE by model")).to_contain_text("My ridge")

    studio.go_to_step("split")
    studio.fill_field("Seed", "7")
    studio.run_training("linear")
    expect(studio.find_model_row("My ridge")).to_contain_text("Another set-up: seed 1")
    studio.press_button("Remove")
    expect(studio.models_table.get_by_role("radio")).to_have_count(len(REGRESSION_FAMILIES) - 1)
    studio.page.reload()
    expect(studio.models_table.get_by_role("radio")).to_have_count(len(REGRESSION_FAMILIES) - 1)
    expect(studio.find_model_row("My ridge")).not_to_contain_text("covered")


def check_search_shows_count_and_progress_and_stops_early(studio, tmp_path):
    studio.load_training_data(CONCRETE.path)
    studio.find_form_field("Model").select_option("network")
    studio.go_to_step("model")
    studio.expect_text("2,689 parameters")
    studio.fill_field("Maximum epochs", "5")
    studio.find_form_field("Tuning").select_option("random")
    studio.fill_field("Search samples", "400")
    studio.expect_text("400 candidates")
    studio.press_button("Train")
    studio.expect_text(re.compile(r"Candidate [1-9]\d of 400"))
    expect(studio.page.locator("x-plot .point").first).to_be_visible()
    studio.press_button("Keep best")
    studio.wait_for_training()
    record = regstudio.load(studio.save_download("Download model", tmp_path)).record
    assert 1 < len(record.tables[0].rows) < 400


def check_row_limit_error_offers_fix(studio):
    studio.load_training_data(pd.concat([pd.read_csv(CONCRETE.path)] * 3).to_csv(index=False))
    studio.find_form_field("Model").select_option("gp")
    studio.go_to_step("model")
    studio.page.locator("#setting-mode").select_option("exact")
    alert = studio.page.get_by_role("alert")
    expect(alert).to_contain_text("2,000")
    studio.click_control(alert.get_by_role("button").first)
    expect(studio.page.locator("#setting-mode")).to_have_value("subset")
    expect(alert).to_have_count(0)


def test_auto_replaces_provisional_model_with_better_model(studio, tmp_path):
    studio.click_control(studio.page.get_by_role("button", name=CONCRETE.title))
    studio.wait_for_mark("models-ready")
    studio.go_to_step("model")
    studio.page.locator("#setting-seconds").fill("8")
    studio.press_button("Train")
    rmse = studio.page.locator(".stats dd").first
    provisional_rmse = float(rmse.inner_text())
    expect(studio.find_button("Keep best")).to_be_visible()
    studio.wait_for_training()
    expect(studio.models_table.get_by_role("radio")).to_have_count(1)
    assert float(rmse.inner_text()) < 0.7 * provisional_rmse
    record = regstudio.load(studio.save_download("Download model", tmp_path)).record
    assert record.recipe["model"] == "auto"

    # A provisional model that the user has marked as preferred is not deleted.
    studio.press_button("Train")
    expect(studio.models_table.get_by_role("radio").nth(1)).to_be_checked()
    studio.press_button("Prefer")
    studio.press_button("Keep best")
    studio.wait_for_training()
    expect(studio.models_table.get_by_role("radio")).to_have_count(3)


def check_crashed_worker_is_reported_and_restarted(studio):
    studio.load_training_data(PENGUINS.path)
    studio.run_training("linear")
    (worker,) = studio.page.workers
    # Simulate a fatal Python error, which is thrown through the call, on the next training reply.
    worker.evaluate("""() => {
        const post = self.postMessage;
        self.postMessage = (message, ...rest) => {
            if (message.json?.includes("test_scores")) throw new Error("out of memory");
            post(message, ...rest);
        };
    }""")
    studio.run_training("ridge")
    expect(studio.page.get_by_role("alert")).to_contain_text("Python stopped (out of memory)")
    studio.run_training("ridge")
    expect(studio.models_table.get_by_role("radio")).to_have_count(2)


def test_jobs_handle_early_stop_row_limit_and_worker_crash(studio, tmp_path):
    """Run several checks on one page, because its start-up takes longer than any of them."""
    check_search_shows_count_and_progress_and_stops_early(studio, tmp_path)
    check_row_limit_error_offers_fix(studio)
    check_crashed_worker_is_reported_and_restarted(studio)
