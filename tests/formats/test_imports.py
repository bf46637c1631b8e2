"""No file and no folder imports itself, by any way round. Imports inside functions and for types count too."""

import graphlib
from collections import defaultdict

import grimp
import pytest

from support.environment import ROOT


@pytest.fixture(scope="module")
def imports():
    graph = grimp.build_graph(*(path.name for path in ROOT.glob("packages/*/src/pond_*")), cache_dir=None)
    return {(module, other) for module in graph.modules for other in graph.find_modules_directly_imported_by(module)}


@pytest.mark.parametrize("depth", [1, 2, 3, None], ids=["packages", "folders", "subfolders", "files"])
def test_there_is_no_import_cycle(imports, depth):
    needs = defaultdict(set)
    for pair in imports:
        importer, imported = (".".join(module.split(".")[:depth]) for module in pair)
        needs[importer] |= {imported} - {importer}
    assert sum(map(len, needs.values())) > 20
    graphlib.TopologicalSorter(needs).prepare()
