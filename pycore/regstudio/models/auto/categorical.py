"""The automatic model for ordinal and class targets: a weighted mean of member probabilities.

It uses the same search as regression. The score is the squared error of the probabilities (Brier
score) or, for an ordinal target, of their cumulative sums (ranked probability score).
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from regstudio.base.arrays import Array, FittedStruct
from regstudio.base.formatting import format_quoted_list
from regstudio.base.memory import Cost
from regstudio.base.notes import Note
from regstudio.base.progress import Progress
from regstudio.models.auto import regression
from regstudio.models.auto.distillation import distill_classifier
from regstudio.models.auto.evaluator import (
    CandidateEvaluator,
    FamiliesById,
    resolve_member,
)
from regstudio.models.auto.leaderboard import Leaderboard
from regstudio.models.auto.members import FittedMembers
from regstudio.models.auto.search import BlendSearch, SearchBudget
from regstudio.models.auto.settings import AutoSettings, BlendMember
from regstudio.models.auto.strategy import MAX_FOREST_NODES, MAX_RMSE_RATIO, MAX_SVM_ROWS, Proposal
from regstudio.models.family import Family, Fit, LabeledData, Problem, ProblemShape
from regstudio.models.solvers.folds import fit_fold
from regstudio.prediction.metrics import encode_one_hot
from regstudio.prediction.predictors.categorical.base import CategoricalEstimate
from regstudio.prediction.predictors.categorical.blend import CategoricalBlend, select_class_index
from regstudio.prediction.predictors.categorical.svm import KernelOneVsOne
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor


def get_initial_candidate(is_ordered: bool) -> BlendMember:
    return BlendMember("proportional_odds" if is_ordered else "logistic")


def generate_proposals(
    leaderboard: Leaderboard, row_count: int, is_ordered: bool
) -> Iterator[Proposal]:
    """Yield proposals for a categorical target, the cheapest and most promising first.

    Classifiers are also proposed for ordinal targets, as the score still rewards adjacent classes.
    """

    def is_competitive(model: str) -> bool:
        return leaderboard.get_best_rmse(model) <= MAX_RMSE_RATIO * leaderboard.get_best_rmse()

    def list_forests(min_split: int) -> list[BlendMember]:
        min_split = max(min_split, row_count * 100 // MAX_FOREST_NODES)
        settings = {"depth": 24, "min_split": min_split, "row_fraction": 1}
        return [BlendMember("forest", settings | {"trees": count}) for count in (150, 60, 20)]

    linear_model = get_initial_candidate(is_ordered).model
    for penalties in ((10, 100), (0.1, 0.01)):
        for l2 in penalties:
            yield Proposal(0.1, [BlendMember(linear_model, {"l2": l2})])
            if leaderboard.get_best_member(linear_model).settings != {"l2": l2}:
                break
        if leaderboard.get_best_member(linear_model).settings:
            break
    yield Proposal(0.1, [BlendMember("logistic" if is_ordered else "gaussian_nb")])
    yield Proposal(0.7, list_forests(min_split=2))
    if row_count <= MAX_SVM_ROWS:
        yield Proposal(0.7, [BlendMember("svm")])
    if is_ordered:
        yield Proposal(0.5, [BlendMember("ordinal_network")])
    if is_competitive("forest"):
        yield Proposal(0.7, list_forests(min_split=12))
    if is_competitive("svm"):
        yield Proposal(0.7, [BlendMember("svm", {"c": 10})])


METRIC_LABEL = "RMSE of probabilities on unseen rows"


class ProbabilityPredictor(FittedStruct, frozen=True, rename={"is_ordered": "ordered"}):
    """An adapter for the search that predicts one score for each row and class."""

    predictor: SingleCategoricalPredictor
    is_ordered: bool

    def predict(self, x: Array) -> Array:
        probabilities = self.predictor.compute_estimate(x).probabilities
        if probabilities is None:
            raise ValueError("it gives no probabilities.")
        return _to_score_vector(probabilities, self.is_ordered)


@dataclass(frozen=True, eq=False)
class CategoricalEvaluator(CandidateEvaluator):
    """An evaluator that compares predicted probabilities with one-hot targets."""

    is_ordered: bool

    @cached_property
    def evaluation_data(self) -> LabeledData:
        x, y = self.collect_evaluation_data()
        return LabeledData(
            x, _to_score_vector(encode_one_hot(y, len(self.problem.class_labels)), self.is_ordered)
        )

    def fit_member(self, member: BlendMember, progress: Progress, rows: Array | None = None) -> Any:
        progress.report(0, "fitting")
        problem, (family, settings) = self.problem, resolve_member(member, self.families)
        if rows is not None and len(rows) < len(problem.y):
            problem = replace(problem, x=problem.x[rows], y=problem.y[rows])
        problem = replace(problem, progress=progress, needs_spread=False, needs_curves=False)
        return ProbabilityPredictor(fit_fold(family, problem, settings).predictor, self.is_ordered)

    def distill_component(self, component: Any) -> Any:
        if not isinstance(component.predictor, KernelOneVsOne):
            return component
        predictor = distill_classifier(component.predictor, self.problem.x)
        return ProbabilityPredictor(predictor, self.is_ordered)

    def build_out_of_sample_estimate(self, predictions: Array) -> CategoricalEstimate:
        """Return an estimate per training row, with class index −1 if no fold held the row out."""
        row_count, class_count = len(self.problem.y), len(self.problem.class_labels)
        scores, is_holdout = predictions.reshape(-1, class_count), self.training_indices >= 0
        holdout_probabilities = (
            np.diff(scores[is_holdout], prepend=0) if self.is_ordered else scores[is_holdout]
        ).clip(0)
        holdout_probabilities /= holdout_probabilities.sum(axis=1, keepdims=True)
        class_index, probabilities = np.full(row_count, -1), np.zeros((row_count, class_count))
        class_index[self.training_indices[is_holdout]] = select_class_index(
            holdout_probabilities, self.is_ordered
        )
        probabilities[self.training_indices[is_holdout]] = holdout_probabilities
        return CategoricalEstimate.from_class_indices(class_index, probabilities)


class CategoricalBlendSearch(BlendSearch):
    """A blend search over the ordinal and classification families."""

    evaluator: CategoricalEvaluator

    def get_first_candidate(self) -> BlendMember:
        return get_initial_candidate(self.evaluator.is_ordered)

    def iter_proposals(self) -> Iterable[Proposal]:
        return generate_proposals(
            self.leaderboard, len(self.evaluator.problem.y), self.evaluator.is_ordered
        )


def fit_categorical_blend(
    families: FamiliesById, is_ordered: bool, problem: Problem, settings: AutoSettings
) -> Fit[CategoricalBlend]:
    """Fit the blend in `settings.plan`, or search for one if the plan is empty."""
    evaluator, leaderboard = CategoricalEvaluator(problem, families, is_ordered), None
    if not settings.plan:
        budget = SearchBudget(evaluator, settings.seconds, settings.store_rows)
        leaderboard = CategoricalBlendSearch(
            evaluator, settings, budget, Leaderboard(families, metric_label=METRIC_LABEL)
        ).run_search()
    members = FittedMembers.fit(evaluator, settings, leaderboard, problem.needs_out_of_sample)
    components = tuple(cast(ProbabilityPredictor, each).predictor for each in members.components)
    weights = members.weights
    weights /= weights.sum()
    blend = CategoricalBlend(
        class_count=components[0].class_count,
        observed_classes=components[0].observed_classes,
        components=components,
        weights=weights,
        uses_median=is_ordered,
    )
    fit = members.build_fit(blend)
    fit = replace(fit, notes=[*fit.notes, *_build_absent_class_notes(problem)])
    if not problem.needs_out_of_sample:
        return fit
    estimate: Any = evaluator.build_out_of_sample_estimate(members.predict_nested()[0])
    return replace(fit, predict_out_of_sample=lambda: estimate)


def estimate_cost(
    families: FamiliesById, is_ordered: bool, shape: ProblemShape, settings: AutoSettings
) -> Cost:
    return regression.estimate_cost(families, shape, settings, get_initial_candidate(is_ordered))


def build_categorical_auto_family(families: FamiliesById, is_ordered: bool) -> Family[Any, Any]:
    """Return the automatic family that selects among the categorical `families`."""
    base_family: Family[Any, Any] = regression.build_auto_family(families)
    return replace(
        base_family,
        fit=partial(fit_categorical_blend, families, is_ordered),
        estimate_cost=partial(estimate_cost, families, is_ordered),
    )


def _to_score_vector(probabilities: Array, is_ordered: bool) -> Array:
    """Flatten `probabilities`, after a cumulative sum over the classes if `is_ordered`."""
    return (np.cumsum(probabilities, axis=1) if is_ordered else probabilities).ravel()


def _build_absent_class_notes(problem: Problem) -> list[Note]:
    """Return a warning that lists the classes without training rows, if there are any."""
    row_counts = np.bincount(problem.y, minlength=len(problem.class_labels))
    absent_labels = [
        label
        for label, row_count in zip(problem.class_labels, row_counts, strict=True)
        if not row_count
    ]
    text = (
        f"No training row is {format_quoted_list(absent_labels)}, so the model never predicts that."
    )
    return [Note(text, "warning")] if absent_labels else []
