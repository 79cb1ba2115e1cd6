"""The union of all ordinal and classification predictors except `CategoricalBlend`."""

from regstudio.prediction.predictors.categorical.bayes import GaussianNaiveBayes
from regstudio.prediction.predictors.categorical.frank_hall import FrankHallPredictor
from regstudio.prediction.predictors.categorical.linear import CategoricalLinear
from regstudio.prediction.predictors.categorical.network import OrdinalNetwork
from regstudio.prediction.predictors.categorical.svm import (
    KernelOneVsOne,
    LinearOneVsOne,
    SyntheticOneVsOne,
)
from regstudio.prediction.predictors.categorical.trees import ForestClassifier, SammeClassifier

SingleCategoricalPredictor = (
    CategoricalLinear
    | OrdinalNetwork
    | FrankHallPredictor
    | GaussianNaiveBayes
    | ForestClassifier
    | SammeClassifier
    | LinearOneVsOne
    | KernelOneVsOne
    | SyntheticOneVsOne
)
