"""A source's contract: its columns, their types, and how its files spell them."""

import io
import re
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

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


_OFFERED = {"anyOf": [{"enum": [*_STORED, "decimal(18,2)"]}, {"type": "string", "pattern": r"^decimal\(\d+, ?\d+\)$"}]}
ColumnType = Annotated[str, AfterValidator(_type), WithJsonSchema(_OFFERED)]


def stored_as(kind: str) -> str:
    """A contract's type as DuckDB spells it."""
    return _STORED.get(kind) or kind.upper()


def _formats(formats: tuple[str, ...]) -> tuple[str, ...]:
    for text in formats:
        codes = set(re.findall(r"%-?(.?)", text))
        if unknown := codes - set("aAbBdfgHIjmMnpSyYz%"):
            raise ValueError(f'%{min(unknown)} in "{text}" is not a code that dq reads, such as %Y %m %d %H %M %S %z')
        if not (codes & set("yY") and ("j" in codes or (codes & set("mbB") and "d" in codes))):
            raise ValueError(f'"{text}" needs a year, a month and a day, as in "%d/%m/%Y %H:%M"')
    # A value that fits two orders of day and month would be read by whichever came first.
    orders: dict[str, tuple[list[str], str]] = {}
    for text in ("%Y-%m-%d", *formats):
        day = re.sub(r"[ T]*%[HI].*", "", text.replace("%-", "%"))
        order = re.findall(r"%([dmy])", day.lower())
        other_order, other = orders.setdefault(re.sub(r"%[dmy]|(?<!^)%Y", "#", day), (order, text))
        if other_order != order:
            raise ValueError(f'"{other}" and "{text}" would read the same value as two different days')
    return formats


def _encoding(text: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), text)
    except (LookupError, ValueError):
        raise ValueError("not an encoding such as utf-8, utf-16, cp1252 or latin-1") from None
    return text


Formats = Annotated[Names, AfterValidator(_formats)]


def header_key(header: str) -> str:
    """What is left of a header without its case and spacing, so `Unit Price` finds `unit_price`."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", normalize("NFC", header).casefold()).strip('"')


class Column(Settings):
    type: ColumnType
    other_headers: Names = Field((), alias="from", description="Other headers that this column has had.")
    optional: bool = Field(False, description="It may be absent from a file, and is then NULL.")
    formats: Formats = Field((), description='How its dates are written, besides ISO: ["%d/%m/%Y %H:%M"].')
    description: str = ""
    sensitive: bool | None = Field(None, description="Its values are never quoted. Default: if it looks personal.")

    @model_validator(mode="after")
    def _formats_are_for_dates(self) -> Self:
        if self.formats and self.type not in ("date", "timestamp"):
            raise ValueError(f"`formats` is for a date or a timestamp, not for {self.type}")
        return self


def _column(value: Any) -> Any:
    if value is None:
        raise ValueError("give it a type, such as text")
    return {"type": value} if isinstance(value, str) else value


class Contract(Settings):
    """Everything that decides which typed rows a file gives. A change to it reads the archive again."""

    columns: dict[str, Annotated[Column, BeforeValidator(_column, json_schema_input_type=ColumnType | Column)]] = Field(
        min_length=1, description="Each column's type: text, integer, decimal(p,s), float, boolean, date or timestamp."
    )
    timezone: Zone | None = Field(None, description="The zone of timestamps with no offset. Default: the project's.")
    null_values: Names = Field((), description="What stands for NULL, besides the empty cell.")
    formats: Formats = Field((), description="Date formats for the columns that have none of their own.")
    encoding: Annotated[str, AfterValidator(_encoding)] = Field("utf-8", description="The encoding of text files.")
    decimal: Literal[".", ","] = Field(".", description="The decimal mark.")
    thousands: Literal[",", ".", " ", "'"] | None = Field(None, description="The mark between groups of digits.")
    sheet: str | None = Field(None, description="The sheet to read from a workbook.")

    @model_validator(mode="after")
    def _nothing_is_ambiguous(self) -> Self:
        if self.thousands == self.decimal:
            raise ValueError(f'`thousands` and `decimal` are both "{self.decimal}". Set `decimal` to the other mark')
        names: dict[str, str] = {}
        headers: dict[str, str] = {}
        for name, column in self.columns.items():
            if not name.strip():
                raise ValueError("a column needs a name")
            if (other := names.setdefault(name.lower(), name)) != name:
                raise ValueError(f"the columns `{other}` and `{name}` differ only in case, which SQL ignores")
            for header in (name, *column.other_headers):
                if (other := headers.setdefault(header, name)) != name:
                    raise ValueError(f"the header `{header}` is given to both `{other}` and `{name}`")
        return self

    @property
    def stored_columns(self) -> dict[str, str]:
        return {name: stored_as(column.type) for name, column in self.columns.items()}
