"""The order of the regression search's candidates: the cheapest and most promising first.

Proposals come from generators, so each can depend on the results of the previous ones.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from regstudio.models.auto.evaluator import CandidateEvaluator
from regstudio.models.auto.input_transforms import compute_skewness
from regstudio.models.auto.leaderboard import Leaderboard
from regstudio.models.auto.settings import BlendMember
from regstudio.models.family import Problem, ProblemShape
from regstudio.models.regression.gp.settings import MAX_AUTO_EXACT_ROWS
from regstudio.prediction.preprocessing.options import TransformName

# Above this column count, ridge is too slow as the first candidate: its time is cubic in columns.
MAX_RIDGE_COLUMNS = 600
# From twice this row count, candidates are compared on a sample; the best then get larger samples.
SEARCH_SAMPLE_ROWS = 30_000
# No variations are proposed for a family whose RMSE exceeds the best RMSE by more than this ratio.
MAX_RMSE_RATIO = 1.12
# Boosting gains more from variations, and contributes more to a blend.
MAX_BOOSTING_RMSE_RATIO = 1.3
# Hill climbing stops after a step that lowers the RMSE by less than this fraction.
MIN_RELATIVE_IMPROVEMENT = 0.005
# Boosting's stage count and depth are tuned at a high learning rate, where fits are short.
FAST_LEARNING_RATE = 0.15
TREE_DEPTHS = (1, 2, 3, 4, 6, 8)
STAGE_COUNTS = (12, 25, 50, 100, 200, 400, 800, 1600)
# Above these limits, a forest or an SVM costs more than it contributes to a blend.
MAX_FOREST_NODES, MAX_SVM_ROWS = 200_000, 2_500
MIN_NETWORK_ROWS = 1_500
# The search ends at an RMSE below this fraction of the target's standard deviation.
PERFECT_FIT_TOLERANCE = 1e-4


class Proposal(NamedTuple):
    """Alternatives, of which the first within `time_fraction` of the available time is tried."""

    time_fraction: float
    candidates: list[BlendMember]


ProposalIterator = Iterator[Proposal]


@dataclass(frozen=True)
class SearchStrategy:
    """An iterable of proposals that adapts to the results in `leaderboard`."""

    evaluator: CandidateEvaluator
    leaderboard: Leaderboard

    @property
    def row_count(self) -> int:
        return len(self.evaluator.problem.y)

    @property
    def sample_size(self) -> int | None:
        return _choose_sample_size(self.row_count)

    @property
    def has_skewed_features(self) -> bool:
        return self.evaluator.asinh_transform is not None

    def __iter__(self) -> ProposalIterator:
        transforms = list_target_transforms(self.evaluator.problem)
        yield from self._propose_ridge(transforms)
        if self.leaderboard.rmse <= PERFECT_FIT_TOLERANCE * np.std(
            self.evaluator.problem.inverse_transform(self.evaluator.problem.y)
        ):
            return
        depth = 3 if self.row_count < 1_000 else 4 if self.row_count < 10_000 else 6
        for transform in transforms:
            yield Proposal(
                0.3, [self._build_boosting_member(transform, depth, stages) for stages in (50, 12)]
            )
        # "sqrt" lies between "none" and "log", so it is close to the best transform in any case.
        prefers_transform = (
            self.leaderboard.get_best_member("ridge", "boosting").transform != "none"
        )
        gp_transform: TransformName = (
            "sqrt" if prefers_transform and "sqrt" in transforms else "none"
        )
        yield Proposal(0.55, self._list_initial_gp_members(gp_transform))
        yield from self._propose_boosting()
        if self.sample_size:
            yield from self._propose_larger_samples()
        if self._is_competitive("gp") and self.row_count > MAX_AUTO_EXACT_ROWS:
            sizes = (1_500, 1_000, 750)
            yield Proposal(
                0.6, [self._build_gp_member(mode="subset", subset_size=size) for size in sizes]
            )
        for transform in reversed(transforms):
            if self._is_competitive("gp"):
                yield Proposal(0.6, [replace(self._build_gp_member(), transform=transform)])
        yield from self._propose_other_families()
        if self._is_competitive("gp"):
            yield Proposal(1, [replace(self._build_gp_member(), warped=False)])
            yield Proposal(1, [self._build_gp_member(kernel="rational_quadratic")])
            if self.row_count > 300:
                yield Proposal(1, [self._build_gp_member(block_rows=size) for size in (800, 400)])
        if self._is_competitive("boosting"):
            for transform in transforms:
                yield Proposal(1, self._list_slow_boosting_members(transform, extra_depth=1))

    def _propose_ridge(self, transforms: list[TransformName]) -> ProposalIterator:
        """Propose ridge with each target transform, then tune the penalty of the best one."""
        yield Proposal(0.4, [BlendMember("ridge", rows=self.sample_size)])
        if not self.leaderboard.has_scored("ridge"):
            return
        for transform in transforms:
            yield Proposal(
                0.1,
                [BlendMember("ridge", {}, transform, self.has_skewed_features, self.sample_size)],
            )
        best_ridge = self.leaderboard.get_best_member("ridge")
        for penalty in (10, 100, 1000):
            yield Proposal(0.05, [replace(best_ridge, settings={"penalty": penalty})])
            if self.leaderboard.get_best_member("ridge").settings != {"penalty": penalty}:
                break
        if not self.leaderboard.get_best_member("ridge").settings:
            yield Proposal(0.05, [replace(best_ridge, settings={"penalty": 0.001})])

    def _propose_boosting(self) -> ProposalIterator:
        """Tune the stage count and depth of boosting, then propose lower learning rates."""
        if not self.leaderboard.has_scored("boosting"):
            return
        yield from self._hill_climb_setting("stages", STAGE_COUNTS)
        if not self._is_competitive("boosting", MAX_BOOSTING_RMSE_RATIO):
            return
        depths = tuple(depth for depth in TREE_DEPTHS if 2**depth <= max(8, self.row_count / 8))
        if (yield from self._hill_climb_setting("depth", depths)):
            yield from self._hill_climb_setting("stages", STAGE_COUNTS)
        time_fraction = (
            0.3
            if self.leaderboard.get_best_rmse("gp") < self.leaderboard.get_best_rmse("boosting")
            else 0.6
        )
        if not self.sample_size:
            yield Proposal(
                time_fraction,
                self._list_slow_boosting_members(
                    self.leaderboard.get_best_member("boosting").transform
                ),
            )

    def _propose_larger_samples(self) -> ProposalIterator:
        """Propose the best member of each competitive family on all rows or a larger sample."""
        sizes = [
            None,
            *(size for size in (400_000, 200_000, 100_000, 50_000) if size < self.row_count),
        ]
        for model in sorted(("ridge", "boosting", "gp"), key=self.leaderboard.get_best_rmse):
            if self._is_competitive(model):
                best_member = self.leaderboard.get_best_member(model)
                yield Proposal(0.7, [replace(best_member, rows=size) for size in sizes])

    def _list_slow_boosting_members(
        self, transform: TransformName, extra_depth: int = 0
    ) -> list[BlendMember]:
        """Return variants of the best boosting member with lower learning rates, slowest first."""
        settings = self.leaderboard.get_best_member("boosting").settings
        stages, depth = (
            settings["stages"] * settings["learning_rate"] / FAST_LEARNING_RATE,
            settings["depth"] + extra_depth,
        )
        slowdowns = [
            factor for factor in (5, 3, 2, 1.4) if factor * stages <= min(2_500, 3 * self.row_count)
        ]
        return [
            self._build_boosting_member(transform, depth, stages, factor) for factor in slowdowns
        ]

    def _hill_climb_setting(
        self, name: str, grid: tuple[int, ...]
    ) -> Generator[Proposal, None, bool]:
        """Step boosting's setting `name` along `grid` while RMSE falls; return whether it moved."""
        leaderboard = self.leaderboard
        initial_value = leaderboard.get_best_member("boosting").settings[name]
        index = grid.index(initial_value)
        for values in (grid[index + 1 :], grid[:index][::-1]):
            for value in values:
                best_member, previous_rmse = (
                    leaderboard.get_best_member("boosting"),
                    leaderboard.get_best_rmse("boosting"),
                )
                candidate = replace(best_member, settings=best_member.settings | {name: value})
                yield Proposal(0.2, [candidate])
                if not leaderboard.has_tried(candidate):  # skipped for lack of time
                    return False
                if (
                    leaderboard.get_best_rmse("boosting")
                    > (1 - MIN_RELATIVE_IMPROVEMENT) * previous_rmse
                ):
                    break
            if leaderboard.get_best_member("boosting").settings[name] != initial_value:
                return True
        return False

    def _build_boosting_member(
        self, transform: TransformName, depth: int, stages: float, slowdown: float = 1
    ) -> BlendMember:
        """Return a boosting member; `slowdown` divides its learning rate and multiplies stages."""
        settings = {
            "stages": round(stages * slowdown),
            "learning_rate": round(FAST_LEARNING_RATE / slowdown, 3),
            "depth": depth,
            "min_leaf": 3 if self.row_count < 300 else 5 if self.row_count < 10_000 else 10,
            "row_fraction": 0.8 if slowdown < 3 else 0.6,
            "thresholds": 64 if self.row_count < 10_000 else 128,
        }
        return BlendMember("boosting", settings, transform, rows=self.sample_size)

    def _list_initial_gp_members(self, transform: TransformName) -> list[BlendMember]:
        """Return the alternatives for the first Gaussian process, in descending order of cost."""
        variants: list[dict[str, Any]] = [{}, {"gradient_steps": 12}, {"gradient_steps": 5}]
        variants.append(
            {"gradient_steps": 5, "block_rows": 100, "mode": "subset", "subset_size": 200}
        )
        member = BlendMember("gp", {}, transform, self.has_skewed_features, self.sample_size)
        return [replace(member, settings={"kernel": "matern32"} | variant) for variant in variants]

    def _build_gp_member(self, **overrides: Any) -> BlendMember:
        best_member = self.leaderboard.get_best_member("gp")
        return replace(best_member, settings=best_member.settings | overrides)

    def _propose_other_families(self) -> ProposalIterator:
        """Propose a network, an SVM and a forest: rarely the best alone, they diversify a blend."""
        transform, warped = self.leaderboard.get_best_member().transform, self.has_skewed_features
        if self.row_count >= MIN_NETWORK_ROWS:
            base_settings = {"dropout": 0.0, "learning_rate": 0.003, "patience": 10}
            base_settings["batch_size"] = 64 if self.row_count < 10_000 else 256
            variants = [base_settings | {"epochs": epochs} for epochs in (80, 40, 20)]
            yield Proposal(
                0.4,
                [
                    BlendMember("network", variant, transform, warped, self.sample_size)
                    for variant in variants
                ],
            )
        if self.row_count <= MAX_SVM_ROWS:
            yield Proposal(0.7, [BlendMember("svm", {}, transform, warped)])
            min_leaf = -(-self.row_count * 80 // MAX_FOREST_NODES)
            settings = {
                "trees": 60,
                "depth": 24,
                "min_leaf": min_leaf,
                "row_fraction": 1,
                "thresholds": 128,
            }
            yield Proposal(0.7, [BlendMember("forest", settings)])

    def _is_competitive(self, model: str, ratio: float = MAX_RMSE_RATIO) -> bool:
        return self.leaderboard.get_best_rmse(model) <= ratio * self.leaderboard.get_best_rmse()


def choose_first_candidate(shape: ProblemShape) -> BlendMember:
    """Return a fast candidate that needs no scikit-learn, as it is fitted whatever the budget."""
    if shape.column_count <= MAX_RIDGE_COLUMNS:
        return BlendMember("ridge", rows=_choose_sample_size(shape.row_count))
    settings = {"stages": STAGE_COUNTS[0], "learning_rate": 0.4, "depth": 2, "thresholds": 4}
    return BlendMember("boosting", settings, rows=_choose_sample_size(shape.row_count))


def _choose_sample_size(row_count: int) -> int | None:
    return SEARCH_SAMPLE_ROWS if row_count >= 2 * SEARCH_SAMPLE_ROWS else None


def list_target_transforms(problem: Problem) -> list[TransformName]:
    """Return "none" and the transforms that could improve the fit of `problem.y`."""
    low, high, skewness = problem.y.min(), problem.y.max(), compute_skewness(problem.y)
    if problem.is_target_transformed:
        return ["none"]
    if low >= 0 and high > 1.5 * low and skewness > -0.25:
        return ["none", "sqrt", "log"] if low > 0 else ["none", "sqrt"]
    return ["none", "yeo_johnson"] if abs(skewness) > 1 else ["none"]
