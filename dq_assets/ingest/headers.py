"""Find a file's header, and bind its names to the contract's columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from dq_assets.core.phrases import some, value
from dq_assets.ingest import limits
from dq_assets.ingest.cells import BadDelivery, Cells, Delivered
from dq_assets.ingest.layout import layout_of
from dq_assets.ingest.quoting import quote
from dq_assets.ingest.spellings import is_a_rule, kinds
from dq_assets.project.contract import Contract, header_key

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""
EMPTY = "it is empty. A delivery with no rows still needs its header."
_NO_HEADER = "Give a column another header with `from`. If there is no header, set `header_rows: 0`."


class Names:
    """The contract's columns, by every header that they answer to."""

    def __init__(self, contract: Contract) -> None:
        self.at = {position: name for name, position in contract.positions.items()}
        by_name = {name: column for name, column in contract.columns.items() if name not in contract.positions}
        self.exact = {h: name for name, column in by_name.items() for h in (name, *column.other_headers)}
        self._loose = {header_key(header): name for header, name in self.exact.items()}

    def column(self, header: str, position: int = -1) -> str | None:
        return self.at.get(position) or self.exact.get(header) or self._loose.get(header_key(header))


@dataclass(frozen=True)
class Header:
    index: int
    line: int
    names: list[str]
    score: int
    unnamed: tuple[str, ...]
    is_data: bool = False
    """There is no header, and this is the first row."""
    data_above: int | None = None
    """A line above it that looks like a row of its table."""
    rows: int = 1
    """For `dq init`: how many rows it seems to take."""
    titles: int = 0
    """How many rows above it are not empty."""
    is_drawn: bool = False
    """The table is drawn with bars and rules, so the spaces around its values only line them up."""

    @property
    def rows_before_data(self) -> int:
        return self.index + (not self.is_data)


def find_header(top: Sequence[Row], contract: Contract) -> Header | None:
    """The first row that names every required column or, failing that, the most columns."""
    start = contract.header_line or 1
    searched = [(line, [] if line < start or is_a_rule(cells) else cells) for line, cells in top]
    if header := _header(searched, contract):
        return replace(header, titles=sum(1 for _, cells in top[: header.index] if "".join(cells).strip()))
    return None


def _header(top: Sequence[Row], contract: Contract) -> Header | None:
    filled = [n for n, (_, cells) in enumerate(top) if "".join(cells).strip()]
    if not filled:
        return None
    if contract.header_rows == 0:
        line, cells = top[filled[0]]
        return Header(filled[0], line, [f"column_{n + 1}" for n in range(len(cells))], 0, (), is_data=True)
    scores, rows = _scores(top, contract), 1
    if contract.header_line:
        index = filled[0]
    elif any(scores):
        index = _first_to_name_enough(top, scores, contract)
    else:
        layout = layout_of([cells for _, cells in top])
        index, rows = layout.index, layout.header_rows
    line, headers = top[index]
    used = {i for _, cells in top[index + 1 :] for i, text in enumerate(cells) if text.strip()}
    headless = tuple(unnamed(i) for i, text in enumerate(headers) if i in used and not text.strip())
    above = _data_above(top[:index], headers, contract) if any(scores) else None
    return Header(index, line, headers, max(scores), headless, data_above=above, rows=rows)


def require_sound(delivered: Delivered, header: Header, unit: str) -> None:
    place = f"{unit} {header.line}"
    refuse_too_wide(delivered, len(header.names), place)
    if "\0" in "".join(header.names):
        cause = "a header has a NUL, which no name has. Set the source's `encoding`, such as utf-16-le."
        raise delivered.refused(cause, place)
    if header.data_above:
        cause = f"it looks like data, and the header is on {place}. If it is a title, set `header_line: {header.line}`."
        raise delivered.refused(cause, f"{unit} {header.data_above}")
    wanted = len(delivered.contract.columns)
    if header.is_data and not delivered.contract.header_line and sum(map(bool, header.names)) == 1 < wanted - 1:
        cause = f"it may be a title. Give the table's first line in `header_line`: {header.line} if this is data."
        raise delivered.refused(cause, place)
    if header.rows != 1 and not delivered.contract.columns and delivered.contract.header_rows is None:
        cause = "a second row of words follows it" if header.rows else "it looks like data, and no header is above it"
        start: dict[str, Any] = {"header_line": header.line} if header.index and not header.rows else {}
        settings = {"header_rows": header.rows, **start}
        named = " and ".join(f"`{key}: {setting}`" for key, setting in settings.items())
        raise BadDelivery(delivered.refused(f"{cause}: {named}.", place).fault, settings, is_a_guess=True)


def _scores(top: Sequence[Row], contract: Contract) -> list[int]:
    names, scores = Names(contract), []
    for _, cells in top:
        named = {names.column(text) for text in cells[: limits.COLUMNS + 1]} - {None}
        in_place = [name for at, name in names.at.items() if _is_headed(contract, name, cells[at : at + 1])]
        scores.append(len(named) + len(in_place))
        if scores[-1] == len(contract.columns):
            break
    return scores


