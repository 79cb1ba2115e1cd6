import runpy

import pandas as pd
from playwright.sync_api import expect

import regstudio
from regstudio.data.examples import PENGUINS


def test_export_downloads_python_script_and_formula(studio, tmp_path):
    studio.load_training_data(PENGUINS.path)
    studio.find_form_field("Target").select_option(PENGUINS.target)
    studio.run_training("linear")
    studio.toggle_section("Export")
    formula_path = studio.save_download("Spreadsheet formula", tmp_path)
    model = regstudio.load(studio.save_download("Download model", tmp_path))
    assert formula_path.read_bytes() == model.export("formula")

    script_globals = runpy.run_path(str(studio.save_download("Python file", tmp_path)))
    script_globals["self_check"]()
    frame = pd.read_csv(PENGUINS.path)
    pd.testing.assert_frame_equal(script_globals["predict"](frame), model.predict(frame))

    studio.run_training("tree")
    studio.toggle_section("Export")
    studio.press_button("Spreadsheet formula")
    expect(studio.page.get_by_role("alert")).to_contain_text("only a linear model")
