"""What the project's own code says about its columns: which are joined, and which values are singled out.

A hint only steers the generator. A wrong one wastes an input, and cannot make a correct model fail.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from string import ascii_lowercase

from sqlglot import exp

from dq_assets.checks.kinds.accepted import AcceptedCheck
from dq_assets.checks.kinds.references import References
from dq_assets.checks.kinds.rule import Rule
from dq_assets.checks.kinds.sql import SqlCheck
from dq_assets.project.tables import Table
from dq_assets.testkit.generator.code import columns_in, equated, parsed, python_constants, words
from dq_assets.testkit.generator.drawing import matching

_CONDITIONS = (exp.Predicate, exp.Nullif, exp.Case, exp.RegexpLike, exp.RegexpFullMatch, exp.StartsWith)
_SPLITS = (exp.Split, exp.StringToArray, exp.SplitPart, exp.RegexpSplit)


class Hints:
    """Columns are known by their names in lower case, whatever their table."""

    def __init__(self) -> None:
        self._kin: dict[str, frozenset[str]] = {}
        self._constants: dict[str, list[str]] = defaultdict(list)
        self._usual: dict[str, list[str]] = defaultdict(list)

    def kin(self, column: str) -> frozenset[str]:
        """The column, and those that it is renamed as or joined to."""
        return self._kin.get(column.lower(), frozenset([column.lower()]))

    def constants(self, column: str) -> list[str]:
        """What it is compared with."""
        return [text for name in sorted(self.kin(column)) for text in self._constants[name]]

    def usual(self, column: str) -> list[str]:
        """Texts of the form that the code expects it to have."""
        return [text for name in sorted(self.kin(column)) for text in self._usual[name]]

    def seen(self, column: str, text: str) -> None:
        self._usual[column.lower()].append(text)

    def read(self, table: Table) -> None:
        for tree in _trees(table):
            for node in tree.walk():
                self._read_sql(node)
        if table.language == "python":
            self._read_python(table.code)
        for check in table.checks:
            if isinstance(check, AcceptedCheck):
                self._constants[check.accepted.column.lower()] += check.accepted.values
            elif isinstance(check, References):
                for ours, theirs in zip(check.references.columns, check.references.to, strict=False):
                    self._relate(ours, theirs)

    def _read_sql(self, node: exp.Expr) -> None:
        if isinstance(node, exp.Alias) and isinstance(node.this, exp.Column):
            self._relate(node.alias, node.this.name)
        elif pair := equated(node):
            self._relate(*pair)
        elif isinstance(node, exp.StrToTime) and isinstance(node.this, exp.Column):
            days = (datetime(2025, 6, day, 12, tzinfo=UTC) for day in range(2, 9))
            self._usual[node.this.name.lower()] += [day.strftime(node.args["format"].name) for day in days]
        elif isinstance(node, exp.Cast) and isinstance(node.this, exp.Column) and not node.to.is_type("text"):
            dated = node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
            self._usual[node.this.name.lower()] += [f"2025-06-0{n + 1}" if dated else str(n) for n in range(1, 9)]
        elif isinstance(node, _CONDITIONS + _SPLITS):
            texts = [str(n.parent if isinstance(n.parent, exp.Neg) else n.name) for n in node.find_all(exp.Literal)]
            for column in sorted(columns_in(node)):
                self._constants[column] += [example for text in texts for example in _examples(node, text)]

    def _read_python(self, code: str) -> None:
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Compare | ast.Call) and len(texts := python_constants(node)) <= 8:
                for word in sorted(words(ast.unparse(node)) if _tests_values(node) else ()):
                    self._constants[word] += [text for text in texts if text.lower() != word]
            if isinstance(node, ast.Call):
                sides = {k.arg: python_constants(k.value) for k in node.keywords if k.arg in ("left_on", "right_on")}
                for ours, theirs in zip(sides.get("left_on", ()), sides.get("right_on", ()), strict=False):
                    self._relate(ours, theirs)

    def _relate(self, one: str, other: str) -> None:
        family = self.kin(one) | self.kin(other)
        self._kin.update(dict.fromkeys(family, family))


def _trees(table: Table) -> Iterator[exp.Expr]:
    if table.language == "sql":
        yield parsed(table.code)
    for check in table.checks:
        own = check.rule if isinstance(check, Rule) else check.sql if isinstance(check, SqlCheck) else None
        yield from map(parsed, filter(None, [own, getattr(check, "where", None)]))


def _examples(node: exp.Expr, text: str) -> list[str]:
    """Values that meet a condition in which this constant appears."""
    letters = ascii_lowercase[:6]
    if isinstance(node, exp.Like | exp.ILike):
        return [re.sub("[%_]", letter, text) for letter in letters]
    if isinstance(node, exp.StartsWith):
        return [text + letter for letter in letters]
    if isinstance(node, exp.RegexpLike | exp.RegexpFullMatch | exp.SimilarTo):
        return matching(text, len(letters))
    if isinstance(node, _SPLITS):
        return [] if text.isdigit() else [f"a{text}b"]
    if node.find(exp.Length) and text.isdigit():
        return [letter.upper() * min(int(text), 100) for letter in letters]
    return [text]


def _tests_values(node: ast.Compare | ast.Call) -> bool:
    methods = ("isin", "eq", "ne", "gt", "ge", "lt", "le", "between", "map", "replace", "startswith", "contains")
    return isinstance(node, ast.Compare) or getattr(node.func, "attr", None) in methods
