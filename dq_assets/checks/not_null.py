"""`not_null: [sku, gross]`"""

from pydantic import Field

from dq_assets.checks.rows import RowCheck
from dq_assets.checks.subject import Subject
from dq_assets.core.settings import Names
from dq_assets.core.sql import Sql, all_of, name, sql


class NotNull(RowCheck):
    kind = "not_null"

    not_null: Names = Field(min_length=1)

    def passes(self, subject: Subject) -> Sql:
        return all_of(sql("{c} is not null", c=name(column)) for column in self.not_null)

    def complaint(self) -> str:
        return f"have no {' or no '.join(self.not_null)}"
