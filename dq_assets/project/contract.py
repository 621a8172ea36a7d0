"""A source's contract: its columns, their types, and how its files spell them."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from dq_assets.core.errors import suggest
from dq_assets.core.settings import Names, Settings, Zone
from dq_assets.engines.types import TIMESTAMP

_STORED = {
    "text": "VARCHAR",
    "integer": "BIGINT",
    "float": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": TIMESTAMP,
}


def _type(text: str) -> str:
    kind = text.lower().replace(" ", "")
    if match := re.fullmatch(r"decimal\((\d+),(\d+)\)", kind):
        if not int(match[2]) <= int(match[1]) <= 38 or not int(match[1]):
            raise ValueError("in decimal(p,s), p is from 1 to 38 and s is at most p")
    elif kind not in _STORED:
        quotes = ' Inside { }, quote it: "decimal(18,2)".' if kind.startswith("decimal(") else ""
        raise ValueError(f"not a type.{quotes or ' ' + suggest(kind, [*_STORED, 'decimal(p,s)'])}")
    return kind


ColumnType = Annotated[str, AfterValidator(_type)]


def stored_as(kind: str) -> str:
    """A contract's type as DuckDB spells it."""
    return _STORED.get(kind) or kind.upper()


class Column(Settings):
    type: ColumnType
    other_headers: Names = Field((), alias="from")
    optional: bool = False
    formats: Names = ()
    description: str = ""


def _column(value: Any) -> Any:
    return {"type": value} if isinstance(value, str) else value


class Contract(Settings):
    """Everything that decides which typed rows a file gives. A change to it reads the archive again."""

    columns: dict[str, Annotated[Column, BeforeValidator(_column, json_schema_input_type=str | Column)]] = Field(
        min_length=1
    )
    timezone: Zone | None = None
    null_values: Names = ()

    @property
    def stored_columns(self) -> dict[str, str]:
        return {name: stored_as(column.type) for name, column in self.columns.items()}
