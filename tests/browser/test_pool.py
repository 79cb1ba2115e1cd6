"""The worker pool on two cores."""

import pytest
from playwright.sync_api import expect

import regstudio
from browser.studio import Studio
from browser.workers import WorkerController
from regstudio.data.examples import CONCRETE

SAMPLE_COUNT = 14
# Simulate a fatal Python error, which is thrown through the call in progress.
CRASH_ON_REPLY_SCRIPT = """() => {
    const post = self.postMessage;
    self.postMessage = (message, ...rest) => {
        if (message.kind === "reply") throw new Error("out of memory");
        post(message, ...rest);
    };
}"""
FORCE_ONE_HELPER_SCRIPT = """() => {
    const post = self.postMessage;
    self.postMessage = (message, ...rest) => {
        const json = message.json?.replace('"extra_worker_count":0', '"extra_worker_count":1');
        post({ ...message, json }, ...rest);
    };
}"""


@pytest.mark.soak
def test_pool_distributes_long_jobs_and_survives_helper_termination(page, server, tmp_path):
    workers = WorkerController(page)
    studio = Studio(page, server.url)
    studio.load_training_data(CONCRETE.path)

    def wait_for_candidates():
        studio.wait_for_training()
        assert workers.list_running_workers() == [0]
        model = regstudio.load(studio.save_download("Download model", tmp_path))
        return model.record.tables[0].rows

    studio.find_form_field("Model").select_option("boosting")
    studio.go_to_step("model")
    studio.find_form_field("Tuning").select_option("lhs")
    studio.fill_field("Search samples", "3")
    studio.run_training()
    assert len(page.workers) == 1 == page.evaluate("workers.length"), "too short for a helper"

    # 1000 epochs make the estimated duration long, though each fit stops early.
    studio.find_form_field("Model").select_option("network")
    studio.go_to_step("model")
    studio.fill_field("Maximum epochs", "1000")
    studio.toggle_section("More settings")
    studio.fill_field("Early-stopping patience", "1")
    studio.fill_field("Search samples", str(SAMPLE_COUNT))
    studio.expect_text(f"{SAMPLE_COUNT} candidates")
    workers.block_requests(0, "evaluate_candidates")
    studio.press_button("Train")
    workers.wait_until("workers[1]")
    workers.block_requests(1, '"indices": [4]')
    workers.wait_until("workers[1].queue.length")
    page.workers[-1].evaluate(CRASH_ON_REPLY_SCRIPT)
    workers.release_requests(1)
    workers.wait_until("workers[1].isTerminated")
    expect(page.locator("x-plot .point").first).to_be_visible()
    workers.release_requests(0)
    actual = wait_for_candidates()
    assert workers.count_requests(0, "evaluate_candidates") == SAMPLE_COUNT - 3
    options = {"search": "lhs", "samples": SAMPLE_COUNT, "interval": "uncorrected"}
    settings = {"epochs": 1000, "patience": 1}
    cpython_result = regstudio.train(CONCRETE.path, CONCRETE.target, "network", settings, **options)
    expected = cpython_result.model.record.tables[0].rows
    assert [row[:-2] for row in actual] == [row[:-2] for row in expected]
    assert [row[-2] for row in actual] == pytest.approx([row[-2] for row in expected], rel=0.2)

    studio.go_to_step("model")
    studio.fill_field("Search samples", "400")
    workers.block_requests(0, "evaluate_candidates")
    studio.press_button("Train")
    studio.expect_text("on 2 cores")
    workers.wait_until("workers[2].operations.length >= 4")
    studio.press_button("Keep best")
    workers.release_requests(0)
    assert 3 <= len(wait_for_candidates()) < 400

    # A helper trains one model, and is then terminated without an event, as a browser might do.
    page.workers[0].evaluate(FORCE_ONE_HELPER_SCRIPT)
    studio.go_to_step("split")
    for checkbox in (
        page.get_by_role("group", name="Families to compare").get_by_role("checkbox").all()
    ):
        checkbox.uncheck()
    for name in ("Linear regression", "Ridge regression", "Decision tree"):
        studio.find_form_field(name).check()
    workers.block_requests(0, "train_model")
    studio.press_button("Compare 3 models")
    workers.wait_until("workers[3]")
    workers.block_requests(3, '"ridge"')
    workers.wait_until("workers[3].queue.length")
    page.evaluate("workers[3].terminate()")
    workers.release_requests(0)
    studio.wait_for_training()
    expect(studio.models_table.get_by_role("radio")).to_have_count(6)
    assert workers.list_running_workers() == [0]

    studio.press_button("Train")
    workers.wait_until("workers[4]")
    studio.press_button("Cancel")
    assert workers.list_running_workers() == [5]
    expect(studio.models_table.get_by_role("radio")).to_have_count(6)
    assert studio.page_errors == []
