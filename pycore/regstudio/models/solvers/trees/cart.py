"""scikit-learn's CART trees: their settings, fitting, and conversion to TreeNodes.

Regression trees split binned columns. Classification trees split unbinned columns.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Annotated, Any, Literal

import numpy as np
from msgspec.structs import replace

from regstudio.base.arrays import Array
from regstudio.base.memory import Cost
from regstudio.base.settings import DefaultRange, declare_setting, require_between
from regstudio.base.views import Figure
from regstudio.models.family import FeatureImportance, Problem, ProblemShape
from regstudio.models.solvers.curves import build_staged_curves
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.scaling import standardize_target
from regstudio.prediction.predictors.categorical.trees import ForestClassifier, to_float32
from regstudio.prediction.predictors.trees import MAX_DEPTH, TreeNodes

SplitCriterion = Literal["gini", "entropy"]
declare_max_depth = partial(
    declare_setting,
    "Maximum depth",
    "Deeper trees follow more detail, and more noise.",
    tune=DefaultRange(3, 20),
)
declare_min_split = partial(
    declare_setting,
    "Minimum rows to split",
    "A node with fewer becomes a leaf.",
    tune=DefaultRange(2, 40),
)
declare_criterion = partial(
    declare_setting,
    "Split quality",
    "Gini is a little quicker. Entropy favours splits that tell more.",
    choices={"gini": "Gini", "entropy": "Entropy"},
    expert=True,
)
MaxDepth = Annotated[
    int, require_between(1, MAX_DEPTH), declare_max_depth(tune=DefaultRange(3, 15))
]
MinLeafSize = Annotated[
    int,
    require_between(1, 100_000),
    declare_setting(
        "Minimum rows per leaf", "Larger leaves are smoother.", tune=DefaultRange(2, 30)
    ),
]
THRESHOLDS_DECLARATION = declare_setting(
    "Candidate thresholds per feature",
    "The places where a feature may be split; 12 to 48 usually do. More are finer and slower.",
    expert=True,
)
ThresholdCount = Annotated[int, require_between(1, 1000), THRESHOLDS_DECLARATION]
FeaturesPerSplit = Annotated[
    Literal["all", "sqrt", "log2"],
    declare_setting(
        "Features per split",
        "How many features, drawn at random, compete for each split.",
        choices={"all": "All", "sqrt": "Square root", "log2": "Log2 + 1"},
        expert=True,
    ),
]


@contextmanager
def skip_sklearn_validation() -> Iterator[None]:
    """Skip scikit-learn's validation of arrays and parameters."""
    from sklearn import config_context

    no_validation = config_context(skip_parameter_validation=True, assume_finite=True)
    with no_validation, warnings.catch_warnings():
        # scikit-learn warns that a target with few rows per class may be numeric.
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield


def resolve_max_features(choice: str, feature_count: int) -> int:
    """Return the number of features per split for a FeaturesPerSplit `choice`."""
    counts = {
        "all": feature_count,
        "sqrt": round(feature_count**0.5),
        "log2": feature_count.bit_length(),
    }
    return counts[choice]


def compute_bin_thresholds(column: Array, max_thresholds: int) -> Array:
    """Return at most `max_thresholds` split thresholds for `column`.

    They are midpoints between distinct values, so tied and one-hot columns can always be split.
    """
    values, counts = np.unique(column, return_counts=True)
    midpoints = values[:-1] / 2 + values[1:] / 2
    if len(midpoints) <= max_thresholds:
        return midpoints
    # Space mainly by quantile and partly by value, so that a long tail can still be split.
    row_fractions = np.cumsum(counts[:-1]) / len(column)
    range_fractions = (midpoints - values[0]) / (values[-1] - values[0])
    positions = np.round(0.7 * row_fractions + 0.3 * range_fractions, 9)
    target_positions = np.arange(1, max_thresholds + 1) / (max_thresholds + 1)
    nearest_indices = np.rint(
        np.interp(target_positions, positions, np.arange(len(positions)))
    ).astype(np.intp)
    return midpoints[np.unique(nearest_indices)]


class BinnedData:
    """The features binned at their candidate thresholds, and the standardised target."""

    def __init__(self, problem: Problem, max_thresholds: int, dtype: type) -> None:
        self.bin_thresholds = [
            compute_bin_thresholds(column, max_thresholds) for column in problem.x.T
        ]
        self.bin_indices: Array = np.empty(problem.x.shape, dtype, order="F")
        for index, thresholds in enumerate(self.bin_thresholds):
            self.bin_indices[:, index] = np.searchsorted(thresholds, problem.x[:, index])
        self.target_mean, self.target_scale = float(problem.y.mean()), problem.target_scale
        self.y = standardize_target(problem)
        self.feature_gains = np.zeros(len(self.bin_thresholds))

    def compute_importance(self) -> FeatureImportance:
        return FeatureImportance(
            "Share of the error removed by splits",
            self.feature_gains / (self.feature_gains.sum() or 1),
        )


