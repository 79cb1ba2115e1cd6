# A private import system. The embedded modules never enter sys.modules, so they cannot collide
# with installed packages or with the modules of another exported model.

import builtins
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType, SimpleNamespace
from typing import Any


def create_loader(sources: Mapping[str, str]) -> Callable[[str], ModuleType]:
    """Return a function that imports a module from `sources`, which maps names to source code."""
    packages = {name.partition(".")[0] for name in sources}
    modules: dict[str, ModuleType] = {}

    def load_module(name: str) -> ModuleType:
        if name not in modules:
            module = modules[name] = ModuleType(f"{__name__}.{name}")
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_names}
            exec(compile(sources[name], f"<{name}>", "exec"), vars(module))
        return modules[name]

    def resolve_name(module_name: str, name: str) -> object:
        if f"{module_name}.{name}" in sources:
            return load_module(f"{module_name}.{name}")
        # A module is omitted if only type annotations use it.
        return getattr(load_module(module_name), name) if module_name in sources else Any

    def import_names(
        name: str, _globals: Any, _locals: Any, fromlist: Sequence[str] | None, _level: int
    ) -> object:
        if name.partition(".")[0] not in packages:
            return builtins.__import__(name, fromlist=fromlist)
        if not fromlist:
            return load_module(name)
        return SimpleNamespace({member: resolve_name(name, member) for member in fromlist})

    return load_module
