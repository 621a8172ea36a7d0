"""`not_null: [sku, gross]`"""

from pydantic import Field

from dq_assets.checks.context import CheckContext
from dq_assets.checks.row_checks import RowCheck
from dq_assets.core.settings import Names
from dq_assets.core.sql import Sql, all_of, name, sql
from dq_assets.engines.types import FLOATS


class NotNull(RowCheck):
    kind = "not_null"
    plain_failure = "Some values are missing"

    not_null: Names = Field(min_length=1)

    def passes(self, context: CheckContext) -> Sql:
        floats = {column.lower() for column, kind in context.rows.columns.items() if kind in FLOATS}
        return all_of(
            sql("{c} <> {nan}" if column.lower() in floats else "{c} is not null", c=name(column), nan=float("nan"))
            for column in self.not_null
        )

    def complaint(self) -> str:
        return f"have no {' or no '.join(self.not_null)}"
