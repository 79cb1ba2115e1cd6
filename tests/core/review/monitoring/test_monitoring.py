import io
import json
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

import regstudio
from regstudio import StudioError
from regstudio.base.views import Figure
from regstudio.interfaces.cli import main


def make_frame(row_count, seed, shift=0.0, noise=1.0):
    """Return a frame with y = 2a + b + `shift`, plus normal noise of scale `noise`."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(row_count, 2)), columns=["a", "b"])
    frame["site"] = rng.choice(["north", "south", "=1+1"], row_count)
    frame["y"] = 2 * frame.a + frame.b + shift + noise * rng.normal(size=row_count)
    return frame


def get_trigger_states(report):
    return {check.name: check.state for check in report.record.triggers}


def join_report_text(report):
    return " ".join(block.text for block in report.blocks() if hasattr(block, "text"))


@pytest.fixture(scope="module")
def model():
    return regstudio.train(make_frame(800, 0), "y", "linear").model


def test_overall_group_and_monthly_scores_match_manual_computation(model):
    new_rows = make_frame(180, 1)
    days = pd.date_range("2030-11-01", periods=180)
    new_rows["taken"] = days.strftime("%d/%m/%Y")  # lexicographic order is not chronological
    new_rows.loc[:6, "y"] = np.nan
    report = regstudio.monitor(new_rows.to_csv(index=False).encode(), model)

    rows = pd.concat(
        [new_rows.assign(month=days.strftime("%Y-%m")), model.predict(new_rows)], axis=1
    )[7:]
    rows["error"] = rows.prediction - rows.y
    assert (report.record.rows, report.record.blank_outcomes) == (173, 7)
    assert "7 rows without an outcome" in join_report_text(report)
    assert report.metrics["bias"] == pytest.approx(rows.error.mean())
    assert report.metrics["coverage"] == pytest.approx(
        rows.y.between(rows.lower, rows.upper).mean()
    )
    for column, slices in (("site", report.record.groups), ("month", report.record.periods)):
        expected = rows.groupby(column).error.agg(lambda error: np.sqrt(np.mean(error**2)))
        assert {item.name: item.scores["rmse"].value for item in slices} == pytest.approx(
            expected.to_dict()
        )
    assert [period.name for period in report.record.periods] == sorted(set(rows.month))
    assert any(isinstance(block, Figure) and block.x_scale == "date" for block in report.blocks())


def test_prediction_file_is_monitored_without_model_despite_name_collisions(model):
    new_rows = (
        make_frame(200, 2).assign(status="shipped", prediction=0.0).rename(columns={"y": "Actual"})
    )
    new_rows.loc[:49, "a"] = 9
    csv_bytes = model.answer(new_rows, level=0.8).csv()
    report = regstudio.monitor(csv_bytes)
    assert report.record.columns["prediction"] == "prediction (2)"
    assert report.record.level == 0.8
    assert report.metrics["rmse"] == pytest.approx(
        regstudio.monitor(new_rows, model).metrics["rmse"]
    )
    assert report.metrics["flagged"] == pytest.approx(0.25, abs=0.03)
    assert get_trigger_states(report)["rmse"] == "not checked"


def test_recorded_predictions_use_limits_only_from_matching_model(model):
    recorded = pd.read_csv(io.BytesIO(model.answer(make_frame(200, 3, noise=2)).csv())).drop(
        columns="a"
    )
    assert "rmse" in regstudio.monitor(recorded, model).fired
    other_model = regstudio.train(make_frame(100, 4), "y", "linear").model
    with pytest.raises(StudioError, match=f"from the model “{model.id}”"):
        regstudio.monitor(recorded, other_model)


def test_lrs_export_reproduces_lrs_scores(reference):
    directory = reference / "lrs"
    expected = json.loads((directory / "monitoring-record.json").read_text())["metrics"]
    report = regstudio.monitor(directory / "monitoring-input.csv", today=date(2035, 1, 2))
    for name in ("rmse", "mae", "bias"):
        assert report.metrics[name] == pytest.approx(expected[name])
    # The LRS coverage check drops the two negative bounds that it exports with an apostrophe.
    assert (report.metrics["coverage"], report.metrics["flagged"]) == (19 / 20, 1 / 20)
    assert report.fired == ["review_date"]
    model_report = regstudio.monitor(
        directory / "monitoring-input.csv", directory / "linear.mlmodel.json"
    )
    assert model_report.metrics["rmse"] == pytest.approx(expected["rmse"])


@pytest.mark.parametrize(
    ("new_rows", "expected"),
    [
        (make_frame(300, 5), []),
        (make_frame(300, 5, noise=1.8), ["rmse", "coverage"]),
        (make_frame(300, 5, shift=0.75, noise=0.6), ["bias"]),
        (make_frame(300, 5).assign(site="west"), ["flagged"]),
    ],
)
def test_each_fault_fires_matching_trigger(model, new_rows, expected):
    assert regstudio.monitor(new_rows, model).fired == expected


def test_trigger_requires_significant_excess_unless_allow_for_chance_is_false(model):
    new_rows = make_frame(40, 6)
    limit = 0.97 * regstudio.monitor(new_rows, model).metrics["rmse"]
    assert get_trigger_states(regstudio.monitor(new_rows, model, max_rmse=limit))["rmse"] == "watch"
    assert (
        "rmse" in regstudio.monitor(new_rows, model, max_rmse=limit, allow_for_chance=False).fired
    )


def test_review_date_trigger_uses_approval_date(model):
    submitted = model.submit(owner="Owner", intended_use="Tests", max_rmse=5, findings=False)
    approved = submitted.decide("approve", reviewer="Reviewer", review_date="2999-01-31")
    new_rows = make_frame(30, 7)
    assert regstudio.monitor(new_rows, approved, today=date(2999, 1, 31)).fired == []
    assert regstudio.monitor(new_rows, approved, today=date(2999, 2, 1)).fired == ["review_date"]


def test_change_assessment_matches_paired_t_test(model):
    from scipy import stats

    weaker_model = regstudio.train(make_frame(800, 0), "y", "linear", features=["a"]).model
    new_rows = make_frame(60, 8)
    change = regstudio.monitor(new_rows, weaker_model, model).record.change
    new_errors, old_errors = (
        abs(candidate.predict(new_rows).prediction - new_rows.y)
        for candidate in (model, weaker_model)
    )
    expected, actual = (
        stats.ttest_rel(new_errors, old_errors).confidence_interval(),
        change.differences["mae"],
    )
    assert (actual.low, actual.high) == pytest.approx(tuple(expected), rel=1e-5)
    rmse_difference = np.sqrt(np.mean(new_errors**2)) - np.sqrt(np.mean(old_errors**2))
    assert change.differences["rmse"].value == pytest.approx(rmse_difference)
    assert change.verdict == "better"
    assert "It also needs “b” and “site”." in change.alterations
    assert regstudio.monitor(new_rows, model, weaker_model).record.change.verdict == "worse"
    assert regstudio.monitor(new_rows, model, model).record.change.verdict == "unclear"


@pytest.mark.parametrize(
    ("kind", "loss", "options"),
    [
        ("proportional_odds", "mean_rank_error", {"levels": ["low", "fair", "good"]}),
        ("logistic", "error_rate", {}),
    ],
)
def test_ordinal_and_class_targets_use_categorical_scores(kind, loss, options):
    def discretize_target(frame):
        grades = pd.cut(frame.y, [-99, -1, 1, 99], labels=["low", "fair", "good"])
        return frame.assign(y=grades.astype(str))

    training_rows, new_rows = (
        discretize_target(make_frame(600, 0)),
        discretize_target(make_frame(300, 9)),
    )
    model = regstudio.train(training_rows, "y", kind, **options).model
    predictions = model.predict(new_rows)
    probabilities = [predictions.loc[row, f"p_{label}"] for row, label in new_rows.y.items()]
    for report in (
        regstudio.monitor(new_rows.assign(y=new_rows.y.str.upper()), model),
        regstudio.monitor(model.answer(new_rows).csv()),
    ):
        assert report.metrics["error_rate"] == pytest.approx(
            (predictions.prediction != new_rows.y).mean()
        )
        assert report.metrics["log_loss"] == pytest.approx(-np.log(probabilities).mean())
        assert next(iter(report.metrics)) == loss
        assert ("coverage" in report.metrics, report.fired) == (bool(options), [])
        assert report.blocks()[0].text.startswith("No trigger fired")
    assert loss in regstudio.monitor(discretize_target(make_frame(300, 9, noise=4)), model).fired

    weaker_model = regstudio.train(training_rows, "y", kind, features=["b"], **options).model
    assert "is worse than" in join_report_text(regstudio.monitor(new_rows, model, weaker_model))
    with pytest.raises(StudioError, match="no score “RMSE”"):
        regstudio.monitor(new_rows, model, max_rmse=1)
    if options:
        with pytest.raises(StudioError, match="has “superb”"):
            regstudio.monitor(new_rows.assign(y="superb"), model)
    else:
        assert regstudio.monitor(new_rows.assign(y="superb"), model).metrics["error_rate"] == 1


@pytest.mark.parametrize(
    ("new_rows", "options", "message"),
    [
        (make_frame(9, 1).rename(columns={"y": "z"}), {}, "holds what was measured"),
        (make_frame(9, 1).assign(y=np.nan), {}, "No row"),
        (make_frame(9, 1).drop(columns="a"), {}, "lacks the column “a”"),
        (make_frame(9, 1), {"outcome": "a"}, "is an input"),
        (make_frame(9, 1), {"outcome": "y", "prediction": "y"}, "a column each"),
        (make_frame(9, 1), {"group_by": "z"}, "no column “z”"),
        (make_frame(9, 1), {"review_date": "soon"}, "year-month-day"),
        (make_frame(9, 1), {"max_rmse": -1}, "above 0"),
    ],
)
def test_invalid_inputs_are_rejected(model, new_rows, options, message):
    with pytest.raises(StudioError, match=message):
        regstudio.monitor(new_rows, model, **options)


def test_multi_output_network_is_monitored_for_named_outcome():
    network = regstudio.train(make_frame(120, 0), ["y", "b"], "network", {"epochs": 3}).model
    new_rows = make_frame(50, 1)
    with pytest.raises(StudioError, match="Choose one of them"):
        regstudio.monitor(new_rows, network)
    errors = network.output("b").predict(new_rows).prediction - new_rows.b
    assert regstudio.monitor(new_rows, network, outcome="b").metrics["bias"] == pytest.approx(
        errors.mean()
    )


def test_ambiguous_dates_offer_fix_and_outlier_outcome_is_counted():
    csv_bytes = b"actual,prediction,day\n1e200,1,01/02/2030\n2,2,03/04/2030\n"
    report = regstudio.monitor(csv_bytes)
    assert (report.record.rows, report.record.periods) == (2, [])
    (note,) = report.notes
    assert len(regstudio.monitor(csv_bytes, **note.fixes[0].changes).record.periods) == 2


def test_report_warns_about_single_row_and_training_table(model):
    assert "So few rows" in join_report_text(regstudio.monitor(make_frame(1, 1), model))
    assert "was trained on about" in join_report_text(regstudio.monitor(make_frame(800, 0), model))


def test_cli_exits_with_3_on_trigger_and_writes_only_aggregates(model, tmp_path, capsys):
    package, input_path, output_path = (
        str(tmp_path / name) for name in ("m.rsmodel", "later.csv", "r.csv")
    )
    model.save(package)
    make_frame(100, 1).to_csv(input_path, index=False)
    assert main(["monitor", input_path, "--model", package, "--json"]) == 0
    small_json = capsys.readouterr().out
    assert json.loads(small_json)["model"]["id"] == model.id
    assert (
        main(["monitor", input_path, "--model", package, "--max-rmse", "0.1", "--out", output_path])
        == 3
    )
    assert capsys.readouterr().out.startswith("Revalidate the model")
    records = pd.read_csv(output_path)
    assert records.query("result == 'fired'").measure.tolist() == ["rmse"]
    assert set(records.query("section == 'group'").item) == {"north", "south", "'=1+1"}
    assert main(["monitor", input_path, "--model", package, "--out", input_path]) == 2
    assert len(regstudio.monitor(make_frame(20_000, 1), model).json()) < 1.2 * len(small_json)


@pytest.mark.cpython_only
def test_monitor_imports_no_scipy_sklearn_or_training_modules(model, tmp_path):
    model.save(tmp_path / "m")
    make_frame(50, 1).assign(day=pd.date_range("2030", periods=50)).to_csv(
        tmp_path / "t", index=False
    )
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['scipy', 'sklearn', 'regstudio.training']));"
        "import regstudio.interfaces.bridge.monitoring;"
        "from regstudio.interfaces.api.monitoring import monitor; monitor('t', 'm', 'm').blocks()"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
