"""Which input columns a column of a pandas model may be made from. The code is read, not run, so this errs to more."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property

from dq_assets.engines.lineage import ANY_COLUMN, Origins
from dq_assets.engines.queries import Columns

_COUNTS = {"count", "nunique", "size", "notna", "isna", "notnull", "isnull"}


class PandasLineage:
    """Text that the code makes or renames may come from any input. A number comes from numbers and what it names."""

    def __init__(self, code: str, inputs: Mapping[str, Columns | None]) -> None:
        self._tree = ast.parse(code)
        self._inputs = {
            (table, column.lower()): kind
            for table, columns in inputs.items()
            for column, kind in (columns or {ANY_COLUMN: "VARCHAR"}).items()
        }

    def of(self, column: str, kind: str) -> Origins:
        same_name = {origin for origin in self._inputs if origin[1] in (column, ANY_COLUMN)}
        if same_name and column not in self._made and not self._renames_blindly:
            return Origins(same_name)
        if kind == "VARCHAR":
            return Origins(self._inputs)
        named = self._made.get(column, set())
        stated = {origin for origin in self._inputs if origin[1] in named}
        if stated and not self._renames_blindly and named.isdisjoint(self._made.keys() - {column}):
            return Origins(stated | same_name)
        numbers = {origin for origin, its_kind in self._inputs.items() if its_kind != "VARCHAR"}
        return Origins(stated | same_name | numbers)

    @cached_property
    def _made(self) -> dict[str, set[str]]:
        """Each name that is assigned to, with the names in what it is given."""
        made: dict[str, set[str]] = defaultdict(set)
        for target, value in _assignments(self._tree):
            made[target.lower()] |= _names(value)
        return made

    @cached_property
    def _renames_blindly(self) -> bool:
        """As in `frame.columns = [...]`, after which any name may be any column's."""
        return any(
            isinstance(node, ast.Attribute)
            and (node.attr == "set_axis" or (node.attr in ("columns", "iloc") and isinstance(node.ctx, ast.Store)))
            for node in ast.walk(self._tree)
        )


def _assignments(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AugAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                part = target.slice if isinstance(target, ast.Subscript) else target
                yield from ((name, node.value) for name in _names(part))
        elif isinstance(node, ast.keyword) and node.arg:
            yield node.arg, node.value
        elif isinstance(node, ast.Dict):  # A frame's columns by name, or a renaming: either side may be the new one.
            for key, value in zip(node.keys, node.values, strict=True):
                if key:
                    yield from ((name, value) for name in _texts(key))
                    yield from ((name, key) for name in _texts(value))
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("rename", "to_frame", "insert"):
            yield from ((name, node) for argument in node.args for name in _texts(argument))


def _texts(node: ast.AST) -> list[str]:
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def _names(tree: ast.AST) -> set[str]:
    """Whatever may name a column, unless it is only counted."""
    last = tree.elts[-1] if isinstance(tree, ast.Tuple) and tree.elts else getattr(tree, "func", tree)
    if not _COUNTS.isdisjoint([*_texts(last), getattr(last, "attr", "")]):
        return set()
    nodes = list(ast.walk(tree))
    found = [text for node in nodes for text in _texts(node)]
    return {name.lower() for name in (*found, *(node.attr for node in nodes if isinstance(node, ast.Attribute)))}
