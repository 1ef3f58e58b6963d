"""The names at the top of the package."""

import ast
from pathlib import Path

import eigencurves


def test_every_name_resolves_and_is_known_to_type_checkers():
    tree = ast.parse(Path(eigencurves.__file__).with_suffix(".pyi").read_text(encoding="utf-8"))
    declared = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias)} - {None}
    assert declared == set(eigencurves.__all__)
    for name in declared:
        assert getattr(eigencurves, name).__name__.endswith(name)
