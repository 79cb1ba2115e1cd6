"""The blend search: evaluate the strategy's proposals within a budget and retain the best blend."""

import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import median_low

import numpy as np
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_number
from regstudio.base.memory import Cost, get_device
from regstudio.base.progress import Progress
from regstudio.models.auto.distillation import KERNEL_FAMILIES, estimate_distillation_cost
from regstudio.models.auto.evaluator import (
    LIBRARY_BY_FAMILY,
    CandidateEvaluator,
    CandidateTrial,
    estimate_overhead_bytes,
)
from regstudio.models.auto.leaderboard import Leaderboard, LeaderboardEntry
from regstudio.models.auto.settings import AutoSettings, BlendMember
from regstudio.models.auto.strategy import Proposal, SearchStrategy, choose_first_candidate
from regstudio.models.family import ProblemShape
from regstudio.models.search_progress import (
    CANDIDATE_ERRORS,
    CandidateCanceled,
    describe_failure,
    make_candidate_progress,
)

# Fraction of the time budget reserved for the scale model, the record and underestimated costs.
BUDGET_MARGIN = 0.08
SKLEARN_IMPORT_SECONDS = {"computer": 1.5, "browser": 4.0, "phone": 8.0}


@dataclass
class SearchBudget:
    """The remaining time and memory of a search, and estimates of each candidate's cost."""

    evaluator: CandidateEvaluator
    total_seconds: float
    stores_rows: bool = False  # if False, each kernel member of the blend is also distilled
    retained_bytes: float = 0.0
    # Measured seconds divided by estimated seconds, for the last trial of each family.
    time_ratios: dict[str, float] = field(default_factory=dict)

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self.evaluator.problem.start_time

    @property
    def remaining_seconds(self) -> float:
        return self.total_seconds * (1 - BUDGET_MARGIN) - self.elapsed_seconds

    def estimate_seconds(self, member: BlendMember) -> float:
        """Estimate the seconds for a trial and final fit; inf if over a size or memory limit."""
        problem = self.evaluator.problem
        try:
            full_cost = self.evaluator.estimate_cost(member, len(problem.y))
        except StudioError:
            return float("inf")
        used_bytes = (
            problem.x.nbytes
            + estimate_overhead_bytes(ProblemShape(*problem.x.shape))
            + self.retained_bytes
        )
        distillation_cost = self._estimate_distillation_cost(member)
        peak_bytes = max(full_cost.memory_bytes, distillation_cost.memory_bytes)
        if used_bytes + peak_bytes > get_device().memory_budget:
            return float("inf")
        time_ratio = self.time_ratios.get(member.model) or median_low(
            self.time_ratios.values() or [1.0]
        )
        seconds = time_ratio * (
            self._estimate_trial_seconds(member)
            + (full_cost.seconds if self.evaluator.needs_refit else 0)
            + distillation_cost.seconds
        )
        if (
            LIBRARY_BY_FAMILY.get(member.model, "").startswith("sklearn")
            and "sklearn" not in sys.modules
        ):
            seconds += SKLEARN_IMPORT_SECONDS[get_device().kind]
        return seconds

    def record_trial(self, member: BlendMember, trial: CandidateTrial) -> float:
        """Record the time and memory of `trial`; return the seconds to finalise `member`."""
        problem, estimate = self.evaluator.problem, self._estimate_trial_seconds(member)
        # Overhead dominates a very short fit, so its ratio does not extrapolate to longer fits.
        if estimate > 0.02:
            self.time_ratios[member.model] = (trial.fit_seconds + trial.predict_seconds) / estimate
        self.retained_bytes += trial.byte_count
        refit_seconds = (
            trial.fit_seconds
            / estimate
            * self.evaluator.estimate_cost(member, len(problem.y)).seconds
        )
        scoring_seconds = trial.predict_seconds / len(trial.predictions) * problem.scored_row_count
        distillation_seconds = self._estimate_distillation_cost(member).seconds * min(
            self.time_ratios.get(member.model, 1.0), median_low(self.time_ratios.values() or [1.0])
        )
        return refit_seconds * self.evaluator.needs_refit + distillation_seconds + scoring_seconds

    def _estimate_distillation_cost(self, member: BlendMember) -> Cost:
        if self.stores_rows or member.model not in KERNEL_FAMILIES:
            return Cost(0, 0)
        return estimate_distillation_cost(*self.evaluator.problem.x.shape)

    def _estimate_trial_seconds(self, member: BlendMember) -> float:
        return sum(
            self.evaluator.estimate_cost(member, len(fold.train_rows)).seconds
            for fold in self.evaluator.folds
        )