def _is_headed(contract: Contract, column: str, cells: list[str]) -> bool:
    return any(header_key(text) in map(header_key, contract.columns[column].other_headers) for text in cells)


def _first_to_name_enough(top: Sequence[Row], scores: list[int], contract: Contract) -> int:
    """A later row that names more, such as a second header with a new column, makes no title of the rows above."""
    best = scores.index(max(scores))
    required = sum(not column.optional for name, column in contract.columns.items() if name not in contract.positions)
    for index, score in enumerate(scores[:best]):
        has_rows = index + 1 < best and len(top[index + 1][1]) == len(top[index][1])
        if has_rows and score and (score >= required or score * 2 > len(top[index][1]) > 1):
            return index
    return best


def _data_above(above: Sequence[Row], headers: list[str], contract: Contract) -> int | None:
    names = Names(contract)
    columns = {n: contract.columns[name] for n, header in enumerate(headers) if (name := names.column(header, n))}
    typed = {n: "number" if c.is_number else "date" for n, c in columns.items() if c.type not in ("text", "boolean")}
    for line, cells in above:
        found = kinds(cells)
        if len(cells) == len(headers) > 1 and not any(text.rstrip().endswith(":") for text in cells):
            full = all(found[n] for n in columns)
            if typed and all(found[n] == kind for n, kind in typed.items()) and (full or len(typed) > 1):
                return line
            if not typed and full and len(above) > 1 and all(len(row) == len(cells) for _, row in above):
                return line
    return None


def unnamed(index: int) -> str:
    return f"(column {index + 1}, no header)"


def refuse_too_wide(delivered: Delivered, columns: int, place: str = "") -> None:
    if columns > limits.COLUMNS:
        raise delivered.refused(f"it has {columns:,} columns, and the limit is {limits.COLUMNS:,}.", place)


@dataclass(frozen=True)
class Binding:
    positions: dict[str, int]
    """Where each column of the contract is in the file, unless it is optional and absent."""
    new_columns: tuple[str, ...]


def bind(delivered: Delivered, cells: Cells) -> Binding:
    found, columns = bind_any(delivered, cells), delivered.contract.columns
    missing = [name for name, column in columns.items() if name not in found.positions and not column.optional]
    if missing or not found.positions:
        others = found.new_columns
        if not found.positions:  # What was taken for the header may be somebody's row.
            others = tuple(quote(delivered.contract, None, header) for header in others)
        cause = _missing(missing or list(columns), others, found_any=bool(found.positions))
        raise delivered.refused(cause, cells.header_place)
    claimed = set(map(unnamed, found.positions.values()))
    return Binding(found.positions, (*found.new_columns, *(c for c in cells.unnamed if c not in claimed)))


def bind_any(delivered: Delivered, cells: Cells) -> Binding:
    """Whichever columns are there. No two headers may name one column."""
    names = Names(delivered.contract)
    positions: dict[str, int] = {}
    new = []
    for index, header in enumerate(cells.headers):
        if placed := names.at.get(index):
            _require_in_place(delivered, cells, placed, index)
            positions[placed] = index
            continue
        if not header.strip():
            continue
        column = names.column(header)
        first = positions.setdefault(column, index) if column else index
        if first != index:
            both = f'"{value(cells.headers[first])}" and "{value(header)}"'
            cause = f"the headers {both} name the same column, {column}. Give each column its `position`."
            raise delivered.refused(cause, cells.header_place)
        if not column:
            new.append(header.strip())
    return Binding(positions, tuple(dict.fromkeys(new)))


def _require_in_place(delivered: Delivered, cells: Cells, column: str, index: int) -> None:
    """A column that the sender inserts would shift those that are found by position."""
    header, expected = cells.headers[index], delivered.contract.columns[column].other_headers
    known = Names(delivered.contract).column(header) and cells.headers.count(header) == 1
    if delivered.contract.header_rows != 0 and (
        known or (expected and header_key(header) not in map(header_key, expected))
    ):
        cause = f'the column {column} has `position: {index + 1}`, and the header there is "{value(header)}".'
        raise delivered.refused(cause, cells.header_place)


def _missing(missing: list[str], new: Sequence[str], found_any: bool) -> str:
    wanted = some(missing, most=8, separator=", ")
    others = some([f'"{value(header)}"' for header in new], most=8, separator=", ")
    if not found_any:
        return f"no header names any of the columns {wanted}. Found {others or 'nothing'}. {_NO_HEADER}"
    cause = f"the column {wanted} is missing." if len(missing) == 1 else f"the columns {wanted} are missing."
    if not new:
        return f"{cause} If a file may lack a column, give it `optional: true`."
    nearest = get_close_matches(missing[0], new, n=1, cutoff=0)[0]
    return f'{cause} The file also has {others}. If {missing[0]} was renamed, give it `from: ["{value(nearest)}"]`.'
