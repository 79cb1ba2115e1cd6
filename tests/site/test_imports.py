"""Import cycles that import-linter's sibling contract cannot see."""

from graphlib import TopologicalSorter

import grimp


def test_no_module_is_in_an_import_cycle_even_through_its_package():
    graph = grimp.build_graph("regstudio", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(graph.modules)
