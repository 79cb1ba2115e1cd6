"""The ordinal families, in display order."""

from typing import Any

from regstudio.models.family import Family
from regstudio.models.ordinal import (
    adjacent_category,
    continuation_ratio,
    frank_hall,
    network,
    proportional_odds,
    ridge,
)
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor

ORDINAL_FAMILIES: dict[str, Family[Any, SingleCategoricalPredictor]] = {
    family.id: family
    for family in (
        proportional_odds.PROPORTIONAL_ODDS,
        ridge.ORDINAL_RIDGE,
        continuation_ratio.CONTINUATION_RATIO,
        adjacent_category.ADJACENT_CATEGORY,
        frank_hall.FRANK_HALL,
        network.ORDINAL_NETWORK,
    )
}
