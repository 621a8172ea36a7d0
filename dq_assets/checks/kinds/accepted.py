"""`accepted: {column: channel, values: [web, store]}`"""

from collections.abc import Sequence

from pydantic import Field

from dq_assets.checks.context import CheckContext
from dq_assets.checks.row_checks import RowCheck
from dq_assets.core import phrases
from dq_assets.core.settings import Names, Settings
from dq_assets.core.sql import Sql, join, name, sql


class AcceptedValues(Settings):
    column: str
    values: Names = Field(min_length=1)


class AcceptedCheck(RowCheck):
    kind = "accepted"
    plain_failure = "Some values are not among those agreed"

    accepted: AcceptedValues

    def passes(self, context: CheckContext) -> Sql:
        return sql("{c} in ({values})", c=name(self.accepted.column), values=join(self.accepted.values))

    def complaint(self) -> str:
        return f"have a value other than {phrases.some(self.accepted.values, most=6, separator=', ')}"

    def culprits(self) -> Sequence[str]:
        return [self.accepted.column]
