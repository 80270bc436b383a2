"""A folder imports only from those above it, and no modules import each other in a circle."""

import ast
import graphlib
from collections import Counter
from importlib.util import resolve_name
from pathlib import Path

import pytest_r_snapshot

PACKAGE = Path(pytest_r_snapshot.__file__).parent
LAYERS = [
    *("errors", "normalize", "_text", "settings", "chunks", "_values", "_running", "runner"),
    *("_store", "_session", "_ports", "snapshot", "strategies", "_integration", "_cli", "plugin"),
    *("__main__", "__init__"),
]
TREES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def imports(module):
    package = ".".join([PACKAGE.name, *module.split(".")[:-1]])
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


OWN = {m: {n.removeprefix(f"{PACKAGE.name}.") for n in imports(m)} & TREES.keys() for m in TREES}


def depth(module):
    return LAYERS.index(module.partition(".")[0])


def test_no_module_imports_from_a_lower_layer():
    assert [(m, other) for m in OWN for other in OWN[m] if depth(other) > depth(m)] == []


def test_no_modules_import_each_other_in_a_circle():
    assert set(graphlib.TopologicalSorter(OWN).static_order()) == TREES.keys()


def test_the_library_knows_nothing_of_pytest():
    users = {module.partition(".")[0] for module in TREES if "pytest" in imports(module)}
    assert users.isdisjoint({"_values", "_running", "_store", "_ports", "_cli"})


def test_one_module_starts_and_ends_processes():
    users = {module for module in TREES if {"psutil", "signal"} & set(imports(module))}
    assert users == {"_running.children"}


def test_no_two_classes_share_a_name():
    nodes = (node for tree in TREES.values() for node in ast.walk(tree))
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
