"""The registry of model families, in display order."""

from typing import Any

from regstudio.models import auto
from regstudio.models.auto.categorical import build_categorical_auto_family
from regstudio.models.classification.catalogue import CLASSIFICATION_FAMILIES
from regstudio.models.family import Family
from regstudio.models.ordinal.catalogue import ORDINAL_FAMILIES
from regstudio.models.regression import (
    adaboost,
    boosting,
    elastic_net,
    forest,
    glm,
    gp,
    huber,
    knn,
    linear,
    quantile,
    ridge,
    svm,
    tree,
)
from regstudio.models.regression.network.family import NETWORK

REGRESSION_FAMILIES: dict[str, Family[Any]] = {
    family.id: family
    for family in (
        linear.LINEAR,
        ridge.RIDGE,
        elastic_net.ELASTIC_NET,
        huber.HUBER,
        quantile.QUANTILE,
        glm.GLM,
        tree.TREE,
        forest.FOREST,
        boosting.BOOSTING,
        adaboost.ADABOOST,
        knn.KNN,
        svm.SVM,
        gp.GP,
        NETWORK,
    )
}
REGRESSION_FAMILIES = {"auto": auto.build_auto_family(REGRESSION_FAMILIES), **REGRESSION_FAMILIES}

FAMILIES_BY_TARGET_KIND: dict[str, dict[str, Family[Any, Any]]] = {
    "number": REGRESSION_FAMILIES,
    "ordinal": {
        "auto": build_categorical_auto_family(
            ORDINAL_FAMILIES | CLASSIFICATION_FAMILIES, is_ordered=True
        ),
        **ORDINAL_FAMILIES,
    },
    "class": {
        "auto": build_categorical_auto_family(CLASSIFICATION_FAMILIES, is_ordered=False),
        **CLASSIFICATION_FAMILIES,
    },
}
