"""The public function `regstudio.monitor`."""

from collections.abc import Mapping
from datetime import date
from typing import Unpack

from regstudio.base.files import PathLike, read_file
from regstudio.base.option_types import MonitorOptions
from regstudio.data.reading import TableSource
from regstudio.interfaces.api.model import Model
from regstudio.review.monitoring import monitor as monitoring


def monitor(
    data: TableSource,
    model: Model | PathLike | None = None,
    candidate: Model | PathLike | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    name: str | None = None,
    today: date | None = None,
    **options: Unpack[MonitorOptions],
) -> monitoring.Monitoring:
    """Score a model, or a file's recorded predictions, on outcomes measured later.

    Parameters
    ----------
    data : str, path-like, bytes or DataFrame
        Rows with an outcome, and with the model's inputs or recorded predictions.
    model : Model, str or path-like, optional
        The model in use. Without it, the predictions in `data` are scored.
    candidate : Model, str or path-like, optional
        A possible replacement, to compare on the same rows.
    columns : mapping of str to str, optional
        The column of `data` for each model input whose name differs.
    name : str, optional
        The name of `data` in messages and records. By default, its file name.
    today : datetime.date, optional
        The date of the record and of the review date check. By default, the current date.
    **options
        The roles of the columns, the limits of the triggers, and reading options.

    Returns
    -------
    Monitoring
        The scores, and the triggers that fired.

    Raises
    ------
    StudioError
        If an option is invalid, a column is missing, or no row has an outcome and a prediction.

    Examples
    --------
    >>> later = data.assign(y=data["y"] + 5)
    >>> regstudio.monitor(later, model).fired
    ['rmse', 'bias', 'coverage']
    """
    return monitoring.monitor_outcomes(
        data,
        _load_model(model),
        _load_model(candidate),
        columns=columns,
        name=name,
        today=today,
        **options,
    )


def _load_model(model: Model | PathLike | None) -> Model | None:
    if model is None or isinstance(model, Model):
        return model
    return Model.from_bytes(read_file(model))
