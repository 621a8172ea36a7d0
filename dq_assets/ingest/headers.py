"""Find a file's header, and bind its names to the contract's columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from dq_assets.core.phrases import some, value
from dq_assets.ingest import limits
from dq_assets.ingest.cells import Cells, Delivered
from dq_assets.ingest.quoting import quote
from dq_assets.project.contract import Contract, header_key

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""
EMPTY = "it is empty. A delivery with no rows still needs its header."


class Names:
    """The contract's columns, by every header that they answer to."""

    def __init__(self, contract: Contract) -> None:
        self.exact = {h: name for name, column in contract.columns.items() for h in (name, *column.other_headers)}
        self._loose = {header_key(header): name for header, name in self.exact.items()}

    def column(self, header: str) -> str | None:
        return self.exact.get(header) or self._loose.get(header_key(header))


@dataclass(frozen=True)
class Header:
    index: int
    line: int
    names: list[str]
    score: int
    unnamed: tuple[str, ...]


def find_header(top: Sequence[Row], contract: Contract) -> Header | None:
    """The first row that names the most columns. With no such row, the first that is as wide as the table."""
    filled = [sum(1 for text in cells if text.strip()) for _, cells in top]
    if not any(filled):
        return None
    names, scores = Names(contract), []
    for _, cells in top:
        scores.append(len({names.column(text) for text in cells[: limits.COLUMNS + 1]} - {None}))
        if scores[-1] == len(contract.columns):
            break
    if any(scores):
        index = scores.index(max(scores))
    else:
        usual = Counter(width for width in reversed(filled) if width).most_common(1)[0][0]
        index = next(i for i, width in enumerate(filled) if width >= usual or (width > 2 and width == usual - 1))
    line, headers = top[index]
    used = {i for _, cells in top[index + 1 :] for i, text in enumerate(cells) if text.strip()}
    headless = tuple(unnamed(i) for i, text in enumerate(headers) if i in used and not text.strip())
    return Header(index, line, headers, max(scores), headless)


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
    return Binding(found.positions, (*found.new_columns, *cells.unnamed))


def bind_any(delivered: Delivered, cells: Cells) -> Binding:
    """Whichever columns are there. No two headers may be the same but for their case and spacing."""
    names = Names(delivered.contract)
    positions: dict[str, int] = {}
    spellings: dict[str, int] = {}
    new = []
    for index, header in enumerate(cells.headers):
        if not header.strip():
            continue
        if cells.grid and "\0" in header:
            cause = "a header has a NUL, which no name has. Set the source's `encoding`, such as utf-16-le."
            raise delivered.refused(cause, cells.header_place)
        column = names.column(header)
        first = positions.setdefault(column, index) if column else spellings.setdefault(header_key(header), index)
        if first != index:
            both = f'"{value(cells.headers[first])}" and "{value(header)}"'
            cause = f"the headers {both} name the same column{f', {column}' if column else ''}. Rename or remove one."
            raise delivered.refused(cause, cells.header_place)
        if not column:
            new.append(header.strip())
    return Binding(positions, tuple(new))


def _missing(missing: list[str], new: Sequence[str], found_any: bool) -> str:
    wanted = some(missing, most=8, separator=", ")
    others = some([f'"{value(header)}"' for header in new], most=8, separator=", ")
    if not found_any:
        return f"no header names any of the columns {wanted}. Found {others or 'nothing'}. Add the header, or `from`."
    cause = f"the column {wanted} is missing." if len(missing) == 1 else f"the columns {wanted} are missing."
    if not new:
        return f"{cause} If a file may lack a column, give it `optional: true`."
    nearest = get_close_matches(missing[0], new, n=1, cutoff=0)[0]
    return f'{cause} The file also has {others}. If {missing[0]} was renamed, give it `from: ["{value(nearest)}"]`.'
