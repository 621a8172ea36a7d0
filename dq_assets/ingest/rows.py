"""The rows of a table that people read: past its header, and short of its footer. For rows that Python parses."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from fnmatch import translate

from dq_assets.core.phrases import count
from dq_assets.ingest.cells import BadDelivery, Delivered
from dq_assets.ingest.closing_rows import is_a_trailer
from dq_assets.ingest.headers import Row
from dq_assets.ingest.quoting import may_quote
from dq_assets.ingest.spellings import TOTALS_LABEL, TOTALS_PHRASE, is_a_rule, kinds

LONGEST_FOOTER = 50
_END_MARK = re.compile(r"\W*(EOF|END|TRAILER)\W*|\x1a")
_SHORT = "Was it cut short? If rows leave out their empty last cells, say `short_rows: pad`."


def has_rules(delivered: Delivered) -> bool:
    contract = delivered.contract
    return bool(contract.footer or contract.skip_rows or contract.short_rows or contract.header_rows not in (None, 1))


def data_rows(delivered: Delivered, rows: Iterable[Row], width: int, unit: str, separator: str = "") -> Iterator[Row]:
    """`rows` follow the header's first row. Each that is given has `width` cells."""
    waiting: list[Row] = []
    after_a_gap = after_a_rule = some_are_bare = False
    last, last_of_the_table = 0, list[str]()
    for line, cells in _declared_data(delivered, iter(rows), unit):
        if is_a_rule(cells) and (width > 1 or not last):
            after_a_rule = bool(last)
            continue
        if delivered.contract.short_rows:
            cells += [""] * (width - len(cells))
        is_long, is_partial = bool("".join(cells[width:]).strip()), len(cells) < width or is_bare(cells, width)
        if after_a_rule and (is_long or is_partial) and delivered.contract.footer != 0:
            raise _footer(delivered, [(line, cells)], unit, is_whole=False)
        if is_long and not delivered.cuts_long_rows:
            hint = f"A value with {separator!r} in it needs quotes."
            raise _ragged(delivered, f"{unit} {line}", len(cells), width, hint)
        after_a_rule = False
        if not waiting:
            after_a_gap, last = 0 < last < line - 1 and "\n" not in "".join(cells), line + "".join(cells).count("\n")
        is_partial |= after_a_gap and is_a_remark(cells, last_of_the_table)
        if is_partial and len(waiting) < LONGEST_FOOTER:
            waiting.append((line, cells))
            continue
        some_are_bare |= bool(waiting)
        for at, held in (*waiting, (line, cells)):
            if len(held) < width:
                raise _heading(delivered, f"{unit} {at}", held, width)
            yield at, held[:width]
        waiting, last, last_of_the_table = [], line + "".join(cells).count("\n"), cells
    if waiting and (refusal := _closing(delivered, waiting, width, unit, after_a_gap, some_are_bare)):
        raise refusal
    yield from ((line, cells[:width]) for line, cells in waiting)


def is_bare(cells: list[str], width: int) -> bool:
    """It has one value, as a line of text has when a spreadsheet saves it."""
    return width > 1 and sum(map(bool, map(str.strip, cells))) == 1


def is_a_remark(cells: list[str], row_of_data: list[str]) -> bool:
    """It has an empty cell, and none of the table's numbers: `Prepared by,finance,`."""
    found = kinds(cells)
    return "" in found and "number" not in found and "number" in kinds(row_of_data) and "date" not in found[:1]


def _declared_data(delivered: Delivered, rows: Iterator[Row], unit: str) -> Iterator[Row]:
    contract = delivered.contract
    skipped = re.compile("|".join(map(translate, contract.skip_rows)), re.IGNORECASE) if contract.skip_rows else None
    closing, under_the_header = deque[Row](), max((contract.header_rows or 1) - 1, 0)
    last: list[str] = []
    for line, cells in rows:
        text = "".join(cells).strip()
        if not text or (not last and not closing and is_a_rule(cells)):
            continue
        if under_the_header:
            under_the_header -= 1
            if set(kinds(cells)) & {"number", "date"}:
                raise delivered.refused("it looks like data, and `header_rows` makes it a header.", f"{unit} {line}")
        elif isinstance(contract.footer, str) and text.startswith(contract.footer):
            if _is_like_data(cells, last):
                cause = "it looks like data, and `footer` would end the table there. Give `footer` a longer text."
                raise delivered.refused(cause, f"{unit} {line}")
            deque(rows, maxlen=0)  # The rest is read, so that it is counted.
            return
        elif not (skipped and any(skipped.match(cell.strip()) for cell in cells)):
            closing.append((line, cells))
            if len(closing) > (contract.footer if isinstance(contract.footer, int) else 0):
                last = last if is_a_rule(closing[0][1]) else closing[0][1]
                yield closing.popleft()
    for line, cells in closing:
        if _is_like_data(cells, last):
            cause = (
                "it looks like data, and `footer` would drop it. Give `footer` the text that the footer begins with."
            )
            raise delivered.refused(cause, f"{unit} {line}")


