"""The rows of a table that people read: past its header, and short of its footer. For rows that Python parses."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from fnmatch import translate

from dq_assets.core.phrases import count
from dq_assets.ingest.cells import BadDelivery, Delivered
from dq_assets.ingest.headers import Row
from dq_assets.ingest.quoting import may_quote
from dq_assets.ingest.spellings import TOTALS_LABEL, TOTALS_PHRASE, kinds

LONGEST_FOOTER = 50
_RULE = re.compile(r"[-=_+| ]*(---|===)[-=_+| ]*")


def has_rules(delivered: Delivered) -> bool:
    contract = delivered.contract
    return bool(contract.footer or contract.skip_rows or contract.header_rows not in (None, 1))


def data_rows(delivered: Delivered, rows: Iterable[Row], width: int, unit: str, separator: str = "") -> Iterator[Row]:
    """`rows` follow the header's first row. Each that is given has `width` cells."""
    rows = _declared_data(delivered, iter(rows), unit)
    waiting: list[Row] = []
    after_a_gap = some_are_bare = False
    last = 0
    for line, cells in rows:
        if "".join(cells[width:]).strip():
            hint = f"A value with {separator!r} in it needs quotes."
            raise _ragged(delivered, f"{unit} {line}", len(cells), width, hint)
        if not waiting:
            after_a_gap, last = 0 < last < line - 1 and "\n" not in "".join(cells), line + "".join(cells).count("\n")
        if (len(cells) < width or is_bare(cells, width)) and len(waiting) < LONGEST_FOOTER:
            waiting.append((line, cells))
            continue
        some_are_bare |= bool(waiting)
        for at, held in (*waiting, (line, cells)):
            if len(held) < width:
                raise _heading(delivered, f"{unit} {at}", held, width)
            yield at, held[:width]
        waiting, last = [], line + "".join(cells).count("\n")
    if waiting and (refusal := _closing(delivered, waiting, width, unit, after_a_gap, some_are_bare)):
        raise refusal
    yield from ((line, cells[:width]) for line, cells in waiting)


def is_bare(cells: list[str], width: int) -> bool:
    """It has one value, as a line of text has when a spreadsheet saves it."""
    return width > 1 and sum(map(bool, map(str.strip, cells))) == 1


def _declared_data(delivered: Delivered, rows: Iterator[Row], unit: str) -> Iterator[Row]:
    contract = delivered.contract
    skipped = re.compile("|".join(map(translate, contract.skip_rows)), re.IGNORECASE) if contract.skip_rows else None
    closing, under_the_header = deque[Row](), max((contract.header_rows or 1) - 1, 0)
    last: list[str] = []
    for line, cells in rows:
        text = "".join(cells).strip()
        if not text or (not last and not closing and _RULE.fullmatch(text)):
            continue
        if under_the_header:
            under_the_header -= 1
            if set(kinds(cells)) & {"number", "date"}:
                raise delivered.refused("it looks like data, and `header_rows` makes it a header.", f"{unit} {line}")
        elif isinstance(contract.footer, str) and text.startswith(contract.footer):
            deque(rows, maxlen=0)  # The rest is read, so that it is counted.
            return
        elif not (skipped and any(skipped.match(cell.strip()) for cell in cells)):
            closing.append((line, cells))
            if len(closing) > (contract.footer if isinstance(contract.footer, int) else 0):
                last = closing[0][1]
                yield closing.popleft()
    for line, cells in closing:
        if kinds(cells) == kinds(last) and len(set(kinds(last))) > 1 and not re.match(TOTALS_LABEL, cells[0]):
            cause = (
                "it looks like data, and `footer` would drop it. Give `footer` the text that the footer begins with."
            )
            raise delivered.refused(cause, f"{unit} {line}")


def _closing(
    delivered: Delivered, rows: list[Row], width: int, unit: str, after_a_gap: bool, some_are_bare: bool
) -> BadDelivery | None:
    """Why the short or bare rows that end a file are no data, unless they are."""
    (line, cells), short = rows[0], next((row for row in rows if len(row[1]) < width), None)
    text = next(cell.strip() for cell in cells if cell.strip())
    is_words = kinds([text]) == ["words"] and (" " in text or ":" in text or bool(re.match(TOTALS_LABEL, text)))
    looks_it = after_a_gap or (is_words and (width > 2 or short is not None) and not some_are_bare)
    if (
        delivered.contract.footer == 0
        or not looks_it
        or (len(rows) == 1 and short and not after_a_gap and _is_a_stump(cells))
    ):
        return short and _ragged(delivered, f"{unit} {short[0]}", len(short[1]), width, "Was it cut short?")
    start = re.split(r"\d", text)[0][:30].strip()
    footer = start if len(start) > 2 and may_quote(delivered.contract, None, start) else len(rows)
    setting = f'`footer: "{footer}"`' if isinstance(footer, str) else f"`footer: {footer}`"
    cause = f"the table ends, and a footer follows. Say so: {setting}."
    return delivered.refused(cause + ("" if short else " If it is data: `footer: 0`."), f"{unit} {line}", footer=footer)


def _is_a_stump(cells: list[str]) -> bool:
    return len(cells) > 1 and not re.match(TOTALS_PHRASE, cells[0]) and not cells[0].strip().endswith(":")


def _heading(delivered: Delivered, place: str, cells: list[str], width: int) -> BadDelivery:
    """For a short row in the middle of a table."""
    text = cells[0].strip()
    if not is_bare(cells, width) or kinds([text]) != ["words"] or not may_quote(delivered.contract, None, text):
        return _ragged(delivered, place, len(cells), width, "Was it cut short?")
    skipped = [*delivered.contract.skip_rows, re.sub(r"\d+|[][?]", "*", text[:200]) + "*" * (len(text) > 200)]
    hint = (
        f"If it is a heading: `skip_rows: {json.dumps(skipped, ensure_ascii=False)}`. If the table ends, see `footer`."
    )
    return BadDelivery(_ragged(delivered, place, len(cells), width, hint).fault, {"skip_rows": skipped})


def _ragged(delivered: Delivered, place: str, fields: int, width: int, hint: str) -> BadDelivery:
    return delivered.refused(f"the row has {count(fields, 'field')} and the header has {width}. {hint}", place)
