"""Failures during a job. No finished model is lost, and the page displays a remedy."""

import pandas as pd
import pytest
from playwright.sync_api import expect

from browser.studio import Studio
from browser.workers import WorkerController
from regstudio.data.examples import CONCRETE, PENGUINS

pytestmark = pytest.mark.soak

CONCRETE_CSV = pd.concat([pd.read_csv(CONCRETE.path)] * 2)[:1_960].to_csv(index=False)
# Make `Memory.grow` throw as it does at the browser's limit, so that Python's allocation fails.
FAIL_GROW_SCRIPT = "() => { WebAssembly.Memory.prototype.grow = () => { throw new RangeError() } }"


def test_job_failures_preserve_finished_models(page, server):
    workers = WorkerController(page)
    studio = Studio(page, server.url)
    studio.load_training_data(CONCRETE_CSV, "mixes.csv")

    def expect_model_count(model_count):
        expect(studio.models_table.get_by_role("radio")).to_have_count(model_count)

    # Train is pressed twice: by a double click, and then twice before the page re-renders.
    studio.find_form_field("Model").select_option("linear")
    studio.find_button("Train").dblclick()
    studio.wait_for_training()
    expect_model_count(1)
    studio.find_button("Train").evaluate("train => { train.click(); train.click() }")
    expect_model_count(2)
    studio.wait_for_training()
    assert workers.count_requests(0, "train_model") == 2

    # Memory runs out.
    studio.wait_for_mark("models-ready")
    studio.wait_until_idle()
    page.workers[0].evaluate(FAIL_GROW_SCRIPT)
    studio.find_form_field("Model").select_option("gp")
    studio.go_to_step("model")
    page.locator("#setting-mode").select_option("exact")
    studio.run_training()
    expect(page.get_by_role("alert")).to_contain_text("ran out of memory")
    expect(page.get_by_role("alert")).to_contain_text("Use fewer rows")
    assert workers.list_running_workers() == [1]
    expect_model_count(2)

    # Cancel is pressed while Python is restarting.
    studio.find_form_field("Model").select_option("boosting")
    studio.go_to_step("model")
    studio.fill_field("Boosting stages", "5000")
    studio.press_button("Train")
    studio.press_button("Cancel")
    studio.press_button("Train")
    expect(page.locator("#bar")).to_contain_text("Waiting for Python to start")
    studio.press_button("Cancel")
    assert (workers.list_running_workers(), workers.count_wake_locks()) == ([3], 0)
    expect_model_count(2)

    # The worker is terminated during a fit, and the page receives no event.
    studio.press_button("Train")
    studio.expect_text("of 5000")
    page.evaluate("workers[3].terminate()")
    assert workers.count_wake_locks() == 1
    page.evaluate("locks.at(-1).release(); document.dispatchEvent(new Event('visibilitychange'))")
    studio.expect_text("press Cancel and train again")
    assert workers.count_wake_locks() == 1
    studio.press_button("Cancel")
    expect_model_count(2)

    # The file is replaced.
    workers.block_requests(4, "train_model")
    studio.find_form_field("Model").select_option("ridge")
    studio.press_button("Train")
    studio.go_to_step("data")
    studio.upload_file("Training data", PENGUINS.path)
    studio.expect_text("This job goes on with mixes.csv")
    studio.expect_text("so it has a new project")
    workers.release_requests(4)
    studio.go_to_step("review")
    studio.expect_text("The finished job used mixes.csv, and its results are in the Library")
    assert workers.count_wake_locks() == 0
    page.reload()
    studio.go_to_step("library")
    for name in ("Linear regression 2", "Ridge regression"):
        studio.expect_text(name)
    assert studio.page_errors == []
