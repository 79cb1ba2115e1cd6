"""Tests of ordinal and class targets through the public API and the CLI."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import regstudio
from regstudio import StudioError
from regstudio.base.views import Figure, TableView
from regstudio.data.examples import CORROSION, PENGUINS
from regstudio.interfaces.cli import main
from regstudio.prediction.conformal import calibrate_ranges, compute_rank_range
from regstudio.prediction.predictors.categorical.base import CategoricalEstimate
from regstudio.prediction.targets.kinds import get_target_kind
from regstudio.review.sections import build_section

GRADES = CORROSION.options["levels"]
PIPES = pd.read_csv(CORROSION.path)
NUMERIC = PIPES.assign(grade=PIPES.grade.map(dict(zip(GRADES, [2, 5, 10, 20], strict=True))))
BINARY = PIPES.assign(grade=np.where(PIPES.grade == "sound", "no", "yes"))


def train_model(model, frame=PIPES, **options):
    return regstudio.train(frame, "grade", model, **options)


@pytest.mark.parametrize(
    ("frame", "model", "options", "expected"),
    [
        (NUMERIC, "tree", {}, "number"),
        (PIPES, "tree", {}, "class"),
        (NUMERIC, "tree", {"target_kind": "class"}, "class"),
        (NUMERIC, "logistic", {}, "class"),
        (NUMERIC, "ordinal_ridge", {}, "ordinal"),
        (PIPES, "auto", {"levels": GRADES, "settings": {"seconds": 0}}, "ordinal"),
        (PIPES, "auto", {"settings": {"seconds": 0}}, "class"),
    ],
)
def test_target_kind_is_inferred_from_model_options_or_column(frame, model, options, expected):
    assert train_model(model, frame, **options).model.record.target_kind == expected


@pytest.mark.parametrize(
    ("frame", "model", "options", "message"),
    [
        (PIPES, "linear", {}, "holds text, such as"),
        (PIPES, "proportional_odds", {}, "Give the levels in order"),
        (PIPES, "proportional_odds", {"levels": GRADES[:3]}, "“severe”, which the levels lack"),
        (PIPES, "proportional_odds", {"levels": [*GRADES, "sound"]}, "“sound” more than once"),
        (PIPES, "proportional_odds", {"levels": set(GRADES)}, "A set has no order"),
        (PIPES, "logistic", {"levels": GRADES}, r"\(levels\) would be ignored"),
        (PIPES, "tree", {"levels": GRADES}, "kind of target is “Ordered levels”"),
        (NUMERIC, "logistic", {"target_kind": "ordinal"}, "supports “Classes”"),
        (NUMERIC, "proportional_odds", {"transform": "log"}, r"\(transform\) would be ignored"),
        (NUMERIC, "logistic", {"level": 0.9}, r"\(level\) would be ignored"),
        (PIPES.assign(grade=range(800)), "logistic", {}, "800 different values"),
        (PIPES.assign(grade="sound"), "logistic", {}, "nothing to learn"),
        (PIPES, "multinomial_nb", {"scaling": "standard"}, "age_years"),
        (PIPES, "continuation_ratio", {"levels": [*GRADES, "burst"]}, "burst"),
    ],
)
def test_invalid_target_options_error_states_cause(frame, model, options, message):
    with pytest.raises(StudioError, match=message):
        train_model(model, frame, **options)


def test_numeric_labels_are_sorted_and_predicted_as_numbers():
    for frame in (NUMERIC, NUMERIC.astype({"grade": "category"})):
        model = train_model("proportional_odds", frame).model
        results = model.predict(PIPES)
        assert [*results.filter(regex="^p_")] == ["p_2", "p_5", "p_10", "p_20"]
        assert (results[["prediction", "lower", "upper"]].dtypes == np.int64).all()
        assert "from the labels' values: 2 < 5 < 10 < 20" in model.interval
    reversed_model = train_model("proportional_odds", NUMERIC, levels=[20.0, 10, "5", 2]).model
    assert "as you gave it: 20 < 10 < 5 < 2" in reversed_model.interval
    np.testing.assert_allclose(reversed_model.predict(PIPES).p_5, results.p_5, atol=0.06)


def test_boolean_labels_are_predicted_as_booleans():
    frame = PIPES.assign(grade=PIPES.grade == "sound")
    assert (
        train_model("logistic", frame).model.predict(frame).prediction == frame.grade
    ).mean() > 0.75


def test_rare_text_label_among_numbers_is_not_silently_dropped(tmp_path):
    NUMERIC.assign(grade=["20+"] * 4 + NUMERIC.grade[4:].tolist()).to_csv(tmp_path / "t.csv")
    with pytest.raises(StudioError, match=r"20\+") as error:
        train_model("logistic", tmp_path / "t.csv")
    runs = [train_model("logistic", tmp_path / "t.csv", **fix.changes) for fix in error.value.fixes]
    assert ["20+" in run.model.labels.names for run in runs] == [True, False]


def test_declared_class_without_rows_is_reported_and_never_predicted():
    for model, settings in (("proportional_odds", {}), ("auto", {"seconds": 0})):
        run = train_model(model, levels=[*GRADES, "burst"], settings=settings)
        assert (run.predictions().p_burst == 0).all()
        assert any("burst" in note.text for note in run.notes if note.severity == "warning")


def test_splits_and_folds_are_stratified():
    dataset = train_model("logistic").outcomes.dataset
    class_fractions = np.bincount(dataset.y) / len(dataset.y)
    fold_rows = [rows for _, rows in dataset.split.make_folds(dataset.parts["train"], 5, 1)]
    for rows in [*dataset.parts.values(), *fold_rows]:
        np.testing.assert_allclose(
            np.bincount(dataset.y[rows]), class_fractions * len(rows), atol=1.5
        )


def test_test_file_may_add_class_only_to_unordered_target():
    test_rows = PIPES[:30].assign(grade=["burst", *PIPES.grade[1:30]])
    run = train_model("logistic", PIPES[30:], test_file=test_rows)
    assert run.predictions().actual.tolist() == test_rows.grade.tolist()
    with pytest.raises(StudioError, match="“burst”, which the levels lack"):
        train_model("proportional_odds", PIPES[30:], levels=GRADES, test_file=test_rows)


def test_ordinal_scores_match_sklearn():
    run = train_model("proportional_odds", levels=GRADES)
    rows = run.predictions()
    actual, predicted, lower, upper = (rows[name].map(GRADES.index) for name in rows.columns[:4])
    probabilities = rows.filter(regex="^p_").to_numpy()
    brier_scores = [
        metrics.brier_score_loss(actual < k, probabilities[:, :k].sum(axis=1)) for k in (1, 2, 3)
    ]
    expected = {
        "mean_rank_error": metrics.mean_absolute_error(actual, predicted),
        "accuracy": metrics.accuracy_score(actual, predicted),
        "within_one": (abs(actual - predicted) < 2).mean(),
        "kappa": metrics.cohen_kappa_score(actual, predicted, weights="quadratic"),
        "rank_correlation": actual.corr(predicted, method="spearman"),
        "log_loss": metrics.log_loss(actual, probabilities),
        "ranked_probability_score": np.mean(brier_scores),
        "coverage": actual.between(lower, upper).mean(),
    }
    assert {name: run.metrics["test"][name] for name in expected} == pytest.approx(expected)
    assert (run.confusion("test") == metrics.confusion_matrix(actual, predicted)).all(axis=None)


@pytest.mark.parametrize("model", ["logistic", "tree"])
@pytest.mark.parametrize("frame", [PIPES, BINARY], ids=["four", "two"])
def test_classification_scores_match_sklearn(frame, model):
    run = train_model(model, frame)
    rows = run.predictions()
    actual, predicted, probabilities = rows.actual, rows.prediction, rows.filter(regex="^p_")
    averaging = {"pos_label": "yes"} if frame is BINARY else {"average": "macro"}
    y_score = rows.p_yes if frame is BINARY else probabilities
    expected = {
        "accuracy": metrics.accuracy_score(actual, predicted),
        "balanced_accuracy": metrics.balanced_accuracy_score(actual, predicted),
        "precision": metrics.precision_score(actual, predicted, **averaging),
        "recall": metrics.recall_score(actual, predicted, **averaging),
        "roc_auc": metrics.roc_auc_score(actual, y_score, multi_class="ovr"),
        "log_loss": metrics.log_loss(actual, probabilities),
    }
    assert {name: run.metrics["test"][name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("confidence_level", [0.8, 0.95])
def test_conformal_ranges_reach_coverage_with_overconfident_probabilities(confidence_level):
    rng, coverages = np.random.default_rng(0), []
    for _ in range(300):
        true_probabilities = rng.dirichlet(np.ones(7), 139)
        y = (rng.random((139, 1)) > np.cumsum(true_probabilities, axis=1)).sum(axis=1)
        overconfident = true_probabilities**4 / (true_probabilities**4).sum(axis=1, keepdims=True)
        threshold = calibrate_ranges(
            CategoricalEstimate.from_probabilities(overconfident[:39]), y[:39], "holdout"
        ).compute_multiplier(confidence_level)
        lower, upper = compute_rank_range(
            CategoricalEstimate.from_probabilities(overconfident[39:]), 7, threshold
        )
        coverages.append(np.mean((lower <= y[39:]) & (y[39:] <= upper)))
    assert np.mean(coverages) == pytest.approx(confidence_level, abs=0.012)


def test_too_few_rows_for_a_rank_give_a_range_that_holds():
    run = train_model("proportional_odds", PIPES[:16], levels=GRADES)
    results = run.model.predict(PIPES[16:])
    lower, upper, actual = (
        column.astype(str).map(GRADES.index)
        for column in (results["lower"], results["upper"], PIPES[run.model.record.target][16:])
    )
    assert actual.between(lower, upper).mean() > 0.92
    assert "Student's t" in run.model.interval


def test_rows_with_crossing_cumulative_curves_are_flagged():
    settings = {"free_features": ["age_years", "soil_ph", "moisture_pct"], "l2": 0}
    model = train_model("proportional_odds", levels=GRADES, settings=settings).model
    extreme_rows = PIPES[:4].assign(age_years=[20, 3000, -3000, 20], soil_ph=[6.6, 6.6, 6.6, 900])
    results = model.predict(extreme_rows)
    assert results.status.iloc[0] == "ok"
    assert "curves cross" in results.status.tolist()


def test_search_ranks_candidates_by_loss_of_target_kind():
    run = train_model("tree", search="grid", ranges={"depth": (1, 12, "linear", 4)})
    candidates = run.model.record.tables[0]
    assert candidates.columns[-2] == "Validation error rate"
    min_error_rate = min(row[-2] for row in candidates.rows)
    assert run.metrics["validation"]["error_rate"] == pytest.approx(min_error_rate)


def test_auto_model_learns_nonlinear_boundary():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    frame["grade"] = np.searchsorted([0.7, 1.4], np.hypot(frame.a, frame.b))
    for kind in ("ordinal", "class"):
        run = train_model(
            "auto", frame, target_kind=kind, settings={"seconds": 3600, "candidates": 8}
        )
        assert run.metrics["test"]["accuracy"] > 0.8


def test_compare_uses_same_split_and_min_max_scaling_for_multinomial_nb():
    runs = dict(regstudio.compare(NUMERIC, "grade", ["tree", "multinomial_nb"]))
    assert [run.model.record.recipe["scaling"] for run in runs.values()] == ["standard", "min_max"]
    assert runs["tree"].predictions().actual.equals(runs["multinomial_nb"].predictions().actual)


def test_text_column_predicts_class():
    rng = np.random.default_rng(0)
    words_by_fault = {"leak": ["drip", "wet", "seep"], "noise": ["hum", "rattle", "loud"]}
    fault = rng.choice([*words_by_fault], 200)
    remarks = [
        f"pump {n} is {' '.join(rng.choice(words_by_fault[label], 2))}"
        for n, label in enumerate(fault)
    ]
    run = train_model("multinomial_nb", pd.DataFrame({"remark": remarks, "grade": fault}))
    assert run.metrics["test"]["accuracy"] == 1


@pytest.mark.parametrize(
    ("model", "options", "expected_titles"),
    [
        ("proportional_odds", {"levels": GRADES}, {"Coefficients", "Ranges by coating"}),
        ("ordinal_ridge", {"levels": GRADES}, {"Share of predictions against age_years"}),
        ("tree", {}, {"ROC curves", "Reliability of the probabilities", "Scores by coating"}),
    ],
)
def test_every_section_builds_with_and_without_table(model, options, expected_titles):
    run = train_model(model, **options)
    sections = get_target_kind(run.model.record).sections
    blocks = [block for section in sections for block in run.review(section, feature="age_years")]
    actual_titles = {block.title for block in blocks if isinstance(block, Figure | TableView)}
    assert actual_titles >= expected_titles | {"Confusion matrix"}
    assert all(build_section(run.model, None, section) for section in sections)
    assert "age_years" in run.importance().index[:2]


def test_explanations_recover_data_generating_process():
    run = train_model("proportional_odds", levels=GRADES)
    assert run.model.coefficients().estimate["age_years"] == pytest.approx(0.13, abs=0.02)
    curves = run.partial_dependence("age_years")
    assert curves.p_sound.is_monotonic_decreasing
    assert curves.p_severe.is_monotonic_increasing
    assert (run.worst_rows().actual != run.worst_rows().prediction).all()
    rules = regstudio.train(PENGUINS.path, "species", "tree").model.rules()
    assert "species = Gentoo" in rules


def test_findings_distinguish_uninformative_overfitted_and_valid_models():
    def join_findings(run):
        return " ".join(note.text for note in run.findings())

    shuffled = PIPES.assign(grade=PIPES.grade.sample(frac=1, random_state=0).to_numpy())
    assert "no better than a guess" in join_findings(train_model("tree", shuffled))
    assert "too sure" in join_findings(train_model("tree"))
    assert "is overfitting" in join_findings(train_model("tree"))
    assert join_findings(train_model("proportional_odds", levels=GRADES)).startswith("No fault")


def test_cli_trains_compares_and_predicts(tmp_path, capsys):
    table, package = str(CORROSION.path), str(tmp_path / "m.rsmodel")
    data_arguments = [table, "--target", "grade", "--levels", ",".join(GRADES)]
    assert main(["train", *data_arguments, "--model", "adjacent_category", "--out", package]) == 0
    assert "sound < slight < moderate < severe" in capsys.readouterr().out
    assert main(["predict", package, table]) == 0
    assert "p_sound,p_slight,p_moderate,p_severe" in capsys.readouterr().out
    assert main(["review", package, table]) == 0
    assert "== Ranges ==" in capsys.readouterr().out
    assert main(["compare", *data_arguments, "--models", "ordinal_ridge,proportional_odds"]) == 0
    assert "Predict the median level" in capsys.readouterr().out
    assert main(["train", table, "--target", "grade", "--model", "logistic", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["labels"]["origin"] == "unordered"
