"""The options of a training run, except model hyperparameters. Has no heavy imports."""

from typing import Annotated, Literal

from regstudio.base.settings import Settings, declare_setting, require_between
from regstudio.prediction.novelty.options import NoveltySettings
from regstudio.prediction.options.search import SearchOptions
from regstudio.prediction.options.split import SplitOptions
from regstudio.prediction.preprocessing.options import (
    TRANSFORM_LABELS,
    PreprocessingOptions,
    TransformName,
)

TargetKindName = Literal["auto", "number", "ordinal", "class"]


class TargetOptions(Settings, frozen=True):
    """Options that select the target, features and rows."""

    target: Annotated[str, declare_setting("Target", "The column to predict.", column=True)] = ""
    further_targets: Annotated[
        tuple[str, ...],
        declare_setting("Further targets", "More numbers for one network to predict.", column=True),
    ] = ()
    target_kind: Annotated[
        TargetKindName,
        declare_setting(
            "Kind of target",
            "Ratings and grades are ordered levels. Left automatic, a column of numbers is a "
            "number, and a column of text holds classes.",
            choices={
                "auto": "Automatic",
                "number": "A number",
                "ordinal": "Ordered levels",
                "class": "Classes, in no order",
            },
        ),
    ] = "auto"
    levels: Annotated[
        tuple[str, ...] | None,
        declare_setting(
            "Level order", "The target's levels, lowest first.", blank="numbers by value"
        ),
    ] = None
    features: Annotated[
        tuple[str, ...] | None,
        declare_setting("Features", "The columns to predict from.", blank="automatic", column=True),
    ] = None
    transform: Annotated[
        TransformName,
        declare_setting(
            "Target transform",
            "Helps when errors grow with the target. Results stay in the original units.",
            choices=TRANSFORM_LABELS,
        ),
    ] = "none"
    weights: Annotated[
        str | None,
        declare_setting(
            "Row weights",
            "A column that says how much each row counts in training a network.",
            blank="none, unless the file declares them",
            column=True,
            expert=True,
        ),
    ] = None
    drop_duplicates: Annotated[
        bool,
        declare_setting(
            "Drop duplicate rows", "Keep the first of rows that are equal in every column."
        ),
    ] = False
    real_values: Annotated[
        tuple[float, ...],
        declare_setting(
            "Real target values",
            "Values such as -999 that look like codes for a missing target, but are real.",
            expert=True,
        ),
    ] = ()

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target, *self.further_targets)


class SeedOptions(Settings, frozen=True):
    seed: Annotated[
        int,
        require_between(0, 2**31 - 1),
        declare_setting("Seed", "The same seed gives the same split and the same model."),
    ] = 1


class EvaluationOptions(Settings, frozen=True):
    """Options for prediction intervals and cross-validation in training."""

    level: Annotated[
        float,
        require_between(0.5, 0.999),
        declare_setting(
            "Interval level", "The share of new values that the intervals should hold."
        ),
    ] = 0.95
    interval: Annotated[
        Literal["calibrated", "uncorrected"],
        declare_setting(
            "Interval",
            "Calibration corrects the model's own interval on rows that it has not seen.",
            choices={"calibrated": "Calibrated", "uncorrected": "The model's own, uncorrected"},
            expert=True,
        ),
    ] = "calibrated"
    folds: Annotated[
        Annotated[int, require_between(2, 20)] | None,
        declare_setting(
            "Cross-validation folds",
            "Also score the model by K-fold cross-validation on the training rows.",
            blank="off",
            expert=True,
        ),
    ] = None


class IntervalOptions(Settings, frozen=True):
    """Interval options at prediction time. None means the value used in training."""

    level: Annotated[
        Annotated[float, require_between(0.5, 0.999)] | None,
        declare_setting("Interval level", "The share of values to hold.", blank="as trained"),
    ] = None
    interval: Annotated[
        Literal["calibrated", "uncorrected", "mean"] | None,
        declare_setting(
            "Interval",
            "The interval for the mean bounds the fitted line, not single values.",
            choices={
                "calibrated": "Calibrated",
                "uncorrected": "The model's own, uncorrected",
                "mean": "For the mean (linear regression)",
            },
            blank="as trained",
        ),
    ] = None


# Models with equal options in these groups were trained and scored on the same rows and columns.
SETUP_GROUPS: dict[str, type[Settings]] = {
    "target_options": TargetOptions,
    "preprocessing": PreprocessingOptions,
    "splitting": SplitOptions,
    "seed_options": SeedOptions,
}
RUN_GROUPS: dict[str, type[Settings]] = {
    "search": SearchOptions,
    "evaluation": EvaluationOptions,
    "novelty": NoveltySettings,
}
