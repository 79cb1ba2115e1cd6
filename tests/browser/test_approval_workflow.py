"""The approval workflow: training, approval, signing, offline prediction and monitoring."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import regstudio
from browser.accessibility import find_accessibility_errors
from browser.studio import PHONE_OPTIONS, Studio
from regstudio.data.examples import PENGUINS
from regstudio.interfaces.cli import main
from regstudio.prediction.package import archive

pytestmark = pytest.mark.soak

REVIEW_DATE = date.today() + timedelta(days=365)
INTENDED_USE = 'Weighing <img src=x onerror="alert(1)"> birds'
OPEN_FILE_LABEL = "Open a saved file"


def run_cli(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def train_and_submit(trainer, output_directory):
    """Train a model, submit it for approval and return the path of its package."""
    trainer.load_training_data(PENGUINS.path)
    trainer.find_form_field("Target").first.select_option(PENGUINS.target)
    trainer.run_training("gp")
    trainer.press_button("Approval and report")
    trainer.toggle_section("Edit units and descriptions")
    trainer.fill_field("Unit of bill_length_mm", "millimetres")
    trainer.press_button("Save units")
    trainer.expect_text("millimetres")  # matches rendered text, not the input's value
    trainer.wait_until_idle()
    trainer.fill_field("Highest RMSE", "100")
    trainer.fill_field("Highest RMSE of any group", "900")
    trainer.press_button("Evaluate and submit")
    trainer.expect_text("Name the model's owner.")
    trainer.fill_field("Owner", "The trainer")
    trainer.fill_field("Intended use", INTENDED_USE)
    trainer.press_button("Evaluate and submit")
    trainer.expect_text("Acceptance criteria: failed")
    decision_options = trainer.find_form_field("Decision").locator("option")
    expect(decision_options).to_have_text(["Choose", "Approve with conditions", "Reject", "Retire"])
    trainer.toggle_section("Submit it again")
    expect(trainer.find_form_field("Owner")).to_have_value("The trainer")
    trainer.fill_field("Highest RMSE", "450")
    trainer.press_button("Evaluate and submit")
    trainer.expect_text("Acceptance criteria: passed")
    report = trainer.save_download("Download report", output_directory).read_text()
    assert "Actual against predicted" in report
    assert "<img" not in report
    trainer.page.get_by_label("Plot single rows in the report").check()
    detailed_report = trainer.save_download("Download report", output_directory).read_text()
    assert len(detailed_report) > 1.2 * len(report)
    return trainer.save_download("Download model", output_directory)


def approve_model(reviewer, submitted_path, output_directory):
    """Approve the model on a phone, without the training table, and return its package path."""
    reviewer.go_to_step("predict")
    reviewer.upload_file(OPEN_FILE_LABEL, submitted_path)
    reviewer.click_control(reviewer.page.get_by_role("link", name="Approval and report"))
    reviewer.expect_text(INTENDED_USE)
    reviewer.expect_text("The criteria were changed after an evaluation")
    reviewer.find_form_field("Decision").select_option("approve")
    reviewer.fill_field("Reviewer", "The reviewer")
    reviewer.fill_field("Review date", str(REVIEW_DATE))
    reviewer.assert_fits_viewport()
    reviewer.press_button("Record the decision")
    reviewer.expect_text("This model was approved by The reviewer")
    record = pd.read_csv(reviewer.save_download("Record as CSV", output_directory))
    assert record["state"].tolist() == ["validation failed", "under review", "approved"]
    return reviewer.save_download("Download model", output_directory)


def forge_package(signed_path):
    """Return a package with a changed name, valid hashes and the original's signature."""
    renamed = regstudio.load(signed_path).amended(name="Forged").to_bytes()
    signed_manifest, parts = archive.read_archive(renamed)
    signature = archive.read_archive(signed_path.read_bytes())[0].signature
    return archive.write_archive(signed_manifest.text, parts, signature)


@pytest.fixture
def make_directory(tmp_path):
    def make_subdirectory(name):
        (tmp_path / name).mkdir()
        return tmp_path / name

    return make_subdirectory