# Blend weights, computed from each candidate's out-of-sample predictions.

SELECTION_ROUNDS = 12
RESAMPLE_COUNT = 24
MAX_MEMBERS = 6
MIN_BLEND_WEIGHT = 0.05


def compute_blend_weights(errors: Array, seed: int) -> Array:
    """Return sparse weights that sum to 1, by ensemble selection averaged over resamples.

    `errors` has shape (candidates, rows), and the result has shape (candidates,).
    """
    row_count, rng = errors.shape[1], np.random.default_rng(seed)
    errors = errors / (abs(errors).max() or 1)
    # Averaging over resamples prevents a few rows from determining the selection.
    draws = rng.standard_exponential((RESAMPLE_COUNT, row_count))
    moments = np.array([(errors * row_weights) @ errors.T for row_weights in draws])
    active = np.arange(len(errors))
    while True:
        weights = _run_ensemble_selection(moments[:, active][:, :, active]).mean(axis=0)
        if len(active) <= MAX_MEMBERS and weights.min() >= MIN_BLEND_WEIGHT:
            return np.bincount(active, weights, len(errors))
        is_retained = np.arange(len(active)) != weights.argmin()
        active = active[is_retained & (weights > 0)]


def _run_ensemble_selection(moments: Array) -> Array:
    """For each resample, repeatedly add the candidate that minimises the mean's squared error.

    `moments` has shape (resamples, candidates, candidates); the weights returned have shape
    (resamples, candidates).
    Source: Caruana and others (2004), "Ensemble selection from libraries of models".
    """
    resample_indices, counts = np.arange(len(moments)), np.zeros(moments.shape[:2])
    # The increase in the squared error of the ensemble's sum if each candidate were added.
    increments = moments.diagonal(axis1=1, axis2=2).copy()
    for _ in range(SELECTION_ROUNDS):
        best_indices = increments.argmin(axis=1)
        counts[resample_indices, best_indices] += 1
        increments += 2 * moments[resample_indices, best_indices]
    return counts / SELECTION_ROUNDS


SEARCH_PROGRESS_FRACTION = 0.9  # of the progress bar


