"""The exception type for all user-facing errors."""

from regstudio.base.notes import Fix


class StudioError(Exception):
    """Invalid input or a rejected operation. The message names the cause and the remedy.

    Parameters
    ----------
    message : str
        The text for the user, valid in any interface. Stored as `message`.
    *fixes : Fix
        Changes of options that would resolve the error. Stored as the tuple `fixes`.
    option : str, optional
        The option or setting at fault, beside which the page shows the message.

    Examples
    --------
    >>> try:
    ...     regstudio.train(data, "y", "ridge", split=(8, 1, 1))
    ... except regstudio.StudioError as error:
    ...     print(error.option, error.fixes[0].changes)
    split {'split': [80.0, 10.0, 10.0]}
    """

    def __init__(self, message: str, *fixes: Fix, option: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.fixes = fixes
        self.option = option

    def __str__(self) -> str:
        remedies = (
            f"\n  {fix.label}: " + ", ".join(f"{k}={v!r}" for k, v in fix.changes.items())
            for fix in self.fixes
        )
        return self.message + "".join(remedies)