def _is_like_data(cells: list[str], last: list[str]) -> bool:
    is_labelled = re.match(TOTALS_LABEL, cells[0]) or is_a_trailer(cells, last)
    return kinds(cells) == kinds(last) and len(set(kinds(last))) > 1 and not is_labelled


def _closing(
    delivered: Delivered, rows: list[Row], width: int, unit: str, after_a_gap: bool, some_are_bare: bool
) -> BadDelivery | None:
    """Why the short or bare rows that end a file are no data, unless they are."""
    (_, cells), short = rows[0], next((row for row in rows if len(row[1]) < width), None)
    text = _first_value(cells)
    is_words = kinds([text]) == ["words"] and (" " in text or ":" in text or not re.search(r"\d", text))
    is_odd = is_words and (width > 2 or (short is not None and not text.isalpha())) and not some_are_bare
    looks_it = after_a_gap or is_odd or bool(re.match(TOTALS_LABEL, text) and short) or bool(_END_MARK.fullmatch(text))
    if delivered.contract.footer == 0 or not looks_it or (short and not after_a_gap and _is_a_stump(cells)):
        if short is rows[-1]:  # One short row at the very end is more likely cut off, so `dq init` proposes nothing.
            return _ragged(delivered, f"{unit} {short[0]}", len(short[1]), width, _SHORT)
        return short and _short(delivered, f"{unit} {short[0]}", short[1], width)
    return _footer(delivered, rows, unit, is_whole=True)


def _footer(delivered: Delivered, rows: list[Row], unit: str, is_whole: bool) -> BadDelivery:
    """`rows` are the footer or, unless `is_whole`, its start."""
    line, cells = rows[0]
    text = _first_value(cells)
    start = re.match(r"\W*\d*\D*", text)[0][:30].strip()  # type: ignore[index]
    is_telling = len(start) > 2 and not (is_whole and re.match(r"\W*\d", start))
    footer = start if is_telling and may_quote(delivered.contract, None, start) else len(rows)
    setting = f"`footer: {json.dumps(footer, ensure_ascii=False)}`"
    cause = f"the table seems to end, and a footer to follow. If so, say {setting}. If it is data: `footer: 0`."
    return delivered.refused(cause, f"{unit} {line}", footer=footer)


def _first_value(cells: list[str]) -> str:
    return next(cell.strip() for cell in cells if cell.strip())


def _is_a_stump(cells: list[str]) -> bool:
    """It starts as a row of the table does, and is no sentence that has a comma."""
    is_label = re.match(TOTALS_PHRASE, cells[0]) or (":" in cells[0] and kinds(cells[:1]) == ["words"])
    return len(cells) > 1 and not is_label and not cells[1].startswith(" ")


def _heading(delivered: Delivered, place: str, cells: list[str], width: int) -> BadDelivery:
    """For a short row in the middle of a table."""
    text = cells[0].strip()
    if not is_bare(cells, width) or kinds([text]) != ["words"]:
        return _short(delivered, place, cells, width)
    if not may_quote(delivered.contract, None, text):
        fault = _ragged(delivered, place, len(cells), width, f"{_SHORT} If it is a heading, see `skip_rows`.").fault
        return BadDelivery(fault, {"short_rows": "pad"})
    hint = (
        f"If it is a heading: {skip_rows_setting(delivered, text)}. If it is a row that leaves out its empty cells:"
        " `short_rows: pad`. If the table ends, see `footer`."
    )
    fault = _ragged(delivered, place, len(cells), width, hint).fault
    return BadDelivery(fault, {"skip_rows": skipping(delivered, text)})


def skipping(delivered: Delivered, *texts: str) -> list[str]:
    """The source's `skip_rows`, and patterns for cells like these."""
    patterns = (re.sub(r"\d+|[][?]", "*", text.strip()[:200]) + "*" * (len(text) > 200) for text in texts)
    return list(dict.fromkeys([*delivered.contract.skip_rows, *patterns]))


def skip_rows_setting(delivered: Delivered, *texts: str) -> str:
    return f"`skip_rows: {json.dumps(skipping(delivered, *texts), ensure_ascii=False)}`"


def _short(delivered: Delivered, place: str, cells: list[str], width: int) -> BadDelivery:
    return BadDelivery(_ragged(delivered, place, len(cells), width, _SHORT).fault, {"short_rows": "pad"})


def _ragged(delivered: Delivered, place: str, fields: int, width: int, hint: str) -> BadDelivery:
    return delivered.refused(f"the row has {count(fields, 'field')} and the header has {width}. {hint}", place)
