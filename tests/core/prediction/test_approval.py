import io
import json
import random
from dataclasses import replace
from datetime import date, timedelta

import msgspec
import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio import Model, StudioError
from regstudio.data.examples import PENGUINS
from regstudio.prediction.approval import records
from regstudio.prediction.approval.history import Standing
from regstudio.prediction.approval.options import ACTION_LABELS
from regstudio.prediction.package import archive

FRAME = pd.read_csv(PENGUINS.path)
SUBMISSION = {"owner": "The trainer", "intended_use": "Weighing birds"}
REVIEW_DATE = date.today() + timedelta(days=30)


@pytest.fixture(scope="module")
def run():
    return regstudio.train(FRAME, PENGUINS.target, "ridge")


@pytest.fixture(scope="module")
def submitted(run):
    return run.submit(**SUBMISSION, max_rmse=450, max_group_rmse=900, group_by="island")


@pytest.fixture(scope="module")
def approved(submitted):
    return record_decision(submitted, "approve")


def record_decision(model, action, **overrides):
    """Return `model` after `action`, with valid defaults for the fields not in `overrides`."""
    defaults = {"reviewer": "The reviewer", "reason": "Because"}
    if action.startswith("approve"):
        defaults["review_date"] = REVIEW_DATE
    if action == "approve_with_conditions":
        defaults["conditions"] = "Adults only"
    return model.decide(action, **defaults | overrides)


def reload_model(model):
    return Model.from_bytes(model.to_bytes())


def test_criteria_are_evaluated_on_test_rows(run):
    rows = run.predictions("test")
    squared_errors = (rows["actual"] - rows["prediction"]) ** 2
    rmse, r2 = squared_errors.mean() ** 0.5, 1 - squared_errors.mean() / rows["actual"].var(ddof=0)
    coverage = rows["actual"].between(rows["lower"], rows["upper"]).mean()
    worst_group_rmse = squared_errors.groupby(FRAME["island"]).mean().max() ** 0.5
    for name, score in {
        "max_rmse": rmse,
        "min_r2": r2,
        "min_coverage": coverage,
        "max_coverage": coverage,
        "max_group_rmse": worst_group_rmse,
    }.items():
        margin = 1e-6 * score * (1 if name.startswith("max") else -1)
        for limit, expected in ((score + margin, "passed"), (score - margin, "failed")):
            limits = {"max_rmse": 1e6, "group_by": "island", name: limit}
            assert run.submit(**SUBMISSION, **limits).standing.result == expected, name


def test_classifier_criteria_use_accuracy():
    run = regstudio.train(FRAME, "sex", "logistic")
    rows = run.predictions("test")
    is_correct = rows["actual"].astype(str) == rows["prediction"].astype(str)
    worst_group_accuracy = is_correct.groupby(FRAME["species"]).mean().min()
    model = run.submit(**SUBMISSION, min_accuracy=0.7, min_group_accuracy=0.1, group_by="species")
    assert [check.actual for check in model.approval.latest_submission.checks] == [
        is_correct.mean(),
        worst_group_accuracy,
        0,
    ]
    assert reload_model(record_decision(model, "approve")).standing.in_force
    with pytest.raises(StudioError, match="has no such score"):
        run.submit(**SUBMISSION, max_rmse=1)


def test_submission_without_error_limit_is_not_evaluated(run):
    model = run.submit(**SUBMISSION, min_coverage=0.5)
    assert (model.standing.state, model.standing.result) == ("under review", "not evaluated")
    with pytest.raises(StudioError, match="Approval needs passed criteria"):
        record_decision(model, "approve")


def test_critical_finding_fails_validation():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=[*"aby"])
    run = regstudio.train(noise, "y", "linear")
    failed = run.submit(**SUBMISSION, max_rmse=10)
    assert failed.standing.state == "validation failed"
    assert "no better than the mean" in failed.approval.latest_submission.checks[-1].detail
    assert run.submit(**SUBMISSION, max_rmse=10, findings=False).standing.result == "passed"


def test_criteria_require_test_rows():
    run = regstudio.train(FRAME, PENGUINS.target, "ridge", split=(100, 0, 0))
    with pytest.raises(StudioError, match="has no test rows"):
        run.submit(**SUBMISSION, max_rmse=1e6)
    assert reload_model(run.submit(**SUBMISSION)).standing.result == "not evaluated"


def test_resubmission_reuses_stored_scores_without_table(run, submitted):
    loaded = reload_model(submitted)
    assert loaded.submit(max_group_rmse=1).standing.state == "validation failed"
    with pytest.raises(StudioError, match="worst group needs the table"):
        loaded.submit(group_by="species")
    with pytest.raises(StudioError, match="critical findings needs the table"):
        run.model.submit(**SUBMISSION, max_rmse=450)


