"""Novelty detection settings. This module has no heavy imports."""

from typing import Annotated, Literal

from regstudio.base.settings import Settings, declare_setting, require_between

_WHEN_SVM = {"novelty": ("one_class_svm",)}


class NoveltySettings(Settings, frozen=True):
    """The novelty detection method and the one-class SVM's hyperparameters."""

    novelty: Annotated[
        Literal["clusters", "one_class_svm", "off"],
        declare_setting(
            "Unusual combinations",
            "Flags a predicted row whose values are each in range, but do not go together. "
            "A one-class SVM is slower, and keeps some training rows in the model.",
            choices={
                "clusters": "Distance from the training clusters",
                "one_class_svm": "One-class SVM",
                "off": "Do not look for them",
            },
            expert=True,
        ),
    ] = "clusters"
    novelty_kernel: Annotated[
        Literal["gaussian", "linear", "polynomial"],
        declare_setting(
            "Novelty kernel",
            "Only the Gaussian kernel encloses the rows. The others bound them on the low side.",
            choices={"gaussian": "Gaussian", "linear": "Linear", "polynomial": "Polynomial"},
            when=_WHEN_SVM,
            expert=True,
        ),
    ] = "gaussian"
    novelty_width: Annotated[
        Annotated[float, require_between(1e-6, 1e6)] | None,
        declare_setting(
            "Novelty kernel width",
            "The w in exp(−squared distance / w), on standardised features. Larger is looser.",
            when={"novelty_kernel": ("gaussian",)},
            blank="the number of terms",
            expert=True,
        ),
    ] = None
    novelty_degree: Annotated[
        int,
        require_between(1, 10),
        declare_setting(
            "Novelty kernel degree",
            "The d in (a · b + 1)^d; 2 to 5 usually do.",
            when={"novelty_kernel": ("polynomial",)},
            expert=True,
        ),
    ] = 3
    novelty_nu: Annotated[
        float,
        require_between(0.001, 0.5),
        declare_setting(
            "Novelty nu",
            "About the largest share of ordinary rows to flag. Raise it if the training rows "
            "include outliers.",
            when=_WHEN_SVM,
            expert=True,
        ),
    ] = 0.01
    novelty_tolerance: Annotated[
        float,
        require_between(1e-6, 0.1),
        declare_setting(
            "Novelty solver tolerance",
            "Smaller is more precise, and slower.",
            when=_WHEN_SVM,
            expert=True,
        ),
    ] = 0.001
