"""The union of all pipelines, one for each kind of target."""

from regstudio.prediction.pipeline.categorical import ClassificationPipeline, OrdinalPipeline
from regstudio.prediction.pipeline.regression import RegressionPipeline

AnyPipeline = RegressionPipeline | OrdinalPipeline | ClassificationPipeline