class CartBuilder(BinnedData):
    """Grows regression trees with scikit-learn, and flattens them to TreeNodes."""

    def __init__(self, problem: Problem, max_thresholds: int) -> None:
        super().__init__(problem, max_thresholds, np.float32)
        self.random_state = np.random.RandomState(problem.seed)

    def grow_tree(
        self,
        depth: int,
        min_leaf: int,
        max_features: str = "all",
        sample_weight: Array | None = None,
    ) -> Any:
        """Fit a tree to the standardised target and return scikit-learn's `tree_`."""
        from sklearn.tree import DecisionTreeRegressor

        tree = DecisionTreeRegressor(
            max_depth=depth,
            min_samples_leaf=min_leaf,
            max_features=resolve_max_features(max_features, len(self.bin_thresholds)),
            min_impurity_decrease=1e-12,  # prevents rounding error from splitting pure nodes
            random_state=self.random_state,
        )
        with skip_sklearn_validation():
            tree.fit(self.bin_indices, self.y, sample_weight=sample_weight, check_input=False)
        self.feature_gains += tree.tree_.compute_feature_importances(normalize=False)
        return tree.tree_

    def flatten_trees(self, trees: Sequence[Any]) -> TreeNodes:
        """Return `trees` as TreeNodes, with thresholds in the units of x and values in y's."""
        values = np.concatenate([tree.value.ravel() for tree in trees])
        nodes = concatenate_trees(trees, values * self.target_scale + self.target_mean)
        is_leaf = nodes.children[::2] == np.arange(len(values))
        offsets = np.cumsum([0, *map(len, self.bin_thresholds)])
        indices = np.where(is_leaf, -1, offsets[nodes.feature] + nodes.threshold.astype(np.intp))
        return replace(nodes, threshold=np.concatenate([*self.bin_thresholds, [0.0]])[indices])


def concatenate_trees(trees: Sequence[Any], value: Array) -> TreeNodes:
    """Concatenate scikit-learn `tree_` objects into TreeNodes. `value` has one entry per node."""

    def concatenate_field(name: str) -> Array:
        return np.concatenate([getattr(tree, name) for tree in trees])

    node_counts = [tree.node_count for tree in trees]
    roots = np.cumsum([0, *node_counts[:-1]])
    children = np.column_stack(
        [concatenate_field("children_left"), concatenate_field("children_right")]
    )
    is_leaf = children[:, 0] < 0
    children += np.repeat(roots, node_counts)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    return TreeNodes(
        roots=roots.astype(np.int32),
        feature=np.where(is_leaf, 0, concatenate_field("feature")).astype(np.int32),
        threshold=concatenate_field("threshold"),
        children=children.astype(np.int32).ravel(),
        value=value,
        depth=max(tree.max_depth for tree in trees),
    )


def estimate_max_nodes(row_count: float, depth: int, min_leaf: int) -> float:
    return min(2.0 ** (depth + 1), 2 * row_count / min_leaf)


def extract_classifier_nodes(estimators: Sequence[Any]) -> tuple[TreeNodes, Array]:
    """Return the TreeNodes of scikit-learn classifiers, and each node's class fractions."""
    trees = [estimator.tree_ for estimator in estimators]
    class_fractions = np.concatenate([tree.value[:, 0] for tree in trees])
    return concatenate_trees(
        trees, class_fractions.argmax(axis=1).astype(np.float64)
    ), class_fractions


def build_tree_classifier(classes: ObservedClasses, estimators: Sequence[Any]) -> ForestClassifier:
    """Convert fitted scikit-learn trees to a ForestClassifier."""
    nodes, class_fractions = extract_classifier_nodes(estimators)
    return ForestClassifier(
        class_count=classes.declared_count,
        observed_classes=classes.class_indices,
        nodes=nodes,
        class_fractions=class_fractions,
    )


def compute_impurity_importance(
    estimators: Sequence[Any], estimator_weights: Array | None = None
) -> FeatureImportance:
    """Return the normalised impurity decrease per feature, averaged over `estimators`."""
    gains = np.array([tree.tree_.compute_feature_importances() for tree in estimators])
    mean_gains = np.average(np.nan_to_num(gains), axis=0, weights=estimator_weights)
    return FeatureImportance(
        "Share of the impurity removed by splits", mean_gains / (mean_gains.sum() or 1)
    )


def predict_staged_classes(tree_scores: Iterable[Array]) -> Array:
    """Return the (trees, rows) argmax class after adding each tree's (rows, classes) scores."""
    return np.array([total.argmax(axis=1) for total in accumulate(tree_scores)])


def build_class_curves(
    problem: Problem,
    classes: ObservedClasses,
    step_name: str,
    predict_stages: Callable[[Array], Array],
    first_step: int = 1,
) -> list[Figure]:
    """Return the learning curve of a staged classifier.

    `predict_stages(x)` returns (steps, rows) indices into `classes.class_indices`.
    """
    return build_staged_curves(
        problem,
        step_name,
        lambda x: classes.class_indices[predict_stages(to_float32(x))],
        first_step,
    )


def estimate_classifier_cost(
    shape: ProblemShape, tree_count: int, max_nodes: float, cell_count: float
) -> Cost:
    """Estimate the cost of trees with up to `max_nodes` that sort `cell_count` values per depth."""
    row_count, column_count = shape
    sort_seconds = cell_count * np.log2(row_count + 1) * np.log2(max_nodes + 1) / 8e7
    tree_bytes = (
        max_nodes * (160 + 32 * shape.class_count)
        + 16 * column_count
        + 24 * min(row_count, 2000)
        + 2000
    )
    return Cost(
        row_count * (4 * column_count + 16 * shape.class_count + 120) + tree_count * tree_bytes,
        tree_count * (sort_seconds + row_count / 4e6 + 0.001),
        advice="Use fewer or shallower trees, or fewer rows.",
    )