@dataclass
class BlendSearch:
    """A search that evaluates proposals within `budget` and records them in `leaderboard`."""

    evaluator: CandidateEvaluator
    settings: AutoSettings
    budget: SearchBudget
    leaderboard: Leaderboard
    finalize_seconds: list[float] = field(default_factory=list)  # one for each scored entry

    @property
    def available_seconds(self) -> float:
        """The remaining seconds, minus those needed to finalise the current blend."""
        return self.budget.remaining_seconds - self._estimate_finalize_seconds(
            self.leaderboard.blend_weights
        )

    def get_first_candidate(self) -> BlendMember:
        return choose_first_candidate(self.evaluator.problem.shape)

    def iter_proposals(self) -> Iterable[Proposal]:
        return SearchStrategy(self.evaluator, self.leaderboard)

    def run_search(self) -> Leaderboard:
        """Choose the blend, and also the blend of each fold if the same rows must measure it."""
        self._run_trials()
        if self.evaluator.needs_fold_plans and len(self.leaderboard.scored_entries) > 1:
            self.leaderboard.fold_weights = self._select_fold_weights()
        return self.leaderboard

    def _run_trials(self) -> None:
        """Evaluate candidates until the proposals or the budget run out, or a stop is requested."""
        progress, leaderboard = self.evaluator.problem.progress, self.leaderboard
        self._try_candidate(self.get_first_candidate())
        if not leaderboard.scored_entries:
            raise StudioError(f"No model could be fitted. {leaderboard.entries[0].error_message}")
        if self.available_seconds <= 0:
            leaderboard.stop_reason = "It had no time for more."
            return
        for proposal in self.iter_proposals():
            if len(leaderboard.entries) == self.settings.candidates:
                leaderboard.stop_reason = "It tried as many candidates as were asked for."
                return
            if progress.stop_requested():
                leaderboard.stop_reason = "It was stopped early."
                return
            if member := self._select_within_budget(proposal):
                self._try_candidate(member)

    def _select_within_budget(self, proposal: Proposal) -> BlendMember | None:
        """Return the first candidate within the time limit; None if none is, or one was tried."""
        for member in proposal.candidates:
            if self.leaderboard.has_tried(member):
                return None
            if (
                self.budget.estimate_seconds(member)
                <= proposal.time_fraction * self.available_seconds
            ):
                return member
            self.leaderboard.stop_reason = "With more time or memory it would have tried more."
        return None

    def _try_candidate(self, member: BlendMember) -> None:
        """Run the trial of `member`, and record its result, failure or cancellation."""
        leaderboard, progress = self.leaderboard, self.evaluator.problem.progress
        label = leaderboard.describe_candidate(member)
        if leaderboard.scored_entries:
            label = f"Best so far: RMSE {format_number(leaderboard.rmse)}. Trying {label}"
        reserved_seconds = self._estimate_finalize_seconds(leaderboard.blend_weights)

        def should_cancel() -> bool:
            return bool(leaderboard.scored_entries) and (
                progress.stop_requested() or self.budget.remaining_seconds < reserved_seconds
            )

        def report_progress(*_: object) -> None:
            fraction = min(self.budget.elapsed_seconds / (self.settings.seconds or np.inf), 1)
            progress.report(SEARCH_PROGRESS_FRACTION * fraction, label, leaderboard.build_figure)

        try:
            trial = self.evaluator.run_trial(
                member, make_candidate_progress(Progress(report_progress), None, should_cancel)
            )
            self._add_trial(member, trial)
        except CandidateCanceled:
            stopped = progress.stop_requested()
            leaderboard.stop_reason = "It was stopped early." if stopped else "Its time ran out."
        except CANDIDATE_ERRORS as error:
            leaderboard.add_entry(LeaderboardEntry(member, error_message=describe_failure(error)))

    def _add_trial(self, member: BlendMember, trial: CandidateTrial) -> None:
        """Score `trial`, and update the blend if there is time to finalise the new weights."""
        leaderboard, problem = self.leaderboard, self.evaluator.problem
        selection = self.evaluator.selection
        y, predictions = self.evaluator.evaluation_data.y[selection], trial.predictions[selection]
        member = replace(member, weight=_compute_smearing_factor(member, predictions, y))
        with np.errstate(over="ignore", invalid="ignore"):
            rmse = float(problem.compute_rmse(member.weight * predictions, y))
        if not np.isfinite(rmse):
            raise ArithmeticError("its predictions are not finite.")
        self.finalize_seconds.append(self.budget.record_trial(member, trial))
        leaderboard.add_entry(LeaderboardEntry(member, trial, rmse))
        weights = compute_blend_weights(self._compute_errors(), problem.seed)
        if len(weights) == 1 or self._estimate_finalize_seconds(weights) <= max(
            self.budget.remaining_seconds, 0
        ):
            blended = weights @ leaderboard.stack_predictions()[:, selection]
            leaderboard.update_blend(weights, float(problem.compute_rmse(blended, y)))

    def _compute_errors(self) -> Array:
        """Return each scored candidate's errors on the rows that choose, in original units."""
        evaluator, invert = self.evaluator, self.evaluator.problem.inverse_transform
        errors = invert(self.leaderboard.stack_predictions()) - invert(evaluator.evaluation_data.y)
        return errors[:, evaluator.selection]

    def _select_fold_weights(self) -> list[Array]:
        """Return for each fold the blend weights that the other folds' rows give."""
        errors, fold_indices = self._compute_errors(), self.evaluator.fold_indices
        return [
            compute_blend_weights(errors[:, fold_indices != index], self.evaluator.problem.seed)
            for index in range(len(self.evaluator.folds))
        ]

    def _estimate_finalize_seconds(self, weights: Array) -> float:
        return sum(self.finalize_seconds[index] for index in np.flatnonzero(weights))


def search_blend(evaluator: CandidateEvaluator, settings: AutoSettings) -> Leaderboard:
    """Run the regression search and return its leaderboard."""
    budget = SearchBudget(evaluator, settings.seconds, settings.store_rows)
    return BlendSearch(evaluator, settings, budget, Leaderboard(evaluator.families)).run_search()


def _compute_smearing_factor(member: BlendMember, predictions: Array, y: Array) -> float:
    """Return the factor that converts back-transformed predictions from medians to means."""
    if member.transform not in ("log", "sqrt") or not predictions.sum() > 0:
        return 1.0
    return float(np.clip(y.sum() / predictions.sum(), 1, 1.5))
