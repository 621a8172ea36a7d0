"""`rule: units > 0`"""

from dq_assets.checks.base import Expression
from dq_assets.checks.context import CheckContext
from dq_assets.checks.row_checks import RowCheck
from dq_assets.core.sql import Sql
from dq_assets.engines.types import FLOATS


class Rule(RowCheck):
    kind = "rule"

    rule: Expression

    def passes(self, context: CheckContext) -> Sql:
        floats = frozenset(column.lower() for column, kind in context.rows.columns.items() if kind in FLOATS)
        return context.engine.expression(self.rule, floats)

    def complaint(self) -> str:
        return f"break the rule `{' '.join(self.rule.split())}`"
