"""The union of all regression predictors except `Blend`."""

from regstudio.prediction.predictors.gp import GaussianProcess
from regstudio.prediction.predictors.kernels import KernelExpansion, SyntheticExpansion
from regstudio.prediction.predictors.linear import GlmPredictor, LinearPredictor, QuantilePredictor
from regstudio.prediction.predictors.neighbours import KnnPredictor
from regstudio.prediction.predictors.network import NetworkPredictor
from regstudio.prediction.predictors.trees import (
    BoostedTrees,
    DecisionTree,
    ForestPredictor,
    WeightedMedian,
)

# fmt: off
SinglePredictor = (
    LinearPredictor
    | GlmPredictor
    | QuantilePredictor
    | DecisionTree
    | ForestPredictor
    | BoostedTrees
    | WeightedMedian
    | KnnPredictor
    | KernelExpansion
    | SyntheticExpansion
    | GaussianProcess
    | NetworkPredictor
)
# fmt: on
