"""User-facing notes on data and models, and their suggested fixes."""

from typing import Any, Literal

from msgspec import Struct

Severity = Literal["info", "warning", "critical"]


class Fix(Struct, frozen=True):
    r"""A remedy: a button in the page, flags of the command, keywords in Python.

    Attributes
    ----------
    label : str
        What the remedy does.
    changes : dict
        New values by option name. A dict value is merged into the current one, so that
        {"kinds": {"zip": "category"}} changes no other column.

    Examples
    --------
    >>> fix = regstudio.read_table(b"day,y\n01/02/2024,1\n03/04/2024,2\n").questions["day"].fixes[0]
    >>> list(fix.changes)
    ['date_order']
    """

    label: str
    changes: dict[str, Any]


class Note(Struct, frozen=True, tag="note", omit_defaults=True):
    """A remark on a table or a model. `str` gives its text and advice.

    Attributes
    ----------
    text : str
        What was observed.
    severity : {"info", "warning", "critical"}
        How much it affects the results.
    advice : str
        What to do about it, or "".
    fixes : tuple of Fix
        Changes of options that would resolve it.
    column : str or None
        The column that it concerns.

    Examples
    --------
    >>> run.findings()[0].severity
    'info'
    """

    text: str
    severity: Severity = "info"
    advice: str = ""
    fixes: tuple[Fix, ...] = ()
    column: str | None = None

    def __str__(self) -> str:
        return f"{self.text} {self.advice}".strip()
