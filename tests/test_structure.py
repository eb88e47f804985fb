"""What keeps the source readable, beyond the layers that `lint-imports` checks."""

import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import seatrial


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("seatrial", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = TopologicalSorter(imports).static_order()  # it raises at a circle, and names it
    assert set(order) == graph.modules


def test_no_two_public_classes_have_one_name():
    sources = [file.read_text() for file in Path(seatrial.__file__).parent.rglob("*.py")]
    names = Counter(name for source in sources for name in re.findall(r"^class ([A-Z]\w*)", source, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
