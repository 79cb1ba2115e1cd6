"""Conversion of Local Regression Studio's models. Noise is 0: calibration provides intervals."""

from collections.abc import Sequence

import numpy as np

from regstudio.base.arrays import Array, check_float_array, check_invariant
from regstudio.exchange.importers.lrs import schema
from regstudio.prediction.predictors.activations import Activation
from regstudio.prediction.predictors.kernels import Kernel, KernelExpansion
from regstudio.prediction.predictors.linear import LinearPredictor
from regstudio.prediction.predictors.neighbours import KnnPredictor
from regstudio.prediction.predictors.network import DenseLayers, NetworkPredictor
from regstudio.prediction.predictors.trees import (
    BoostedTrees,
    DecisionTree,
    ForestPredictor,
    TreeNodes,
)
from regstudio.prediction.predictors.unions import AnyPredictor

FAMILY_LABELS = {
    "linear": "Linear regression",
    "ridge": "Ridge regression",
    "elasticnet": "Elastic net",
    "robust": "Huber regression",
    "quantile": "Quantile regression",
    "tree": "Decision tree",
    "forest": "Random forest",
    "gboost": "Gradient boosting",
    "knn": "Nearest neighbours",
    "gp": "Gaussian process",
    "ann": "Neural network",
    "ann-ensemble": "Neural network",
}


def convert_predictor(fit: schema.AnyFit, shift: float) -> AnyPredictor:
    """Return the predictor equivalent to `fit`, with `shift` added to every prediction."""
    match fit:
        case schema.ScaledLinearFit():
            intercept, weights = _unscale_coefficients(fit, fit)
            return LinearPredictor(intercept + shift, weights, 0.0)
        case schema.LinearFit():
            return LinearPredictor(fit.intercept + shift, _to_float_array(fit.coefficients), 0.0)
        case schema.Quantile():
            intercept, weights = _unscale_coefficients(fit.center_model, fit)
            return LinearPredictor(
                fit.y_mean + fit.y_sd * intercept + shift, fit.y_sd * weights, 0.0
            )
        case schema.Tree():
            nodes, flat_nodes = _flatten_trees([fit.root], 1.0, shift)
            row_counts = np.array([node.n for node in flat_nodes], np.int32)
            return DecisionTree(
                nodes, _to_float_array([abs(node.sd) for node in flat_nodes]), row_counts
            )
        case schema.Forest():
            return ForestPredictor(_flatten_trees([tree.root for tree in fit.trees], 1.0, shift)[0])
        case schema.Boosting():
            nodes, _ = _flatten_trees(
                [tree.root for tree in fit.trees], fit.params.learning_rate, 0.0
            )
            return BoostedTrees(nodes, fit.initial + shift, 0.0)
        case schema.Neighbours():
            return _convert_neighbors(fit, shift)
        case schema.GaussianProcess():
            return _convert_gaussian_process(fit, shift)
    members = tuple(map(_convert_layers, fit.models if isinstance(fit, schema.Ensemble) else [fit]))
    input_count = members[0].widths[0]
    return NetworkPredictor(members, np.zeros(input_count), np.ones(input_count), shift, 1.0, 0.0)


def _to_float_array(values: Sequence[object]) -> Array:
    return np.array(values, np.float64)


def _unscale_coefficients(
    linear_fit: schema.LinearFit | schema.Coefficients,
    scaling: schema.ScaledLinearFit | schema.Quantile,
) -> tuple[float, Array]:
    """Return the intercept and weights, undoing the model's extra standardisation of features."""
    means, scales = _to_float_array(scaling.feature_means), _to_float_array(scaling.feature_scales)
    check_invariant(
        len(means) == len(scales) == len(linear_fit.coefficients),
        "a mean and a scale for each term",
    )
    weights = _to_float_array(linear_fit.coefficients) / scales
    return float(linear_fit.intercept - (weights * means).sum()), weights


def _flatten_trees(
    roots: list[schema.Node], factor: float, shift: float
) -> tuple[TreeNodes, list[schema.Node]]:
    """Return the nodes in breadth-first order (parents first), as arrays and as a list."""
    flat_nodes, depths, children = list(roots), [0] * len(roots), list[int]()
    for index, node in enumerate(flat_nodes):
        if node.leaf:
            children += [index, index]
            continue
        if not node.left or not node.right or None in (node.feature, node.threshold):
            raise ValueError("expected a feature, a threshold and two branches in each split")
        children += [len(flat_nodes), len(flat_nodes) + 1]
        flat_nodes += [node.left, node.right]
        depths += [depths[index] + 1] * 2
    nodes = TreeNodes(
        roots=np.arange(len(roots), dtype=np.int32),
        feature=np.array([node.feature or 0 for node in flat_nodes], np.int32),
        threshold=_to_float_array([node.threshold or 0 for node in flat_nodes]),
        children=np.array(children, np.int32),
        value=factor * _to_float_array([node.value for node in flat_nodes]) + shift,
        depth=max(depths, default=0),
    )
    return nodes, flat_nodes


def _convert_neighbors(fit: schema.Neighbours, shift: float) -> KnnPredictor:
    return KnnPredictor(
        training_rows=_to_float_array(fit.rows),
        targets=_to_float_array(fit.targets) + shift,
        neighbor_count=min(fit.params.k, len(fit.targets)),
        weighting=fit.params.weighting,
        metric="manhattan" if fit.params.distance_power == 1 else "euclidean",
        noise_std=0.0,
        prefers_exact_matches=True,
    )


def _convert_gaussian_process(fit: schema.GaussianProcess, shift: float) -> KernelExpansion:
    """Return the posterior mean of `fit` as a kernel expansion."""
    params, rows = fit.params, _to_float_array(fit.rows)
    check_float_array(rows, None, None)
    kernel = Kernel(
        "rational_quadratic" if params.kernel == "rq" else params.kernel,
        alpha=max(1e-4, params.rq_alpha or 1.0),
        offset=params.linear_offset or 0.0,
    )
    length_scale = max(1e-6, params.length_scale or 1.0) if kernel.is_stationary else 1.0
    return KernelExpansion(
        kernel=kernel,
        center=np.zeros(rows.shape[1]),
        length_scales=np.full(rows.shape[1], length_scale),
        training_rows=rows / length_scale,
        weights=max(1e-12, params.signal_variance or 1.0) * _to_float_array(fit.alpha),
        intercept=fit.y_mean + shift,
        noise_std=0.0,
    )


def _convert_layers(network: schema.Network) -> DenseLayers:
    """Return the layers of `network`, with the target's mean and scale folded into the last."""
    matrices = [
        np.vstack(
            [_to_float_array(layer.w).reshape(layer.out, layer.inputs).T, _to_float_array(layer.b)]
        )
        for layer in network.layers
    ]
    matrices[-1] *= network.y_sd or 1.0
    matrices[-1][-1] += network.y_mean
    name = network.params.activation
    activation: Activation = "leaky_relu" if name == "leakyRelu" else name
    return DenseLayers(tuple(matrices), activation)
