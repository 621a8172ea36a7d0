"""The names of tables, of the columns that dq adds to them, and of stored fields."""

import re
from typing import Any, Self

from dq_assets.core.kinds import table_kinds

LAYERS = ("bronze", "silver", "gold", "quarantine")
"""Those that dq stores."""

DAY = "_day"
SOURCE_FILE = "_source_file"
LOADED_AT = "_loaded_at"
DELIVERY = "_delivery"
FAILED_CHECKS = "_failed_checks"

_TABLE = re.compile(rf"({'|'.join((*LAYERS, *table_kinds()))})\.[a-z_][a-z0-9_]*")


class TableName(str):
    """`layer.name`, in lower case."""

    __slots__ = ()

    def __new__(cls, text: str) -> Self:
        if not _TABLE.fullmatch(text.lower()):
            raise ValueError(f"`{text}` is not a table name such as silver.orders (letters, digits and _)")
        return super().__new__(cls, text.lower())

    @property
    def layer(self) -> str:
        return self.partition(".")[0]

    @property
    def name(self) -> str:
        return self.partition(".")[2]

    @property
    def is_stored(self) -> bool:
        return self.layer in LAYERS

    def in_layer(self, layer: str) -> "TableName":
        return TableName(f"{layer}.{self.name}")

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


def stored_name(name: str) -> dict[str, str]:
    """Metadata for a dataclass field whose key in stored JSON is another than its name."""
    return {"alias": name}
