"""Progress reporting and early-stop requests for long-running jobs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from regstudio.base.views import Figure

# Figures are passed as factories, so that they are built only when displayed.
FigureFactory = Callable[[], Figure]
ProgressListener = Callable[[float, str, FigureFactory | None], None]


@dataclass(frozen=True)
class Progress:
    """Callbacks that report the progress of training, and stop a search early.

    Parameters
    ----------
    listener : callable, optional
        Called with the completed fraction, a status text, and None or a function that
        returns a live figure.
    stop_requested : callable, optional
        Once it returns True, a search stops and keeps its best candidate.
    start, width : float, default=0 and 1
        The offset and scale of the reported fractions. Set by `part`.
    prefix : str, default=""
        Prepended to each status text. Set by `part`.

    Examples
    --------
    >>> texts = []
    >>> progress = regstudio.Progress(lambda fraction, text, figure: texts.append(text))
    >>> run = regstudio.train(data, "y", "ridge", progress=progress)
    >>> "Fitting" in texts
    True
    """

    listener: ProgressListener | None = None
    # Returns True once the user requests that a search stop and keep its best candidate.
    stop_requested: Callable[[], bool] = lambda: False
    start: float = 0.0
    width: float = 1.0
    prefix: str = ""

    def report(self, done: float, text: str, figure: FigureFactory | None = None) -> None:
        """Call the listener. This is cheap enough for every tree or epoch, as listeners throttle.

        Parameters
        ----------
        done : float
            The completed fraction of this step, from 0 to 1.
        text : str
            The current activity.
        figure : callable, optional
            Returns a figure of the results so far.

        Examples
        --------
        >>> regstudio.Progress(print).report(0.5, "Fitting")
        0.5 Fitting None
        """
        if self.listener:
            self.listener(self.start + self.width * done, self.prefix + text, figure)

    def __reduce__(self) -> tuple[type[Progress], tuple[()]]:
        """Pickle without callbacks, so that a copy in another process reports nothing."""
        return Progress, ()

    def part(self, start: float, end: float, name: str = "") -> Progress:
        """Return the progress object for one step of the job.

        Parameters
        ----------
        start, end : float
            The fractions of the job at which the step starts and ends.
        name : str, default=""
            A prefix for the step's status texts.

        Returns
        -------
        Progress
            An object with the same callbacks that maps 0 to `start` and 1 to `end`.

        Examples
        --------
        >>> regstudio.Progress(print).part(0.5, 1, "Fold 2").report(0.5, "Fitting")
        0.75 Fold 2: Fitting None
        """
        return replace(
            self,
            start=self.start + self.width * start,
            width=self.width * (end - start),
            prefix=f"{self.prefix}{name}: " if name else self.prefix,
        )


NULL_PROGRESS = Progress()
