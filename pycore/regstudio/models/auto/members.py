"""The members of a blend, fitted on all training rows, and their out-of-sample predictions."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from regstudio.base.arrays import Array
from regstudio.models.auto.evaluator import CandidateEvaluator, CandidateTrial
from regstudio.models.auto.leaderboard import Leaderboard, describe_member
from regstudio.models.auto.search import SEARCH_PROGRESS_FRACTION
from regstudio.models.auto.settings import AutoSettings, BlendMember, FoldPlan
from regstudio.models.family import Fit
from regstudio.models.search_progress import make_candidate_progress
from regstudio.prediction.predictors.blend import BlendComponent, blend_predictions


@dataclass(frozen=True)
class FittedMembers:
    """A plan with its fitted components. A search and its recorded plans give equal results."""

    evaluator: CandidateEvaluator
    leaderboard: Leaderboard | None
    plan: tuple[BlendMember, ...]
    fold_plans: tuple[FoldPlan, ...]  # empty if `plan` serves every fold
    components: list[BlendComponent]
    trials: dict[bytes, CandidateTrial]  # by `_get_key`

    @classmethod
    def fit(
        cls,
        evaluator: CandidateEvaluator,
        settings: AutoSettings,
        leaderboard: Leaderboard | None,
        needs_trials: bool,
    ) -> FittedMembers:
        """Fit the plan of `leaderboard`, or else that of `settings`."""
        plan, fold_plans = settings.plan, settings.fold_plans
        if leaderboard:
            plan = leaderboard.build_plan(leaderboard.blend_weights)
            fold_plans = tuple(
                FoldPlan(leaderboard.build_plan(w)) for w in leaderboard.fold_weights
            )
        elif not needs_trials or len(fold_plans) != len(evaluator.folds):
            fold_plans = ()
        members = {
            _get_key(member): member
            for members in (plan, *(fold_plan.members for fold_plan in fold_plans))
            for member in members
        }
        progress = make_candidate_progress(
            evaluator.problem.progress.part(SEARCH_PROGRESS_FRACTION if leaderboard else 0, 1),
            leaderboard.build_figure if leaderboard else None,
        )
        trials_end, trials, components = 0.8 * (needs_trials and not leaderboard), {}, []
        for index, (key, member) in enumerate(members.items()):
            if leaderboard and (trial := leaderboard.find_trial(member)):
                trials[key] = trial
            elif needs_trials:
                step = progress.part(0, trials_end).part(
                    index / len(members), (index + 1) / len(members), "Cross-validating"
                )
                trials[key] = evaluator.run_trial(member, step)
        for index, member in enumerate(plan):
            step = progress.part(trials_end, 1).part(
                index / len(plan),
                (index + 1) / len(plan),
                f"Fitting member {index + 1} of {len(plan)}",
            )
            trial = trials.get(_get_key(member))
            component = (trial and trial.fitted_member) or evaluator.fit_member(member, step)
            # A fit without a spread is that of a fold, which is never saved.
            if evaluator.problem.needs_spread and not settings.store_rows:
                component = evaluator.distill_component(component)
            components.append(component)
        return cls(evaluator, leaderboard, plan, fold_plans, components, trials)

    @property
    def weights(self) -> Array:
        return np.array([member.weight for member in self.plan])

    def predict_nested(self) -> tuple[Array, Array]:
        """Return the predictions and the members' disagreement, each from its fold's own plan."""
        point, disagreement = self._blend_trials(self.plan)
        for index, fold_plan in enumerate(self.fold_plans):
            is_in_fold = self.evaluator.fold_indices == index
            point[is_in_fold] = self._blend_trials(fold_plan.members)[0][is_in_fold]
        return point, disagreement

    def _blend_trials(self, members: tuple[BlendMember, ...]) -> tuple[Array, Array]:
        return blend_predictions(
            [self.trials[_get_key(member)].predictions for member in members],
            np.array([member.weight for member in members]),
        )

    def build_fit(self, blend: Any) -> Fit[Any]:
        """Return the Fit of `blend`, with the notes, facts and views of its members and search."""
        plan, leaderboard, families = self.plan, self.leaderboard, self.evaluator.families
        return Fit(
            blend,
            notes=[leaderboard.build_summary_note()] if leaderboard else [],
            facts={"members": len(plan)}
            | {
                f"member_{number}": f"{member.weight:.3g} × {describe_member(member, families)}"
                for number, member in enumerate(plan, 1)
            },
            curves=[leaderboard.build_figure()] if leaderboard else [],
            tables=[leaderboard.build_table()] if leaderboard else [],
            resolved_settings={"plan": plan, "fold_plans": self.fold_plans},
            name_suffix=f"blend of {len(plan)}" if len(plan) > 1 else families[plan[0].model].name,
        )


def _get_key(member: BlendMember) -> bytes:
    """Return a key that is equal for members which differ only in weight."""
    return msgspec.json.encode(msgspec.structs.replace(member, weight=1.0), order="sorted")
