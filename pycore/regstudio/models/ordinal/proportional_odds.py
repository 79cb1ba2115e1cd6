"""Threshold models: cut points divide the linear predictor x · β into ordered classes.

The cumulative link is the likelihood of P(y ≤ k) = G(θₖ − x · β). The threshold losses fit the cuts
by their margins instead, and give no probabilities. A free feature has one β per cut.
"""

from typing import Annotated, Literal

import numpy as np

from regstudio.base.arrays import Array
from regstudio.base.errors import StudioError
from regstudio.base.formatting import format_count, format_quoted_list
from regstudio.base.memory import Cost, require_memory
from regstudio.base.notes import Fix, Note
from regstudio.base.settings import Settings, declare_setting
from regstudio.models.family import Family, Fit, Problem, ProblemShape
from regstudio.models.solvers.labels import ObservedClasses
from regstudio.models.solvers.newton import losses, solver
from regstudio.models.solvers.newton.losses import MarginLossName, compute_inverse_cdf
from regstudio.models.solvers.newton.objective import LinearModelSpec
from regstudio.models.solvers.newton.settings import (
    LINK_HELP,
    LINK_LABELS,
    L2Penalty,
    MaxIterations,
    Tolerance,
)
from regstudio.models.solvers.newton.solver import build_linear_fit
from regstudio.prediction.predictors.categorical.heads import OrdinalLink
from regstudio.prediction.predictors.categorical.unions import SingleCategoricalPredictor

SHARE_COEFFICIENTS_FIX = Fix("Share every coefficient", {"settings": {"free_features": []}})


class ProportionalOddsSettings(Settings, frozen=True):
    loss: Annotated[
        Literal["cumulative_link", "all_threshold", "immediate_threshold"],
        declare_setting(
            "Loss",
            "Only the cumulative link gives probabilities. The threshold losses can do better "
            "where the odds are not proportional.",
            choices={
                "cumulative_link": "Cumulative link",
                "all_threshold": "All-threshold",
                "immediate_threshold": "Immediate-threshold",
            },
        ),
    ] = "cumulative_link"
    link: Annotated[
        OrdinalLink,
        declare_setting(
            "Link function", LINK_HELP, choices=LINK_LABELS, when={"loss": ("cumulative_link",)}
        ),
    ] = "logit"
    margin: Annotated[
        MarginLossName,
        declare_setting(
            "Margin",
            "What a misplaced cut point pays. With a hinge, rows well clear of it do not count; "
            "a squared hinge is swayed by outliers.",
            choices={"logistic": "Logistic", "hinge": "Hinge", "squared_hinge": "Squared hinge"},
            when={"loss": ("all_threshold", "immediate_threshold")},
        ),
    ] = "logistic"
    free_features: Annotated[
        tuple[str, ...],
        declare_setting(
            "Free features",
            "Each gets its own coefficient at every cut point, at the risk of crossing curves.",
            column=True,
            expert=True,
        ),
    ] = ()
    l2: L2Penalty = 1.0
    iterations: MaxIterations = 500
    tolerance: Tolerance = 1e-7


def fit_proportional_odds(
    problem: Problem, settings: ProportionalOddsSettings
) -> Fit[SingleCategoricalPredictor]:
    """Fit the threshold model for `settings.loss`, and warn if its cumulative curves cross."""
    classes, free_mask = (
        ObservedClasses.from_problem(problem),
        _build_free_term_mask(problem, settings.free_features),
    )
    # A free column can expand to many terms, which `estimate_cost` cannot count from the shape.
    required_bytes = (
        problem.x.nbytes
        + _estimate_solver_cost(problem.shape, settings, int(free_mask.sum())).memory_bytes
    )
    require_memory(required_bytes, "This fit (Proportional odds)", "Free fewer features.")
    model = _build_threshold_model(classes, free_mask, settings)
    result = solver.solve_linear_model(problem.x, classes, model, settings, problem.progress)
    crossed_count = (
        int(result.predictor.compute_estimate(problem.x).is_crossed.sum()) if free_mask.any() else 0
    )
    notes = [_build_crossing_note(crossed_count, len(classes.y))] if crossed_count else []
    facts = {"crossing_rate": crossed_count / len(classes.y)}
    return build_linear_fit(problem, classes, result, settings.l2, notes, facts)


def build_cumulative_link_model(
    classes: ObservedClasses, link: OrdinalLink, free_mask: Array
) -> LinearModelSpec:
    """Return the cumulative link specification. Terms in `free_mask` get one β per cut."""
    return LinearModelSpec(
        "cumulative",
        losses.build_cumulative_loss(classes.y, link),
        compute_initial_intercepts(classes, link),
        free_mask,
        link,
    )


def compute_initial_intercepts(classes: ObservedClasses, link: OrdinalLink) -> Array:
    """Return the intercepts that reproduce the observed class frequencies when β = 0."""
    return -compute_inverse_cdf(link, classes.row_counts.cumsum()[:-1] / len(classes.y))


def _build_threshold_model(
    classes: ObservedClasses, free_mask: Array, settings: ProportionalOddsSettings
) -> LinearModelSpec:
    """Return the model specification for `settings.loss`."""
    if settings.loss == "cumulative_link":
        return build_cumulative_link_model(classes, settings.link, free_mask)
    is_immediate = settings.loss == "immediate_threshold"
    return LinearModelSpec(
        "thresholds",
        losses.build_threshold_loss(classes.y, settings.margin, is_immediate),
        compute_initial_intercepts(classes, "logit"),
        free_mask,
        has_order_constraint=is_immediate,
        is_nonsmooth=settings.margin == "hinge",
        attains_zero_loss=settings.margin != "logistic",
    )


def _build_free_term_mask(problem: Problem, free_features: tuple[str, ...]) -> Array:
    """Return a mask of the terms from `free_features`. Raise StudioError for an unknown name."""
    sources = problem.source_columns or problem.terms
    if unknown := [name for name in free_features if name not in sources]:
        raise StudioError(
            f"Only features of the model can be freed, and not {format_quoted_list(unknown)}. "
            f"The features are {format_quoted_list(dict.fromkeys(sources), 20)}.",
            option="free_features",
        )
    return np.array([source in free_features for source in sources], bool)


def _build_crossing_note(crossed_count: int, row_count: int) -> Note:
    return Note(
        f"The cumulative curves cross in {format_count(crossed_count, 'training row')} "
        f"({crossed_count / row_count:.1%}), where the model contradicts itself. "
        "Predictions flag such rows.",
        "warning",
        "Free fewer features.",
        (SHARE_COEFFICIENTS_FIX,),
    )


def estimate_cost(shape: ProblemShape, settings: ProportionalOddsSettings) -> Cost:
    return _estimate_solver_cost(
        shape, settings, min(len(settings.free_features), shape.column_count)
    )


def _estimate_solver_cost(
    shape: ProblemShape, settings: ProportionalOddsSettings, free_count: int
) -> Cost:
    return solver.estimate_newton_cost(
        shape, settings, free_count, is_nonsmooth=settings.margin == "hinge"
    )


PROPORTIONAL_ODDS = Family(
    "proportional_odds",
    "Proportional odds",
    "A weighted sum of the features, cut into levels. Quick and easy to explain, with odds "
    "ratios and a probability for each level: start here.",
    ProportionalOddsSettings,
    fit_proportional_odds,
    estimate_cost,
)
