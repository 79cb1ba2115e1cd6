import pandas as pd
from playwright.sync_api import expect

import regstudio
from browser.studio import PHONE_OPTIONS
from regstudio.data.examples import CORROSION


def test_ordinal_model_predicts_class_probabilities_matching_cpython(studio, reference, tmp_path):
    wine_path = reference / "tables" / "wine_quality_red.csv"
    studio.load_training_data(wine_path)
    studio.find_form_field("Target").select_option("quality")
    studio.go_to_step("target")
    studio.press_button("Predict ordered levels")
    studio.expect_text("they order themselves")
    expect(studio.find_form_field("Target transform")).to_have_count(0)
    expect(studio.find_form_field("Model").locator("option[value=linear]")).to_have_count(0)

    studio.run_training("proportional_odds")
    studio.expect_text("Level order, from the labels' values: 3 < 4 < 5 < 6 < 7 < 8.")
    expect(studio.models_table).to_contain_text("Mean rank error")
    expect(studio.models_table).to_contain_text("Predict the median level")
    studio.expect_text("Confusion matrix")
    for tab, title in {
        "Probabilities": "Reliability of the probabilities",
        "Ranges": "Ranges by part",
        "By feature": "Probability against alcohol",
        "Explanation": "Odds ratio",
    }.items():
        studio.press_button(tab)
        studio.expect_text(title)
    model = regstudio.load(studio.save_download("Download model", tmp_path))

    studio.go_to_step("predict")
    studio.upload_file("Prediction data", wine_path)
    columns = ["prediction", "lower", "upper", *(f"p_{class_label}" for class_label in range(3, 9))]
    actual = pd.read_csv(studio.save_download("Download predictions", tmp_path))[columns]
    pd.testing.assert_frame_equal(actual, model.predict(wine_path)[columns], rtol=1e-5)
    expected = regstudio.train(wine_path, "quality", "proportional_odds").model.predict(wine_path)
    pd.testing.assert_frame_equal(actual, expected[columns], atol=1e-5)
    studio.press_button("What if")
    bars = studio.page.get_by_role("list", name="Probabilities").get_by_role("listitem")
    expect(bars).to_have_count(6)


def test_text_target_is_nominal_until_user_orders_classes(open_studio):
    studio = open_studio(**PHONE_OPTIONS)
    studio.load_training_data(CORROSION.path)
    studio.find_form_field("Target").select_option("grade")
    studio.run_training("logistic")
    studio.expect_text("Classes, in no order")
    expect(studio.models_table).to_contain_text("Balanced accuracy")
    studio.assert_fits_viewport()

    studio.go_to_step("target")
    studio.find_form_field("Kind of target").select_option("ordinal")
    studio.expect_text("cannot be told from their labels")
    # From moderate, severe, slight, sound: one by keyboard, the other by touch.
    studio.find_button("Move sound up").focus()
    for _ in range(3):
        studio.page.keyboard.press("Enter")
    for _ in range(2):
        studio.press_button("Move slight up")
    studio.press_button("Confirm this order")
    expect(studio.page.get_by_role("alert")).to_have_count(0)
    studio.assert_fits_viewport()
    studio.run_training("ordinal_ridge")
    studio.expect_text("Level order, as you gave it: sound < slight < moderate < severe.")
    expect(studio.models_table.get_by_role("radio")).to_have_count(1)

    studio.go_to_step("predict")
    studio.press_button("What if")
    studio.expect_text("This model gives no probabilities.")
    expect(studio.page.get_by_role("list", name="Probabilities")).to_have_count(0)
