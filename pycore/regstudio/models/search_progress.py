"""Progress reporting, cancellation and failure handling for model searches."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from regstudio.base.errors import StudioError
from regstudio.base.progress import FigureFactory, Progress
from regstudio.base.views import Cell, Figure, Series

# NumPy's and SciPy's LinAlgError is a ValueError.
CANDIDATE_ERRORS = (StudioError, ArithmeticError, ValueError, MemoryError)


class CandidateCanceled(Exception):
    """Raised inside a candidate's fit when its result is no longer needed."""


def make_candidate_progress(
    progress: Progress,
    figure: FigureFactory | None,
    should_cancel: Callable[[], bool] = lambda: False,
) -> Progress:
    """Return a Progress for a candidate's fit that reports the search's `figure`.

    The fit never stops with a partial result: it completes or raises CandidateCanceled.
    """

    def forward_progress(fraction: float, text: str, _: FigureFactory | None) -> None:
        if should_cancel():
            raise CandidateCanceled
        progress.report(fraction, text, figure)

    return Progress(forward_progress)


def ignore_stop_requests(progress: Progress) -> Progress:
    """Return `progress` without the search's stop request, for fitting the selected model."""
    return replace(progress, stop_requested=lambda: False)


def describe_failure(failure: BaseException) -> str:
    """Return a user-facing message for the exception that a candidate raised."""
    if isinstance(failure, StudioError):
        return failure.message
    return "It ran out of memory." if isinstance(failure, MemoryError) else f"It failed: {failure}"


def build_search_figure(
    measure: str, scores: Sequence[tuple[str, float | None]], best_scores: Sequence[float | None]
) -> Figure:
    """Plot each candidate's score and the running best score.

    `scores` has one (description, score) pair per candidate; the score is None if it failed.
    """
    candidate_numbers: list[Cell] = [
        number for number, (_, error) in enumerate(scores, 1) if error is not None
    ]
    labels = [text for text, error in scores if error is not None]
    errors = [error for _, error in scores if error is not None]
    use_log_scale = bool(errors) and max(errors) > 10 * min(errors) > 0
    return Figure(
        title="The search",
        x_label="Candidate",
        y_label=measure,
        series=(
            Series("Candidates", "points", candidate_numbers, list(errors), labels=labels),
            Series("Best so far", "line", list(range(1, len(best_scores) + 1)), list(best_scores)),
        ),
        caption="Lower is better. Once the line is flat, more candidates are unlikely to help.",
        y_scale="log" if use_log_scale else "linear",
    )
