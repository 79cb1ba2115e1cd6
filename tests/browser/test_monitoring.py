import json

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import regstudio
from browser.studio import PHONE_OPTIONS

IMPORTED_MODEL_JSON = {
    "artifactType": "local-regression-model",
    "schemaVersion": 10,
    "target": "yield",
    "preprocessor": {
        "features": [
            {"name": "dose", "type": "numeric", "scaling": "none", "fill": 5}
            | {"min": 0, "max": 10, "mean": 5, "sd": 3}
        ]
    },
    "model": {"kind": "linear", "intercept": 1, "coefficients": [2]},
}


def make_outcome_csv(row_count, seed, shift=0):
    """Return CSV text with `lab = 1 + 2 * dose + shift + noise`, a group and a date column."""
    rng = np.random.default_rng(seed)
    dose = rng.uniform(0, 10, row_count)
    frame = pd.DataFrame({"dose": dose, "lab": 1 + 2 * dose + shift + rng.normal(size=row_count)})
    frame["field"] = np.resize(["<b>north</b>", "south"], row_count)
    frame["cut"] = pd.date_range("2030-01-01", periods=row_count)
    return frame.to_csv(index=False)


def test_imported_model_is_calibrated_and_monitored_on_phone(open_studio, tmp_path):
    studio = open_studio(**PHONE_OPTIONS)
    page = studio.page
    studio.go_to_step("predict")
    studio.upload_file("Open a saved file", json.dumps(IMPORTED_MODEL_JSON), "old.mlmodel.json")
    studio.expect_text("It has no bounds and no scores")
    studio.press_button("What if")
    expect(page.locator(".outcome")).to_contain_text("11")
    studio.go_to_step("review")
    studio.expect_text("not taken on trust")
    imported = regstudio.load(studio.save_download("Download model", tmp_path))
    assert imported.seal

    studio.upload_file("Labelled data", make_outcome_csv(200, 0), "labelled.csv")
    studio.find_form_field("Outcome").select_option("lab")
    studio.expect_text("From 200 rows of labelled.csv")
    studio.assert_fits_viewport()

    studio.go_to_step("monitor")
    studio.upload_file("Later outcomes", make_outcome_csv(120, 1, shift=2), "later.csv")
    studio.expect_text("holds what was measured")
    studio.find_form_field("Outcome").select_option("lab")
    studio.expect_text("Revalidate the model: the errors are too large")
    expect(page.get_by_role("cell", name="<b>north</b>")).to_be_visible()
    expect(page.get_by_role("img", name="Bias over time").locator(".point")).to_have_count(4)
    studio.find_form_field("Candidate to compare").select_option(index=1)
    studio.expect_text("cannot be told from the model in use")
    studio.toggle_section("Limits")
    studio.fill_field("Highest RMSE", "50")
    studio.expect_text("Revalidate the model: the predictions are biased")
    studio.assert_fits_viewport()
    studio.press_button("Keep this record")
    expect(page.get_by_text("Kept with the model", exact=True)).to_be_visible()

    page.reload()
    studio.find_form_field("Show a record").select_option(index=1)
    studio.expect_text("Revalidate the model: the predictions are biased")
    record = json.loads(studio.save_download("Download all as JSON", tmp_path).read_text())
    assert (record["rows"], record["change"]["candidate"]["id"]) == (120, imported.id)
