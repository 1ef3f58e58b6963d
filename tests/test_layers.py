"""Imports run one way, the numerical layers know NumPy and SciPy alone, and privacy holds."""

import ast
import sys
from pathlib import Path

import pytest

import eigencurves

LAYERS = [
    "base", "_threads", "inputs", "datasets", "_spaces", "_sources", "_moments", "_solver",
    "_model", "_fitting", "_inference", "theory", "estimators", "_regression", "_multivariate",
    "_groups", "_outliers", "_rotation", "plot", "study", "report", "cli",
]  # fmt: skip
NUMERICAL = LAYERS[LAYERS.index("_moments") : LAYERS.index("estimators")]
PACKAGE = Path(eigencurves.__file__).parent


def trees(layer):
    for file in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        yield ast.parse(file.read_text(encoding="utf-8"))


def imports(layer):
    for node in (node for tree in trees(layer) for node in ast.walk(tree)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_every_part_is_in_a_layer():
    assert {path.stem for path in PACKAGE.iterdir() if "__" not in path.name} == {*LAYERS, "py"}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_earlier_ones(layer):
    used = {path[1] for path in imports(layer) if path[0] == "eigencurves"} - {"__version__"}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])


@pytest.mark.parametrize("layer", NUMERICAL)
def test_numerical_layers_need_only_numpy_and_scipy(layer):
    libraries = {path[0] for path in imports(layer)} - sys.stdlib_module_names
    assert libraries <= {"eigencurves", "numpy", "scipy"}


@pytest.mark.parametrize("layer", LAYERS)
def test_no_module_reads_the_private_attributes_of_another(layer):
    for tree in trees(layer):
        nodes = list(ast.walk(tree))
        attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
        own = {node.attr for node in attributes if ast.unparse(node.value) == "self"}
        own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        private = {node.attr for node in attributes if node.attr[0] == "_" != node.attr[1:2]}
        assert private <= own
