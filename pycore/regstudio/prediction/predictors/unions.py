"""The union of all regression predictors. Add new types to `single_predictors.py`."""

from regstudio.prediction.predictors.blend import Blend
from regstudio.prediction.predictors.single_predictors import SinglePredictor

AnyPredictor = SinglePredictor | Blend
