"""The classification families, in display order."""

from typing import Any

from regstudio.models.classification import adaboost, bayes, forest, logistic, svm, tree
from regstudio.models.family import Family
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor

CLASSIFICATION_FAMILIES: dict[str, Family[Any, SingleCategoricalPredictor]] = {
    family.id: family
    for family in (
        logistic.LOGISTIC,
        bayes.GAUSSIAN_NB,
        bayes.MULTINOMIAL_NB,
        tree.TREE,
        forest.FOREST,
        adaboost.ADABOOST,
        svm.SVM,
    )
}
