"""One of the catalog's own tables."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from dq_assets.core.sql import Sql, join, name, sql


@dataclass(frozen=True)
class CatalogTable:
    name: str
    columns: dict[str, str]
    """With their DuckDB types."""
    rows: Sequence[Sequence[object]]
    """A value that JSON cannot hold goes as its text."""

    def create(self) -> Sql:
        columns = join(sql("{c} {t}", c=name(column), t=Sql(kind)) for column, kind in self.columns.items())
        return sql("create or replace table {t} ({columns})", t=name(self.name), columns=columns)

    def insert(self) -> Sql:
        """As one JSON text: far quicker to parse than VALUES, and it needs no pandas."""
        rows = json.dumps([dict(zip(self.columns, row, strict=True)) for row in self.rows], default=str)
        query = "insert into {t} select unnest(from_json({rows}, {shape}), max_depth := 2)"
        return sql(query, t=name(self.name), rows=rows, shape=json.dumps([self.columns]))