def test_model_is_trained_approved_signed_and_monitored_offline(
    open_studio, new_page, serve_directory, make_directory
):
    trainer = open_studio()
    submitted_path = train_and_submit(trainer, make_directory("trainer"))
    trainer.page.close()
    reviewer, review_directory = open_studio(**PHONE_OPTIONS), make_directory("reviewer")
    approved_path = approve_model(reviewer, submitted_path, review_directory)
    signed_path, untrusted_path = review_directory / "s", review_directory / "f"
    for key_name, output_path in (("quality", signed_path), ("stranger", untrusted_path)):
        run_cli("keygen", review_directory / key_name)
        run_cli(
            "sign",
            approved_path,
            "--key",
            review_directory / f"{key_name}.key",
            "--out",
            output_path,
        )

    reviewer.upload_file(OPEN_FILE_LABEL, signed_path.read_bytes(), "signed.rsmodel")
    reviewer.expect_text("which this site does not trust")
    downloaded_path = reviewer.save_download("Download model", make_directory("again"))
    assert downloaded_path.read_bytes() == signed_path.read_bytes()
    reviewer.page.close()

    web_root = make_directory("www")
    trust_flags = ("--trust", review_directory / "quality.pub", "--require-signature")
    package_flags = ("--package", signed_path, "--publish-rows")
    run_cli("site", web_root / "birds", "--edition", "predict", *package_flags, *trust_flags)
    server = serve_directory(web_root)
    operator = Studio(new_page(), f"{server.origin}/birds/")
    operator.wait_for_mark("offline-ready")
    server.stop_serving()
    operator.page.context.set_offline(True)
    operator.page.reload()

    operator.expect_text("It is signed by the trusted key “quality”.")
    expect(operator.page.locator("nav.steps .long")).to_have_text(["Predict", "Monitor"])
    operator.upload_file("Prediction data", PENGUINS.path)
    predictions_path = operator.save_download("Download predictions", make_directory("operator"))
    actual, model = pd.read_csv(predictions_path), regstudio.load(signed_path)
    expected = model.predict(PENGUINS.path)
    for name in ("prediction", "lower", "upper"):
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-7)
    provenance = actual[["model_id", "approval_state", "review_date"]].drop_duplicates()
    assert provenance.to_numpy().tolist() == [[model.id, "approved", str(REVIEW_DATE)]]
    operator.press_button("What if")
    expect(operator.find_form_field("bill_length_mm (millimetres)")).to_be_visible()
    expect(operator.page.locator("#outcome")).to_contain_text("from")
    assert find_accessibility_errors(operator.page, "predict edition") == []

    for package, expected_message in (
        (submitted_path.read_bytes(), "Only a model that is approved and in date"),
        (approved_path.read_bytes(), "It is not signed."),
        (untrusted_path.read_bytes(), "which this site does not trust"),
        (forge_package(signed_path), "it was changed after it was signed"),
    ):
        operator.upload_file(OPEN_FILE_LABEL, package, "other.rsmodel")
        expect(operator.page.get_by_role("alert")).to_contain_text(expected_message)
    expect(operator.find_form_field("Predict with").locator("option")).to_have_count(1)

    operator.go_to_step("monitor")
    outcomes = pd.read_csv(PENGUINS.path).dropna()
    outcomes[PENGUINS.target] += 900
    operator.upload_file("Later outcomes", outcomes.to_csv(index=False), "later.csv")
    operator.expect_text("Revalidate the model")
    operator.wait_until_idle()

    operator.page.clock.set_fixed_time(datetime.now() + timedelta(days=367))
    operator.go_to_step("predict")
    expect(operator.page.get_by_role("alert")).to_contain_text(f"expired after {REVIEW_DATE}")
    expect(operator.page.locator("#outcome")).to_have_count(0)
    assert operator.page_errors == []


def test_retired_model_predicts_only_on_request(studio):
    run = regstudio.train(PENGUINS.path, PENGUINS.target, "ridge")
    submitted = run.submit(owner="Lab", intended_use="Trials", max_rmse=900)
    retired = submitted.decide("retire", reviewer="Quality", reason="Superseded")
    studio.go_to_step("predict")
    studio.upload_file(OPEN_FILE_LABEL, retired.to_bytes(), "retired.rsmodel")
    override = studio.page.get_by_label("Predict with it anyway")
    expect(override).to_be_visible()
    expect(studio.find_form_field("Prediction data")).to_have_count(0)
    override.check()
    studio.upload_file("Prediction data", PENGUINS.path)
    studio.expect_text("Predicted 344 rows")
