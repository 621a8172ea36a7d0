"""Choose for each column a type that every value in every file fits."""

import re
from dataclasses import dataclass, replace

from pydantic import ValidationError

from dq_assets.core import column_names
from dq_assets.core.sql import Sql, name, sql
from dq_assets.engines.base import Engine
from dq_assets.engines.types import TIMESTAMP
from dq_assets.ingest.spellings import date_formats
from dq_assets.ingest.values import as_text
from dq_assets.project.contract import Column, Contract
from dq_assets.scaffold.distinct import PLAIN, Distinct
from dq_assets.scaffold.feeds import FeedColumn, FileGroup
from dq_assets.scaffold.guess import Guess
from dq_assets.scaffold.number_types import number_marks, number_type

_SERIAL = r"[34]\d{4}([.,]\d+)?"
"""From 1982 to 2036."""
_NAMED_LIKE_A_TIME = column_names.Meaning("time timestamp datetime ts date dt at epoch unix created updated modified")
"""Such a column is taken for Unix time if all of it falls between 2001 and 2033."""
_IS_A_BIRTH = column_names.Meaning("birth birthday birthdate dob born")
_AS_HELD = {
    **dict.fromkeys(("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"), "integer"),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", TIMESTAMP), "timestamp"),
    "BOOLEAN": "boolean",
    "DATE": "date",
}


@dataclass(frozen=True)
class Types:
    columns: dict[str, Guess[Column]]
    settings: dict[str, Guess[object]]
    """Those of `decimal` and `thousands` that the files need."""

    @property
    def contract(self) -> Contract:
        columns = {column: guess.value for column, guess in self.columns.items()}
        return Contract.model_validate({"columns": columns, **{k: guess.value for k, guess in self.settings.items()}})


def choose_types(engine: Engine, feed: FileGroup, rows: Sql) -> Types:
    texts = {
        column.name: Distinct.of(engine, as_text(name(column.name), column.held_as), rows)
        for column in feed.columns
        if not _as_held(column)
    }
    percentages = {name for name, values in texts.items() if values.are_percentages}
    texts |= {name: texts[name].without_percent for name in percentages}
    written = {c.name: texts[c.name] for c in feed.columns if c.held_as == "VARCHAR" and texts[c.name].example}
    marks, settings, unclear = number_marks(written, any(file.is_text for file in feed.files))
    columns = {}
    for column in feed.columns:
        if kind := _as_held(column):
            columns[column.name] = Guess(Column(type=kind))
        elif column.name in unclear:
            columns[column.name] = Guess(Column(type="text"), unclear[column.name], undecided=True)
        else:
            columns[column.name] = _type(column, texts[column.name], marks if column.name in written else PLAIN)
    for percentage in percentages:
        guess = columns[percentage]
        if guess.value.is_number:
            columns[percentage] = Guess(Column(type=guess.value.type, percent=True), "The % is dropped: 10% is 10.")
        else:
            columns[percentage] = replace(guess, value=Column(type="text"))
    return Types({name: _with_null_values(guess, texts.get(name)) for name, guess in columns.items()}, settings)


def _as_held(column: FeedColumn) -> str | None:
    if re.fullmatch(r"DECIMAL\(\d+,\d+\)", column.held_as):
        return column.held_as.lower()
    return _AS_HELD.get(column.held_as)


def _type(column: FeedColumn, values: Distinct, marks: Contract) -> Guess[Column]:
    binary = column.held_as in ("FLOAT", "DOUBLE")
    if binary and not (values.example and column_names.MONEY(column.name)) and not values.matching("inf"):
        return Guess(Column(type="float"))
    if values.example is None:
        return Guess(Column(type="text"), "It is empty in every file, so its type is unknown.", undecided=True)
    # A column of 0 and 1 may be a count, and one of F alone may be anything.
    truths = not values.first_invalid(Column(type="boolean")) and not values.matching(r"\d")
    if truths and (len(values.example) > 1 or values.measure("count(distinct lower(v))")[0] > 1):
        return Guess(Column(type="boolean"))
    if (not values.example.isdigit() or column_names.DATE(column.name)) and (dated := _date_type(values)):
        if _IS_A_BIRTH(column.name) and any("%y" in pattern for pattern in dated.value.formats):
            doubt = (
                "Its years have two digits, and `%y` would put a birth before 1969 in the 2000s. Parse it in a model."
            )
            return Guess(Column(type="text"), doubt, undecided=True)
        return dated
    if column_names.DATE(column.name) and not values.one_where(sql("not regexp_full_match(v, {p})", p=_SERIAL)):
        kind = "timestamp" if values.matching(r"[.,]\d*[1-9]") else "date"
        doubt = f'"{values.example}" is taken for a spreadsheet\'s count of days. If it is a number, make it one.'
        return Guess(Column(type=kind, formats=("excel",)), doubt, undecided=True)
    return _unix_time(column.name, values) or number_type(column.name, values, marks)


def _unix_time(column: str, values: Distinct) -> Guess[Column] | None:
    if not _NAMED_LIKE_A_TIME(column) or column_names.IDENTIFIER(column):
        return None
    for written, pattern, unit in (("unix", r"1\d{9}(\.\d+)?", "seconds"), ("unix_ms", r"1\d{12}", "milliseconds")):
        if not values.one_where(sql("not regexp_full_match(v, {p})", p=pattern)):
            return Guess(Column(type="timestamp", formats=(written,)), f'"{values.example}" is {unit} since 1970.')
    return None


def _date_type(values: Distinct) -> Guess[Column] | None:
    for kind in ("date", "timestamp"):
        day_first, month_first = (_formats(values, kind, wrong) for wrong in (r"^%m.%d", r"^%d.%m"))
        if day_first and month_first and day_first != month_first:
            choices = " or ".join(f'{{type: {kind}, formats: ["{c.formats[0]}"]}}' for c in (day_first, month_first))
            doubt = f'"{values.example}" could have its day or its month first, and no value tells. Use {choices}.'
            return Guess(Column(type="text"), doubt, undecided=True)
        if column := day_first or month_first:
            proof = None if day_first and month_first else values.first_invalid(_swapped(column))
            if proof:
                return Guess(column, f'"{proof}" shows that the {"day" if day_first else "month"} comes first.')
            return Guess(column, f'As in "{values.example}".' if column.formats else "")
    if date_formats(values.example or "") and not (values.example or "").isdigit():
        return Guess(
            Column(type="text"), "Some values are dates, but no set of formats reads them all.", undecided=True
        )
    return None


def _formats(values: Distinct, kind: str, ruled_out: str) -> Column | None:
    """Adds a format for each value that those before do not read."""
    column = Column(type=kind)
    while (text := values.first_invalid(column)) is not None:
        fitting = [f for f in date_formats(text) if not re.match(ruled_out, f) and f not in column.formats]
        if not fitting or len(column.formats) >= 6:
            return None
        try:
            column = Column(type=kind, formats=(*column.formats, fitting[0]))
        except ValidationError:
            return None
    return column


def _swapped(column: Column) -> Column:
    swapped = tuple(re.sub(r"^(%[dm])(.)(%[dm])", r"\3\2\1", pattern) for pattern in column.formats)
    return column.model_copy(update={"formats": swapped})


def _with_null_values(guess: Guess[Column], values: Distinct | None) -> Guess[Column]:
    """Among numbers or dates, a word such as NA can only stand for no value. Among text it may be Namibia."""
    if not values or not values.null_words or guess.value.type == "text":
        return guess
    return replace(guess, value=guess.value.model_copy(update={"null_values": values.null_words}))
