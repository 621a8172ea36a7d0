"""A test's findings as lines of text, the same for a terminal and for pytest, and as a case to paste into tests/."""

import re
from collections.abc import Container, Iterator, Mapping, Sequence
from zoneinfo import ZoneInfo

from dq_assets.core import phrases
from dq_assets.core.names import TableName
from dq_assets.project.yaml_file import quoted
from dq_assets.testkit.results import Breach, CaseResult, Grade, Mismatch, ModelResult, PropertyResult
from dq_assets.testkit.rows import Rows
from dq_assets.testkit.values import as_text

MOST_SHOWN = 20
_NEEDS_NO_QUOTES = re.compile(r"(?!(null|Null|NULL)$)-?\w([\w.+\- ]|:\d)*(?<! )", re.ASCII)


def explain_case(result: CaseResult, zone: ZoneInfo) -> Iterator[str]:
    for breach in result.breaches:
        yield breach.message
        yield from _difference(breach, zone)


def explain_model(result: ModelResult, zone: ZoneInfo) -> Iterator[str]:
    """Properties that fail on the same rows, or go untested for the same reason, are told together."""
    groups: dict[str, list[PropertyResult]] = {}
    for found in result.properties:
        if not found.verdict.ok:
            groups.setdefault(found.case.partition("\n")[2] if found.case else found.message, []).append(found)
    for group in groups.values():
        first = group[0]
        if first.verdict is Grade.UNTESTED:
            yield f"{', '.join(found.name for found in group)}: {first.message}"
        for found in group:
            if found.breach:
                yield f"{found.name}: {found.message}"
                yield from _difference(found.breach, zone)
        if first.case and first.given is not None:
            rows = phrases.count(sum(map(len, first.given.values())), "row")
            yield from ("", f"It takes {rows}. To keep this as a case, paste it into a file in tests/:", "")
            yield from first.case.splitlines()
        yield ""


def shown(value: object, zone: ZoneInfo) -> str:
    """Text that could be taken for NULL, or whose edges would be lost in a table, is quoted."""
    if isinstance(value, str) and (value != value.strip() or value in ("", "NULL")):
        return f'"{value}"'
    return phrases.value(None if value is None else as_text(value, zone))


def padded(table: Sequence[Sequence[str]], right: Container[int] = ()) -> list[list[str]]:
    """Each cell as wide as its column. The columns in `right` are aligned to the right."""
    widths = [max(map(len, cells)) for cells in zip(*table, strict=True)]
    return [[c.rjust(widths[n]) if n in right else c.ljust(widths[n]) for n, c in enumerate(row)] for row in table]


def as_line(cells: Sequence[str]) -> str:
    return f"  {'  '.join(cells)}".rstrip()


def _difference(breach: Breach, zone: ZoneInfo) -> Iterator[str]:
    if not breach.difference:
        return
    listed = breach.difference[:MOST_SHOWN]
    columns = _columns(listed)
    table = [["", *columns]]
    for mismatch in listed:
        for sign, side, row in zip("-+", breach.sides, (mismatch.expected, mismatch.actual), strict=True):
            if row is not None:
                table.append([f"{sign} {side}", *(shown(row[c], zone) if c in row else "" for c in columns)])
        if mismatch.columns:
            table.append(["", *("^" * len(c) if c in mismatch.columns else "" for c in columns)])
    yield from map(as_line, padded(table))
    if more := len(breach.difference) - len(listed):
        yield f"  and {more:,} more"


def _columns(mismatches: Sequence[Mismatch]) -> list[str]:
    """Of a wide table, the first few and those that differ."""
    rows = [row for mismatch in mismatches for row in (mismatch.actual, mismatch.expected) if row]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    differing = {column for mismatch in mismatches for column in mismatch.columns}
    return [c for n, c in enumerate(columns) if len(columns) <= 8 or not differing or n < 3 or c in differing]


def as_case(name: str, model: TableName, given: Mapping[TableName, Rows], zone: ZoneInfo) -> str:
    lines = [f"- name: {as_yaml(name, zone)}", f"  model: {model}", "  given:" if given else "  given: {}"]
    for table, rows in given.items():
        lines.append(f"    {table}:" if rows else f"    {table}: []")
        lines += [f"      - {as_yaml(record, zone)}" for record in rows.records]
    return "\n".join(lines)


def as_yaml(value: object, zone: ZoneInfo) -> str:
    if value is None:
        return "null"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(key, zone)}: {as_yaml(item, zone)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        # In a list, a plain `null` is read as that word.
        return "[" + ", ".join('!!null ""' if item is None else as_yaml(item, zone) for item in value) + "]"
    text = as_text(value, zone)
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else quoted(text)