def test_random_action_sequences_append_to_history_and_follow_state_machine(run):
    rng, transitions = random.Random(0), set()
    initial_model = run.submit(**SUBMISSION, max_rmse=450)
    for _ in range(40):
        model = initial_model
        for action in rng.choices([*ACTION_LABELS, "submit", "submit"], k=8):
            before = model.approval
            try:
                limit = rng.choice([1, 450])
                model = (
                    model.submit(max_rmse=limit)
                    if action == "submit"
                    else record_decision(model, action)
                )
            except StudioError:
                assert action not in before.list_allowed_actions()
                continue
            assert model.approval.history[:-1] == before.history
            assert model.standing.state != "approved" or model.standing.result == "passed"
            transitions.add((before.get_state(), model.standing.state))
    assert len({after for _, after in transitions}) == 7
    assert {before for before, after in transitions if after == "suspended"} == {
        "approved",
        "approved with conditions",
    }
    assert {after for before, after in transitions if before == "rejected"} == {
        "under review",
        "validation failed",
        "retired",
    }
    assert "retired" not in {before for before, _ in transitions}


@pytest.mark.parametrize(
    ("action", "overrides", "option"),
    [
        ("approve", {"reviewer": " "}, "reviewer"),
        ("approve", {"review_date": "1/2/2099"}, "review_date"),
        ("approve", {"review_date": date.today() - timedelta(days=1)}, "review_date"),
        ("approve_with_conditions", {"conditions": " "}, "conditions"),
        ("reject", {"reason": ""}, "reason"),
        ("bless", {}, "action"),
    ],
)
def test_invalid_decision_error_names_option(submitted, action, overrides, option):
    with pytest.raises(StudioError) as error:
        record_decision(submitted, action, **overrides)
    assert error.value.option == option


def test_approval_expires_after_review_date(approved):
    assert Standing.of(approved.approval, REVIEW_DATE).in_force
    standing = Standing.of(approved.approval, REVIEW_DATE + timedelta(days=1))
    assert (standing.state, standing.notes()[0].severity) == ("expired", "critical")
    with pytest.raises(StudioError, match="approved and in date"):
        standing.require_in_force()


def test_self_approval_is_flagged(submitted, approved):
    assert not approved.standing.self_approved
    model = record_decision(submitted, "approve", reviewer="the  TRAINER")
    assert model.standing.self_approved
    assert "Self-approved" in model.standing.summary


def test_approval_is_bound_to_model_and_metrics(run, approved):
    other_model = regstudio.train(FRAME, PENGUINS.target, "ridge", level=0.8).model
    assert reload_model(approved.amended(name="Mine")).standing.state == "approved"
    assert replace(reload_model(approved), pipeline=other_model.pipeline).standing.state == "draft"
    assert approved.amended(metrics=other_model.record.metrics).standing.state == "draft"
    with pytest.raises(StudioError, match="another model's"):
        other_model.submit(run.outcomes, **SUBMISSION)
    manifest, parts = archive.unpack_archive(other_model.to_bytes())
    parts["approval.json"] = archive.unpack_archive(approved.to_bytes())[1]["approval.json"]
    with pytest.raises(StudioError, match="given for another model"):
        Model.from_bytes(archive.pack_archive(manifest.id, manifest.disclosed_data, parts))


def test_invalid_history_is_rejected_on_load(approved):
    manifest, parts = archive.unpack_archive(approved.to_bytes())
    approval_json = json.loads(parts["approval.json"])
    approval_json["history"][0]["criteria"]["max_rmse"] = 1
    parts["approval.json"] = msgspec.json.encode(approval_json)
    with pytest.raises(StudioError, match="breaks a rule"):
        Model.from_bytes(archive.pack_archive(manifest.id, manifest.disclosed_data, parts))


def test_submit_uncovers_test_scores(run):
    model = run.model.amended(test_scores="covered").submit(run.outcomes, **SUBMISSION)
    assert model.record.test_scores == "uncovered after training"


def test_units_are_editable_until_decision(submitted, approved):
    model = reload_model(
        submitted.describe(units={"year": "CE", "sex": "x"}).describe(units={"sex": ""})
    )
    assert (model.record.units, model.id) == ({"year": "CE"}, submitted.id)
    with pytest.raises(StudioError, match="no column “beak”"):
        model.describe(descriptions={"beak": "Its length"})
    with pytest.raises(StudioError, match="what the reviewer decided on"):
        approved.describe(units={"year": "CE"})


def test_exports_and_predictions_include_approval_state(submitted):
    model = record_decision(submitted, "approve", reason='=HYPERLINK("x")')
    csv_records = pd.read_csv(io.BytesIO(records.export_csv(model.approval)))
    assert csv_records["state"].tolist() == ["under review", "approved"]
    assert csv_records["reason"][1] == '\'=HYPERLINK("x")'
    json_record = json.loads(records.to_json(model.approval))
    assert (json_record["model_id"], json_record["review_date"]) == (model.id, str(REVIEW_DATE))
    row = pd.read_csv(io.BytesIO(model.answer(FRAME).csv())).iloc[0]
    assert (row["approval_state"], row["review_date"]) == ("approved", str(REVIEW_DATE))
