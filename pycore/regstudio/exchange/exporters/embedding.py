"""The source code of the modules that an exported Python file embeds."""

import ast
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path

import msgspec

from regstudio.base import edition
from regstudio.exchange.exporters.replacements import edition as edition_replacement
from regstudio.exchange.exporters.replacements import structs as structs_replacement

# A site ships the core as bytecode. Its build adds this module, which is fetched on first use.
SOURCES_MODULE = "regstudio_sources"
_CORE_DIRECTORY = Path(__file__).parents[2]
_REPLACEMENTS = {
    msgspec.__name__: structs_replacement.__name__,
    msgspec.structs.__name__: structs_replacement.__name__,
    edition.__name__: edition_replacement.__name__,
}


def collect_sources(root_modules: Iterable[str]) -> dict[str, str]:
    """Return the source of `root_modules` and of their runtime dependencies, by module name."""
    sources: dict[str, str] = {}
    pending = set(root_modules)
    while pending:
        name = pending.pop()
        if name not in sources and (source := read_source(name)):
            sources[name] = source
            pending |= find_runtime_imports(source)
    return dict(sorted(sources.items()))


def read_source(module_name: str) -> str | None:
    """Return the source of a core module or of a replacement, and None for any other name."""
    if not (_CORE_DIRECTORY / "__init__.py").exists():
        return import_module(SOURCES_MODULE).SOURCES.get(module_name)
    package, *parts = _REPLACEMENTS.get(module_name, module_name).split(".")
    path = _CORE_DIRECTORY.joinpath(*parts).with_suffix(".py")
    return path.read_text("utf-8") if package == "regstudio" and path.is_file() else None


@cache
def find_runtime_imports(source: str) -> frozenset[str]:
    """Return the modules that `source` imports for use outside type annotations.

    `from a import b` yields both `a` and `a.b`, because `b` may be a submodule.
    """
    nodes = list(_walk_without_annotations(ast.parse(source)))
    used_names = {node.id for node in nodes if isinstance(node, ast.Name)}
    modules = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            modules |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            for alias in node.names:
                if (alias.asname or alias.name) in used_names:
                    modules |= {node.module, f"{node.module}.{alias.name}"}
    return frozenset(modules)


def _walk_without_annotations(root: ast.AST) -> Iterator[ast.AST]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        annotations = (getattr(node, "annotation", None), getattr(node, "returns", None))
        pending += (child for child in ast.iter_child_nodes(node) if child not in annotations)
