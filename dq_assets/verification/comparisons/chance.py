"""Whether a model's code draws lots. Its rows may then differ from a plain build even if two such builds agree."""

import ast

from dq_assets.project.tables import Model

_DRAWS = {"random", "sample"}
_SYSTEM_CLOCK = {"now", "today"}
"""Given one of these, NumPy's `datetime64` asks the system, and does not get the run's moment."""


def is_left_to_chance(model: Model) -> bool:
    if model.query:
        return any(
            node.get("function_name", "").lower() == "random" or node.get("sample") for node in model.query.nodes
        )
    assert model.python
    trees = (model.python.tree, *model.python.imported_trees.values())
    return any(_draws(node) or _asks_the_system(node) for tree in trees for node in ast.walk(tree))


def _draws(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=str(name)):
            return not _DRAWS.isdisjoint(name.split("."))
    return False


def _asks_the_system(node: ast.AST) -> bool:
    match node:
        case ast.Call(func=ast.Attribute(attr="datetime64") | ast.Name(id="datetime64"), args=[first, *_]):
            return isinstance(first, ast.Constant) and first.value in _SYSTEM_CLOCK
    return False
