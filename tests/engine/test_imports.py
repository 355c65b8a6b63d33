"""import-linter checks the layers and sibling modules. This also covers each `__init__.py`."""

from graphlib import TopologicalSorter

import grimp


def test_no_files_import_each_other_in_a_circle():
    graph = grimp.build_graph("clipmill", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "clipmill.engine.stage" in imports["clipmill.tasks.frames.stage"]
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports)
