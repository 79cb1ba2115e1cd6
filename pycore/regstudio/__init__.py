"""Regression Studio: models with true error bars, from a table that stays on your device.

Examples
--------
The examples of every function and class continue from these lines.

>>> import numpy as np
>>> import pandas as pd
>>> import regstudio
>>> rng = np.random.default_rng(0)
>>> data = pd.DataFrame({"x": rng.uniform(0, 10, 200), "site": ["north", "south"] * 100})
>>> data["y"] = 3 * data["x"] + rng.normal(size=200)
>>> graded = data[["x"]].assign(grade=np.where(data["y"] > 15, "high", "low"))
>>> run = regstudio.train(data, "y", "ridge")
>>> model = run.model
>>> model.predict(pd.DataFrame({"x": [5.0], "site": ["north"]}))["prediction"].round().item()
15.0
"""

from typing import TYPE_CHECKING

from regstudio.base.errors import StudioError
from regstudio.base.version import __version__ as __version__

__all__ = [
    "Model",
    "Progress",
    "Run",
    "StudioError",
    "compare",
    "estimate_cost",
    "load",
    "monitor",
    "read_table",
    "train",
]


def _import_public_name(name: str) -> object:
    """Import and return the public object `name`. Lazy, so CLI help skips NumPy and pandas."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from regstudio.base.progress import Progress
    from regstudio.interfaces.api import option_help  # noqa: F401 (completes the docstrings)
    from regstudio.interfaces.api.functions import compare, estimate_cost, load, read_table, train
    from regstudio.interfaces.api.model import Model
    from regstudio.interfaces.api.monitoring import monitor
    from regstudio.interfaces.api.run import Run

    members = (Model, Progress, Run, compare, estimate_cost, load, monitor, read_table, train)
    return {member.__name__: member for member in members}[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if TYPE_CHECKING:
    from regstudio.base.progress import Progress
    from regstudio.interfaces.api.functions import compare, estimate_cost, load, read_table, train
    from regstudio.interfaces.api.model import Model
    from regstudio.interfaces.api.monitoring import monitor
    from regstudio.interfaces.api.run import Run
else:  # A type checker that sees `__getattr__` accepts any misspelt name.
    __getattr__ = _import_public_name
