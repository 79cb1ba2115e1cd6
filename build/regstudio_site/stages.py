"""The libraries that the worker can import, grouped into stages in load order."""

from dataclasses import dataclass

from regstudio.exchange.exporters.embedding import SOURCES_MODULE
from regstudio_site import pins
from regstudio_site.downloads import get_locked_pin
from regstudio_site.editions import Edition
from regstudio_site.pins import Pin


@dataclass(frozen=True)
class Stage:
    """A group of libraries that the worker loads together, after `required_stage`."""

    name: str
    required_stage: str | None
    modules: tuple[str, ...]
    """The imports that cause this stage to be loaded."""
    libraries: tuple[Pin, ...]
    installed_wheels: tuple[Pin, ...] = ()
    """Wheels that are shipped uncompiled, for micropip to install."""


def list_stages(edition: Edition) -> list[Stage]:
    """Return the stages that `edition` ships, in load order."""
    dataframe_packages = ("numpy", "pandas", "python-dateutil", "six")
    decoding_packages = ("beautifulsoup4", "soupsieve", "typing-extensions")
    table_pins = (*map(get_locked_pin, dataframe_packages + decoding_packages), pins.MSGSPEC)
    model_pins = tuple(map(get_locked_pin, ("scikit-learn", "joblib", "threadpoolctl")))
    stages = [
        Stage("tables", None, (), table_pins),
        Stage("scipy", "tables", ("scipy",), (get_locked_pin("scipy"),)),
        Stage("models", "scipy", ("sklearn", "joblib", "threadpoolctl"), model_pins),
        Stage(
            "workbooks",
            "tables",
            ("python_calamine",),
            (get_locked_pin("micropip"),),
            (pins.CALAMINE,),
        ),
        Stage("sources", "tables", (SOURCES_MODULE,), ()),
    ]
    return [s for s in stages if not edition.is_predict_only or s.name in ("tables", "workbooks")]
