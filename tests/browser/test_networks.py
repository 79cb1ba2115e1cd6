"""A two-output network: training, warm start and a round trip through a BBTools file."""

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import regstudio
from regstudio.data.examples import PUMP


def test_two_output_network_is_trained_continued_exported_and_imported(studio, tmp_path):
    page, frame = studio.page, pd.read_csv(PUMP.path)
    studio.click_control(page.get_by_role("button", name=PUMP.title))
    studio.expect_text("Synthetic, not measured")
    studio.go_to_step("target")
    expect(studio.find_form_field("Also power_kw")).to_be_checked()
    studio.go_to_step("model")
    studio.find_form_field("Activation function").select_option("mix")
    studio.find_form_field("Sigmoid").uncheck()
    studio.fill_field("Maximum epochs", "8")
    studio.run_training()
    studio.find_form_field("Output").select_option("power_kw")
    expect(page.get_by_role("heading", name="Neural network for power_kw")).to_be_visible()
    studio.wait_until_idle()
    parent = regstudio.load(studio.save_download("Download model", tmp_path))
    assert parent.record.recipe["settings"]["mix"] == ["tanh", "swish"]

    studio.toggle_section("Continue training")
    studio.upload_file("New rows", "speed_rpm,head_m\n1,2\n")
    studio.expect_text("has no column “impeller_mm”")
    studio.upload_file("New rows", (frame * 0.95).to_csv(index=False))
    expect(page.get_by_role("heading", name="Neural network (continued) for")).to_be_visible()
    child = regstudio.load(studio.save_download("Download model", tmp_path))
    assert child.record.parents[0].id == parent.id

    studio.toggle_section("Export")
    bbnet_path = studio.save_download("BBTools network", tmp_path)
    renamed = frame[child.features].set_axis(["x1", "x2", "x3", "x4"], axis=1)
    expected = child.predict(frame).filter(like="prediction")
    actual = regstudio.load(bbnet_path).predict(renamed).filter(like="prediction")
    np.testing.assert_allclose(actual, expected, atol=1e-3)

    studio.go_to_step("predict")
    studio.press_button("What if")
    for target in child.targets:
        studio.expect_text(f"Predicted {target}")
    studio.go_to_step("review")
    studio.toggle_section("Outputs")
    studio.press_button("Keep power_kw")
    expect(page.get_by_role("heading", name="(power_kw) for power_kw")).to_be_visible()
    studio.wait_until_idle()

    studio.go_to_step("predict")
    studio.upload_file("Open a saved file", bbnet_path)
    studio.expect_text("Predicted y2")
