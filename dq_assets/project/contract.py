"""A source's contract: its columns, their types, and how its files spell them."""

import io
import re
from typing import Annotated, Any, Literal, Self
from unicodedata import normalize

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    WithJsonSchema,
    model_validator,
)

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


def with_type(column: "Column", stored: str) -> "Column":
    """The same column, as if it had the type that DuckDB spells so."""
    kind = next((kind for kind, spelled in _STORED.items() if spelled == stored), stored.lower())
    return column.model_copy(update={"type": kind})


COUNTED_FORMATS = ("excel", "excel1904", "unix", "unix_ms")
"""Formats in which a date is a number: of days as a spreadsheet counts them, or of seconds or milliseconds."""


def _formats(formats: tuple[str, ...]) -> tuple[str, ...]:
    if len(counted := [text for text in formats if text in COUNTED_FORMATS]) > 1:
        raise ValueError(f'"{counted[0]}" and "{counted[1]}" would read the same value as two different days')
    patterns = [text for text in formats if text not in counted]
    for text in patterns:
        codes = set(re.findall(r"%-?(.?)", text))
        if unknown := codes - set("aAbBdfgHIjmMnpSyYzZ%"):
            raise ValueError(f'%{min(unknown)} in "{text}" is not a code that dq reads, such as %Y %m %d %H %M %S %z')
        if not (codes & set("yY") and ("j" in codes or (codes & set("mbB") and "d" in codes))):
            raise ValueError(f'"{text}" needs a year, a month and a day, as in "%d/%m/%Y %H:%M"')
    # A value that fits two orders of day and month would be read by whichever came first.
    orders: dict[str, tuple[list[str], str]] = {}
    for text in ("%Y-%m-%d", *patterns):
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


def _delimiter(text: str) -> str:
    mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(mark) != 1 or mark in '"\r\n\0' or mark.isalnum():
        raise ValueError('write one character, such as ";", or the word tab or space')
    return mark


def _footer(value: Any) -> Any:
    if isinstance(value, str) and value.strip().lower() in ("", "true", "false", "yes", "no"):
        raise ValueError("write how many rows the footer has, or the text that it begins with")
    return int(value) if isinstance(value, str) and value.isdecimal() else value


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
    position: PositiveInt | None = Field(None, description="Where it is in a row, from 1, if no header can find it.")
    null_values: Names = Field((), description="What stands for NULL in this column, besides the source's.")
    timezone: Zone | None = Field(None, description="The zone of its timestamps. Default: the file's, or the source's.")
    currency: Names = Field((), description="The signs that its numbers may have. Default: any one, in every file.")
    percent: bool = Field(False, description="Its numbers end in %, which is dropped: 10.20% is 10.20.")

    @model_validator(mode="after")
    def _settings_suit_the_type(self) -> Self:
        if self.formats and self.type not in ("date", "timestamp"):
            raise ValueError(f"`formats` is for a date or a timestamp, not for {self.type}")
        if self.timezone and self.type != "timestamp":
            raise ValueError(f"`timezone` is for a timestamp, not for {self.type}")
        if self.currency and not self.is_number:
            raise ValueError(f"`currency` is for a number, not for {self.type}")
        if self.percent and (not self.is_number or self.currency):
            raise ValueError("`percent` is for a number that has no `currency`")
        if any(not sign.strip() or re.search(r"[\d()+-]", sign) for sign in self.currency):
            raise ValueError('`currency` is a sign or a code, such as "$" or EUR')
        return self

    @property
    def is_number(self) -> bool:
        return self.type.startswith(("integer", "decimal", "float"))


def _column(value: Any) -> Any:
    if value is None:
        raise ValueError("give it a type, such as text")
    return {"type": value} if isinstance(value, str) else value


ABOUT_FILES = (
    *("encoding", "sheet", "delimiter", "widths", "records", "members"),
    *("header_line", "header_rows", "footer", "skip_rows", "totals", "short_rows", "undecided"),
)
"""The settings that mean nothing for a database."""

Proposed = Literal["skip_rows", "footer", "header_rows", "header_line", "records", "load"]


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
    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = Field(
        None, description="The character between values. Default: comma, semicolon, tab or pipe, as the header has it."
    )
    widths: tuple[PositiveInt, ...] = Field((), description="Of a fixed-width file: the characters in each column.")
    records: str | None = Field(None, description="The key of a JSON file's array of records: data, or result.rows.")
    members: str | None = Field(None, description="Which files of a zip to read: orders*.csv. Default: all with data.")
    header_line: PositiveInt | None = Field(None, description="The line on which the table starts. Default: found.")
    header_rows: Annotated[int, Field(ge=0, le=10)] | None = Field(
        None, description="How many rows the header takes: 0 if there is none, 2 with a row of units."
    )
    footer: Annotated[NonNegativeInt | str, BeforeValidator(_footer)] | None = Field(
        None, description="How many closing rows are not data, or the text that the first of them begins with."
    )
    skip_rows: Names = Field((), description="A row is not data if a cell is one of these. * stands for any text.")
    totals: Literal["drop", "keep"] | None = Field(
        None, description="What to do with a row that may be a total. Default: drop it if it adds up, or else hold."
    )
    short_rows: Literal["pad"] | None = Field(None, description="Rows may leave out their last cells, which are NULL.")
    undecided: dict[Proposed, int | str | tuple[str, ...]] = Field(
        {}, description="What `dq init` proposes. Files are held until each is set, or is removed here."
    )

    @model_validator(mode="after")
    def _nothing_is_ambiguous(self) -> Self:
        if self.thousands == self.decimal:
            raise ValueError(f'`thousands` and `decimal` are both "{self.decimal}". Set `decimal` to the other mark')
        if self.delimiter and self.widths:
            raise ValueError("a file has a `delimiter` or `widths`, and not both")
        names: dict[str, str] = {}
        headers: dict[str, str] = {}
        for name, column in self.columns.items():
            if column.timezone not in (None, "UTC") and (column.formats or self.formats) in (("unix",), ("unix_ms",)):
                raise ValueError(
                    f"the column `{name}` counts Unix time, which is in UTC, so its `timezone` cannot apply. Remove"
                    " it. If the sender counts on its own clock, shift the times in a model"
                )
            if not name.strip():
                raise ValueError("a column needs a name")
            if (other := names.setdefault(name.lower(), name)) != name:
                raise ValueError(f"the columns `{other}` and `{name}` differ only in case, which SQL ignores")
            for header in () if column.position else (name, *column.other_headers):
                if (other := headers.setdefault(header, name)) != name:
                    raise ValueError(f"the header `{header}` is given to both `{other}` and `{name}`")
        return self

    @model_validator(mode="after")
    def _each_column_can_be_found(self) -> Self:
        taken: dict[int, str] = {}
        for name, position in self.positions.items():
            if (other := taken.setdefault(position, name)) != name:
                raise ValueError(f"the columns `{other}` and `{name}` are both at position {position + 1}")
            if self.widths and position >= len(self.widths):
                raise ValueError(f"the column `{name}` is at position {position + 1}, past the last of `widths`")
        return self

    @property
    def positions(self) -> dict[str, int]:
        """The columns that are found by position, from 0. With no header, one that gives none follows the last."""
        positions, last = {}, 0
        for name, column in self.columns.items():
            if column.position or self.header_rows == 0:
                last = column.position or last + 1
                positions[name] = last - 1
        return positions

    @property
    def stored_columns(self) -> dict[str, str]:
        return {name: stored_as(column.type) for name, column in self.columns.items()}
