import numpy as np
import pandas as pd
from playwright.sync_api import expect

import regstudio
from browser.studio import PHONE_OPTIONS
from regstudio.data.examples import CONCRETE
from simulated_tables import simulate_lots

RESULT_COLUMNS = ["prediction", "lower", "upper"]
TRAINING_ROWS = pd.read_csv(CONCRETE.path)
NEW_ROWS = TRAINING_ROWS.sample(40, random_state=0).drop(columns=CONCRETE.target).iloc[:, ::-1]
NEW_ROWS.insert(0, "batch", [f"00{n}" for n in range(40)])


def predict_in_browser(studio, output_directory):
    """Upload `NEW_ROWS` in the Predict step and return the downloaded predictions."""
    studio.go_to_step("predict")
    studio.upload_file("Prediction data", NEW_ROWS.to_csv(index=False), "new.csv")
    return pd.read_csv(
        studio.save_download("Download predictions", output_directory), dtype={"batch": str}
    )


def test_workflow_runs_online_then_offline(studio, server, tmp_path):
    studio.load_training_data(CONCRETE.path)
    studio.find_form_field("Target").select_option(CONCRETE.target)
    studio.run_training("forest")
    studio.expect_text("Saved on this device")
    for plot in ("Actual against predicted", "Residuals against predicted"):
        expect(studio.page.get_by_role("img", name=plot).locator(".point").first).to_be_visible()
    studio.expect_text("Measured on 618 validation rows")

    # The browser's package loads on CPython and gives the same predictions.
    model = regstudio.load(studio.save_download("Download model", tmp_path))
    expect(studio.find_model_row("Random forest")).to_contain_text(
        f"{model.record.metrics['validation']['rmse']:.4g}"
    )
    actual = predict_in_browser(studio, tmp_path)
    pd.testing.assert_frame_equal(
        actual[NEW_ROWS.columns], NEW_ROWS.reset_index(drop=True), check_dtype=False
    )
    np.testing.assert_allclose(
        actual[RESULT_COLUMNS], model.predict(NEW_ROWS)[RESULT_COLUMNS], rtol=1e-10
    )

    studio.expect_text("Ready for offline use")
    server.stop_serving()
    studio.page.reload()
    studio.go_to_step("review")
    expect(studio.find_model_row("Random forest")).to_be_visible()
    studio.go_to_step("data")
    studio.click_control(studio.page.get_by_role("button", name=CONCRETE.title))
    studio.run_training("svm")
    expect(studio.find_model_row("Support vector machine")).to_be_visible()
    cpython_model = regstudio.train(TRAINING_ROWS, CONCRETE.target, "svm").model
    np.testing.assert_allclose(
        predict_in_browser(studio, tmp_path)[RESULT_COLUMNS],
        cpython_model.predict(NEW_ROWS)[RESULT_COLUMNS],
        atol=0.2,
    )

    assert [url for url in studio.request_urls if server.origin not in url] == []


def test_cpython_packages_give_same_predictions_in_browser(studio, tmp_path):
    for family in ("linear", "boosting", "gp", "network"):
        settings = {"epochs": 5} if family == "network" else {}
        model = regstudio.train(TRAINING_ROWS[:300], CONCRETE.target, family, settings).model
        studio.go_to_step("predict")
        studio.upload_file("Open a saved file", model.to_bytes(), "m.rsmodel")
        studio.expect_text(f"model {model.id} passed its checks")
        np.testing.assert_allclose(
            predict_in_browser(studio, tmp_path)[RESULT_COLUMNS],
            model.predict(NEW_ROWS)[RESULT_COLUMNS],
            rtol=1e-7,
        )

    studio.upload_file("Open a saved file", model.to_bytes()[:-9], "m.rsmodel")
    expect(studio.page.get_by_role("alert")).to_contain_text("damaged")


def test_workflow_runs_by_touch_on_phone(open_studio, tmp_path):
    studio = open_studio(**PHONE_OPTIONS)
    example_button = studio.page.get_by_role("button", name=CONCRETE.title)
    expect(studio.find_form_field("Training data")).to_be_in_viewport(ratio=1)
    expect(example_button).to_be_in_viewport(ratio=1)
    studio.click_control(example_button)
    for step in ("data", "target", "preprocessing", "model", "split"):
        studio.go_to_step(step)
        expect(studio.find_button("Train")).to_be_in_viewport(ratio=1)
        studio.assert_fits_viewport()
    studio.run_training("linear")
    sections = ("Fit", "Residuals", "Intervals", "By feature", "Errors", "Explanation", "Details")
    for section in sections:
        studio.press_button(section)
        studio.assert_fits_viewport()
    model = regstudio.load(studio.save_download("Download model", tmp_path))
    np.testing.assert_allclose(
        predict_in_browser(studio, tmp_path)[RESULT_COLUMNS],
        model.predict(NEW_ROWS)[RESULT_COLUMNS],
    )
    studio.assert_fits_viewport()

    studio.press_button("What if")
    typical_row = {column.name: column.typical for column in model.pipeline.preprocessor.inputs}
    studio.find_form_field("age").fill("90")
    expected = model.predict(pd.DataFrame([typical_row | {"age": 90}])).prediction[0]
    expect(studio.page.locator("#outcome .big")).to_have_text(f"{expected:.4g}")
    studio.assert_fits_viewport()
    studio.go_to_step("library")
    studio.assert_fits_viewport()


def test_cancel_restores_page_immediately_and_preserves_models(studio):
    studio.load_training_data(pd.concat([TRAINING_ROWS] * 30).to_csv(index=False))
    studio.run_training("linear")
    studio.find_form_field("Model").select_option("forest")
    studio.go_to_step("model")
    studio.fill_field("Number of trees", "2000")
    studio.press_button("Train")
    studio.expect_text("of 2000")
    # Train reappears in the same task, without a worker reply. The benchmark measures the latency.
    is_train_displayed = studio.find_button("Cancel").evaluate(
        "async cancel => { cancel.click(); await 0; return !!document.querySelector('#train') }"
    )
    assert is_train_displayed
    expect(studio.models_table.get_by_role("radio")).to_have_count(1)
    studio.run_training("tree")
    expect(studio.models_table.get_by_role("radio")).to_have_count(2)
    expect(studio.find_model_row("Decision tree")).not_to_contain_text("Another set-up")


def test_inferred_groups_are_stated_scored_and_can_be_overridden(studio):
    training, known_rows = simulate_lots(0, lot_count=16, lot_size=5, are_new_lots=False)
    studio.load_training_data(training.to_csv(index=False))
    studio.run_training("linear")
    studio.expect_text("80 validation rows, each predicted as from a new “Charge”")
    studio.expect_text("For a “Charge” that training had")
    studio.go_to_step("predict")
    studio.upload_file("Prediction data", known_rows[:7].to_csv(index=False), "new.csv")
    studio.expect_text("and so with its effect: 7.")
    studio.click_control(studio.page.get_by_text("What if", exact=True))
    prediction = studio.page.locator("#outcome .big")
    new_group_prediction = prediction.inner_text()
    studio.fill_field("Charge", "L003")
    expect(prediction).not_to_have_text(new_group_prediction)
    studio.go_to_step("split")
    studio.expect_text("The rows come in 16 groups by “Charge”")
    studio.press_button("Split at random")
    expect(studio.find_form_field("Split by")).to_have_value("random")
    studio.run_training()
    studio.expect_text("each predicted by a fit without it")
