"""How values are kept in the state database's text columns."""

from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter

T = TypeVar("T")


def moment(value: datetime) -> str:
    """Sorts as the moments do."""
    return value.astimezone(UTC).isoformat(timespec="microseconds")


def to_json(value: object) -> str:
    """For a dataclass. A field added later must have a default, so that what is stored still reads."""
    kind: type = type(value)
    return _adapter(kind).dump_json(value, exclude_defaults=True, by_alias=True).decode()


def from_json(kind: type[T], text: str) -> T:
    value: T = _adapter(kind).validate_json(text)  # type: ignore[arg-type]
    return value


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
