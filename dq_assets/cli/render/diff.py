"""Print what `dq diff` found."""

import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import asdict
from typing import Any
from zoneinfo import ZoneInfo

import typer

from dq_assets.cli.output import plain, print_json, print_paragraph
from dq_assets.core import phrases
from dq_assets.testkit.comparison import RowChange
from dq_assets.testkit.diff.changes import Figures, TableDiff
from dq_assets.testkit.values import alike, as_json_row
from dq_assets.testkit.wording import as_line, padded, shown

Grid = list[list[str]]

_COLOURS = {"+": "green", "-": "red", "~": "yellow"}
_MOST_COLUMNS = 8


def as_text(tables: Sequence[TableDiff], ref: str, zone: ZoneInfo) -> None:
    for table in tables:
        typer.echo(f"{typer.style(table.table, bold=True)} ({table.why})")
        for sentence in _sentences(table):
            print_paragraph(sentence)
        _print_grid(_figures(table, ref), right=(1, 2, 3))
        _print_grid(_rows(table, zone))
        if more := table.rows.rows - len(table.rows.listed):
            typer.echo(f"  and {more:,} more; --limit lists them")
        typer.echo()
    typer.echo(plain(_verdict(tables, ref)))


def as_markdown(tables: Sequence[TableDiff], ref: str, zone: ZoneInfo) -> None:
    typer.echo(f"## dq diff\n\n{_escaped(_verdict(tables, ref))}")
    for table in tables:
        typer.echo(f"\n### `{table.table}` ({table.why})\n")
        typer.echo("\n".join(f"- {_escaped(sentence)}" for sentence in _sentences(table)))
        if figures := _figures(table, ref):
            typer.echo(f"\n{_markdown_table(figures, '--:')}")
        if rows := _rows(table, zone):
            title = f"{len(table.rows.listed):,} of {phrases.count(table.rows.rows, 'row')}"
            typer.echo(f"\n<details><summary>{title}</summary>\n\n{_markdown_table(rows, '---')}\n\n</details>")


def as_json(tables: Sequence[TableDiff], ref: str, zone: ZoneInfo) -> None:
    def figures(side: Figures | None) -> object:
        return side and {**asdict(side), "totals": as_json_row(side.totals, zone)}

    def row(change: RowChange) -> object:
        return {"before": as_json_row(change.before, zone), "after": as_json_row(change.after, zone)}

    described = [
        {
            "table": table.table,
            "why": table.why,
            "differs": table.differs,
            "error": table.error or None,
            "key": table.key,
            "before": figures(table.before),
            "after": figures(table.after),
            "added": table.rows.added,
            "removed": table.rows.removed,
            "changed": table.rows.changed,
            "rows": [*map(row, table.rows.listed)],
        }
        for table in tables
    ]
    print_json({"against": ref, "tables": described})


def _print_grid(grid: Grid, right: Container[int] = ()) -> None:
    if grid:
        header, *rows = padded([[plain(cell) for cell in row] for row in grid], right)
        typer.secho(f"\n{as_line(header)}", bold=True)
        for row in rows:
            typer.secho(as_line(row), fg=_COLOURS.get(row[0]))


def _verdict(tables: Sequence[TableDiff], ref: str) -> str:
    if differing := sum(table.differs for table in tables):
        return f"{phrases.count(differing, 'table differs', 'tables differ')} from {ref}."
    why = "the change gives the same rows" if tables else "nothing that decides a table's rows has changed"
    return f"No difference from {ref}: {why}."


def _sentences(table: TableDiff) -> Iterator[str]:
    rows = table.rows
    if table.error:
        yield table.error
        return
    yield f"{phrases.count(rows.added, 'row')} added, {rows.removed:,} removed, {rows.changed:,} changed"
    if rows.by_column:
        yield "changed: " + ", ".join(f"{column} in {phrases.count(n, 'row')}" for column, n in rows.by_column.items())
    if rows.in_common and rows.rows > 1:
        yield f"all of them have {phrases.segment(rows.in_common, rows.in_common.values())}"
    if table.column_changes:
        yield f"columns: {', '.join(table.column_changes)}"


def _figures(table: TableDiff, ref: str) -> Grid:
    if table.error:
        return []
    before, after = (
        {"rows": side.rows, "repeated keys": side.repeated_keys} | {f"sum of {c}": n for c, n in side.totals.items()}
        if side
        else {}
        for side in (table.before, table.after)
    )
    grid = [["", ref, "working tree", "change"]]
    for label in dict.fromkeys([*before, *after]):
        old, new = before.get(label), after.get(label)
        if old is not None or new is not None:
            grid.append([label, *("" if n is None else phrases.number(n) for n in (old, new)), _change(old, new)])
    return grid


def _change(old: Any, new: Any) -> str:
    if old is None or new is None or alike(old, new):
        return ""
    gap = new - old if type(new) is type(old) else float(new) - float(old)
    signed = f"+{phrases.number(gap)}" if gap > 0 else phrases.number(gap)
    return f"{signed} ({float(gap) / abs(float(old)):+.2%})" if old else signed


def _rows(table: TableDiff, zone: ZoneInfo) -> Grid:
    if not table.rows.listed:
        return []
    first, key = table.rows.listed[0], [column.lower() for column in table.key]
    every = list(first.after or first.before or ())
    whole = every[:_MOST_COLUMNS] if table.rows.added or table.rows.removed else []
    columns = [c for c in every if c.lower() in key or c in table.rows.by_column or c in whole or not key]
    grid = [["", *columns]]
    for change in table.rows.listed:
        old, new = change.before or {}, change.after or change.before or {}
        cells = ((f"{shown(old[c], zone)} → " if c in change.columns else "") + shown(new[c], zone) for c in columns)
        grid.append(["~" if change.columns else "+" if change.after else "-", *cells])
    return grid


def _markdown_table(grid: Grid, alignment: str) -> str:
    header, *rows = ([_escaped(cell) for cell in row] for row in grid)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---", *[alignment] * len(header[1:])], *rows))


def _escaped(text: str) -> str:
    """Data must not become markup, nor a link, nor a mention that notifies someone."""
    escaped = re.sub(r"[\\`*\[\]|<>&~$#!]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", plain(text))
    return re.sub(r"@|:(?=//)|(?<=www)\.", r"\g<0>&#8203;", escaped)
