"""`rule: units > 0`"""

from dq_assets.checks.base import Expression
from dq_assets.checks.rows import RowCheck
from dq_assets.checks.subject import Subject
from dq_assets.core.sql import Sql
from dq_assets.engines.dialect import expression


class Rule(RowCheck):
    kind = "rule"

    rule: Expression

    def passes(self, subject: Subject) -> Sql:
        return expression(self.rule)

    def complaint(self) -> str:
        return f"break the rule `{' '.join(self.rule.split())}`"
