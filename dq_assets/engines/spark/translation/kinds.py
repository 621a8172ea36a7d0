"""DuckDB's types, and the Spark types that carry their values."""

from dataclasses import dataclass
from typing import Any

from dq_assets.core.errors import QueryError
from dq_assets.core.sql import Sql, join, name, sql
from dq_assets.engines.types import TIMESTAMP

Node = dict[str, Any]
"""Part of a plan, as `json_serialize_plan` gives it."""

INSTANT = TIMESTAMP
"""With a time zone, as tables store it. Plain `TIMESTAMP` is a time on the wall."""
INTEGERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
EXACT = (*INTEGERS, "DECIMAL")
FLOATS = ("FLOAT", "DOUBLE")
TIMES = ("DATE", "TIMESTAMP", INSTANT)

_SAME_NAME = (*INTEGERS[:-1], *FLOATS, "BOOLEAN", "DATE")
_RENAMED = {"VARCHAR": "string", "BLOB": "binary", "TIMESTAMP": "timestamp_ntz", INSTANT: "timestamp"}
_CARRIED_AS = {
    # Each holds every value, and in the same order.
    **dict.fromkeys(("UTINYINT", "USMALLINT", "UINTEGER"), "BIGINT"),
    **dict.fromkeys(("UBIGINT", "HUGEINT"), "DECIMAL"),
    **dict.fromkeys(("UUID", "TIME", "JSON", "NULL"), "VARCHAR"),
    **dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS"), "TIMESTAMP"),
}


class NotTranslatable(QueryError):
    def __init__(self, what: str, instead: str = "Rewrite it") -> None:
        super().__init__(f"on Spark, {what} cannot be made to give DuckDB's result. {instead}, or run on DuckDB.")


@dataclass(frozen=True)
class DataType:
    id: str
    width: int = 38
    scale: int = 0
    parts: tuple[tuple[str, "DataType"], ...] = ()
    """The named members of a struct; the element of a list; the key and value of a map."""

    @classmethod
    def of(cls, node: Node) -> "DataType":
        id_, info = node["id"], node.get("type_info", {})
        if info.get("collation"):
            raise NotTranslatable("COLLATE", "Compare lower(...) instead")
        if id_ in ("ENUM", "UNION", "ARRAY"):
            raise NotTranslatable(f"the type {id_}", "Use text or a list")
        if id_ == "DECIMAL":
            return cls(id_, info["width"], info.get("scale", 0))
        if id_ == "MAP":
            return cls(id_, parts=cls.of(info["child_type"]).parts)
        if id_ == "LIST":
            return cls.of(info["child_type"]).listed
        members = enumerate(info.get("child_types", ()))
        parts = tuple((member.get("first") or f"_{n}", cls.of(member["second"])) for n, member in members)
        return cls(info.get("alias", id_), parts=parts)

    @property
    def listed(self) -> "DataType":
        return DataType("LIST", parts=(("", self),))

    @property
    def duck(self) -> Sql:
        inner = [kind.duck for _, kind in self.parts]
        match self.id:
            case "DECIMAL":
                return Sql(f"DECIMAL({self.width},{self.scale})")
            case "LIST":
                return sql("{element}[]", element=inner[0])
            case "MAP" | "TUPLE":
                return sql("{id}({inner})", id=Sql(self.id), inner=join(inner))
            case "STRUCT":
                return sql("STRUCT({m})", m=join(sql("{n} {t}", n=name(n), t=kind.duck) for n, kind in self.parts))
        return name(self.id) if self.id == "NULL" else Sql(self.id)

    @property
    def carrier(self) -> "DataType":
        """The DuckDB type that is laid out in Arrow as the Spark type is."""
        if self.parts:
            parts = tuple((member, kind.carrier) for member, kind in self.parts)
            return DataType("STRUCT" if self.id == "TUPLE" else self.id, parts=parts)
        if self.id in _CARRIED_AS:
            return DataType(_CARRIED_AS[self.id])
        if self.id in (*_SAME_NAME, *_RENAMED, "DECIMAL"):
            return self
        instead = "Turn it into a number with epoch() or date_diff()" if self.id == "INTERVAL" else "Cast it"
        raise NotTranslatable(f"a column of type {self.id}", instead)

    @property
    def spark(self) -> str:
        kind = self.carrier
        inner = [part.spark for _, part in kind.parts]
        match kind.id:
            case "LIST":
                return f"array<{inner[0]}>"
            case "MAP":
                return f"map<{', '.join(inner)}>"
            case "STRUCT":
                return f"struct<{', '.join(f'{quoted(member)}: {part.spark}' for member, part in kind.parts)}>"
        return _RENAMED.get(kind.id, kind.duck.lower())

    @property
    def has_map(self) -> bool:
        return self.id == "MAP" or any(kind.has_map for _, kind in self.parts)


BIGINT, BOOLEAN, BLOB = DataType("BIGINT"), DataType("BOOLEAN"), DataType("BLOB")


def quoted(identifier: str) -> str:
    return "`" + identifier.replace("`", "``") + "`"


def string(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
