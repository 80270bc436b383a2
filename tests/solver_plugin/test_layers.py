"""A folder imports only from those above it, and few modules import conda."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import pytest_conda_solvers

PACKAGE = Path(pytest_conda_solvers.__file__).parent
LAYERS = [
    *("_errors", "_files", "_gc", "models", "_specs", "_cases", "_world", "_oracle", "_solving"),
    *(
        "_judging",
        "_shrink",
        "_fuzz",
        "_capture",
        "_channels",
        "_timing",
        "_reports",
        "_options",
        "_cli",
        "_integration",
    ),
    *("base_tests", "plugin", "__main__", "__init__"),
]
SOLVERS = {"conda", "conda_libmamba_solver", "conda_rattler_solver", "libmambapy", "rattler"}
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imports(module, for_types=False):
    """Yield what a module imports when it runs, or also what it imports for type checkers."""
    package = ".".join([PACKAGE.name, *module.parent.parts])
    pending = [ast.parse((PACKAGE / module).read_bytes())]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif for_types or not (
            isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        ):
            pending += ast.iter_child_nodes(node)


def layer(module):
    return module.parts[0].removesuffix(".py")


def test_no_module_imports_from_a_lower_layer():
    upward = [
        f"{module} imports {name}"
        for module in MODULES
        for name in imports(module)
        if name.startswith(f"{PACKAGE.name}.")
        and LAYERS.index(name.split(".")[1]) > LAYERS.index(layer(module))
    ]

    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    def name_of(module):
        return ".".join([PACKAGE.name, *module.with_suffix("").parts]).removesuffix(".__init__")

    names = set(map(name_of, MODULES))
    graph = {
        name_of(module): {
            name if name in names else name.rpartition(".")[0]
            for name in imports(module, for_types=True)
        }
        for module in MODULES
    }

    assert names <= set(TopologicalSorter(graph).static_order())  # which raises for a circle


def test_no_two_classes_share_a_name():
    nodes = (node for m in MODULES for node in ast.walk(ast.parse((PACKAGE / m).read_bytes())))
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))

    assert [name for name, count in counts.items() if count > 1] == []


def test_only_the_adapters_and_capture_import_a_solver():
    users = {m for m in MODULES if SOLVERS & {name.partition(".")[0] for name in imports(m)}}

    assert {layer(m) for m in users} == {"_solving", "_capture", "base_tests"}
    assert all(
        m.name.startswith(("conda_", "py_rattler_")) for m in users if layer(m) == "_solving"
    )


@pytest.mark.parametrize("lower", ["_cases", "_world", "_oracle", "_solving", "_judging"])
def test_the_library_knows_nothing_of_pytest(lower):
    names = {name for module in MODULES if layer(module) == lower for name in imports(module)}

    assert "pytest" not in {name.partition(".")[0] for name in names}
