"""Imports run one way, and the numerical layers know NumPy and SciPy alone."""

import ast
import sys
from pathlib import Path

import pytest

import eigencurves

LAYERS = [
    "base", "threads", "inputs", "datasets", "spaces", "moments", "solver", "inference", "theory",
    "estimators", "analysis", "plot", "study", "report", "cli",
]  # fmt: skip
NUMERICAL = LAYERS[LAYERS.index("spaces") : LAYERS.index("estimators")]
PACKAGE = Path(eigencurves.__file__).parent


def imports(layer):
    for file in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_earlier_ones(layer):
    used = {path[1] for path in imports(layer) if path[0] == "eigencurves"} - {"__version__"}
    assert used <= set(LAYERS[: LAYERS.index(layer) + 1])


@pytest.mark.parametrize("layer", NUMERICAL)
def test_numerical_layers_need_only_numpy_and_scipy(layer):
    libraries = {path[0] for path in imports(layer)} - sys.stdlib_module_names
    assert libraries <= {"eigencurves", "numpy", "scipy"}


def test_every_public_name_exists():
    assert all(getattr(eigencurves, name) for name in eigencurves.__all__)
