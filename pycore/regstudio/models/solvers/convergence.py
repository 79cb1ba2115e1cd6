"""Progress, loss history and convergence reporting for iterative solvers."""

from dataclasses import dataclass, field

from regstudio.base.formatting import format_count
from regstudio.base.notes import Fix, Note
from regstudio.base.progress import Progress
from regstudio.base.views import Cell, Figure, Series
from regstudio.models.family import Problem

MAX_ITERATIONS = 10_000


@dataclass
class SolverHistory:
    """The loss at each iteration of a solver, and whether it has converged."""

    progress: Progress
    max_iterations: int  # the family's `iterations` setting
    losses: list[float] = field(default_factory=list)
    has_converged: bool = False

    @property
    def is_running(self) -> bool:
        return not self.has_converged and len(self.losses) < self.max_iterations

    def record_iteration(self, loss: float, has_converged: bool) -> None:
        """Record the loss and convergence status of one iteration, and report progress."""
        self.losses.append(float(loss))
        self.has_converged = bool(has_converged)
        # Most fits converge far below max_iterations, so progress advances quickly at first.
        iteration = len(self.losses)
        self.progress.report(
            max(iteration / self.max_iterations, iteration / (iteration + 15)),
            f"Iteration {iteration}",
        )

    def build_facts(self) -> dict[str, Cell]:
        return {"iterations": len(self.losses), "converged": "yes" if self.has_converged else "no"}

    def build_notes(self) -> list[Note]:
        """Return a warning, with a fix that raises `iterations`, if the fit did not converge."""
        if self.has_converged:
            return []
        new_limit = min(5 * self.max_iterations, MAX_ITERATIONS)
        fix = Fix(f"Allow {new_limit:,} iterations", {"settings": {"iterations": new_limit}})
        return [
            Note(
                f"The fit did not converge in {format_count(self.max_iterations, 'iteration')}.",
                "warning",
                "Its coefficients may still be moving. Allow more iterations.",
                (fix,) if new_limit > self.max_iterations else (),
            )
        ]

    def build_curves(self, problem: Problem, loss_name: str) -> list[Figure]:
        """Return the loss curve, or no figures unless `problem.needs_curves`."""
        if not problem.needs_curves:
            return []
        steps = range(1, len(self.losses) + 1)
        return [
            Figure(
                title="Training history",
                x_label="Iteration",
                y_label=loss_name,
                series=(Series("Training", "line", list(steps), list(self.losses)),),
                caption="The curve levels off as the fit converges.",
            )
        ]
