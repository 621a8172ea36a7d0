"""Find the rows that add up other rows: totals and subtotals, with a label or without. They would count twice."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from dq_assets.core.phrases import count
from dq_assets.core.sql import Sql, all_of, any_of, join, name, sql
from dq_assets.ingest import numbers
from dq_assets.ingest.cells import Cells, Delivered, cell
from dq_assets.ingest.spellings import NULL_WORDS, TOTALS_LABEL, TOTALS_PHRASE, TOTALS_STEMS, kinds
from dq_assets.ingest.values import trimmed

MOST_COLUMNS, MOST_SUSPECTS, MOST_GROUPS = 80, 5000, 200
ROUNDING = 0.001
"""A report rounds each row, so a labelled total may be off by this share."""
_BEYOND_DOUBT = r"(?i)^\s*(totals?\s*:\s*\S|(grand|sub)[ -]?totals?\b)"


@dataclass(frozen=True)
class Sums:
    rows: int
    amounts: Sequence[float]

    def since(self, earlier: "Sums") -> "Sums":
        return Sums(self.rows - earlier.rows, [a - b for a, b in zip(self.amounts, earlier.amounts, strict=True)])


@dataclass(frozen=True)
class Suspect:
    number: int
    label: str
    stands_apart: bool
    """It is empty in a column of labels that every ordinary row fills."""
    amounts: Sequence[float | None]
    before: Sums
    """Of the ordinary rows above it."""

    def adds_up(self, groups: Sequence[Sums]) -> int:
        """The most rows of which one of its amounts is the sum."""
        slack = ROUNDING if re.match(TOTALS_LABEL, self.label) else 1e-11
        matching = (
            group.rows
            for group in groups
            for ours, theirs in zip(self.amounts, group.amounts, strict=True)
            if ours and abs(ours - theirs) <= slack * abs(ours)
        )
        return max(matching, default=0)


def without_totals(db: duckdb.DuckDBPyConnection, delivered: Delivered, cells: Cells) -> Cells:
    """Drops a row that surely is one, and refuses the file for one that may be."""
    if not cells.grid or delivered.contract.totals == "keep" or not _may_have_any(cells):
        return cells
    suspects, everything = _suspects(db, cells)
    sure, doubtful = _judge(suspects, everything)
    if doubtful and delivered.contract.totals != "drop":
        cause = "it may be a total of other rows. Say `totals: drop` to leave such rows out, or `totals: keep`."
        raise delivered.refused(cause, *cells.places(doubtful[:1]), totals="drop")
    if not (dropped := sorted(sure + doubtful)):
        return cells
    return replace(
        cells,
        relation=sql("(select row_number() over () as dq_row, * from {r})", r=cells.relation),
        is_data=sql("dq_row not in ({rows})", rows=join(dropped)),
        not_data=cells.not_data + len(dropped),
        left_out=(f"{count(len(dropped), 'row')} of totals, from {cells.places(dropped[:1])[0]}",),
    )


def _judge(suspects: Sequence[Suspect], everything: Sums) -> tuple[list[int], list[int]]:
    """The rows that surely are totals, and those that may be. A label alone, or a sum alone, happens by chance."""
    nothing = everything.since(everything)
    sure, doubtful, lone = list[int](), list[int](), list[Suspect]()
    for at, row in enumerate(suspects):
        above = [row.before.since(other.before) for other in suspects[max(at - MOST_GROUPS, 0) : at]]
        below = [other.before.since(row.before) for other in suspects[at + 1 : at + 2]]
        summed = row.adds_up([*above, *below, row.before.since(nothing), everything.since(row.before), everything])
        plainly = bool(re.match(TOTALS_LABEL, row.label))
        closes = row.before.rows == everything.rows
        if re.match(_BEYOND_DOUBT, row.label) or (summed and row.stands_apart and (plainly or summed > 1)):
            sure.append(row.number)
        elif summed > 1:
            (sure if plainly else doubtful).append(row.number)
        elif summed and (row.label or row.stands_apart):
            lone.append(row)
        elif (plainly and (closes or row.stands_apart) and any(row.amounts)) or (
            row.label and closes and row.stands_apart
        ):
            doubtful.append(row.number)
    if sure:  # In a report that has totals, these are the subtotals of groups.
        labelled = {row.number for row in suspects if row.label}
        sure += [row.number for row in lone] + [number for number in doubtful if number in labelled]
        return sure, [number for number in doubtful if number not in labelled]
    return sure, doubtful + [row.number for row in lone if everything.rows == 1 or re.match(TOTALS_LABEL, row.label)]


def _suspects(db: duckdb.DuckDBPyConnection, cells: Cells) -> tuple[list[Suspect], Sums]:
    columns = [trimmed(cell(n)) for n in range(min(len(cells.headers), MOST_COLUMNS))]
    blanks = join(("", *NULL_WORDS))
    texts = join(
        sql("case when {c} not in ({b}) then {c} end as {n}", c=column, b=blanks, n=cell(n))
        for n, column in enumerate(columns)
    )
    numbered = sql("(select row_number() over () as n, {t} from {r})", t=texts, r=cells.relation)
    every = [cell(n) for n in range(len(columns))]
    rows = sql("(select * from {r} where coalesce({c}) is not null)", r=numbered, c=join(every))
    amounts, labels = _amounts_and_labels(db, rows, every)
    label = sql("list_filter([{c}], lambda v: regexp_matches(v, {p}))[1]", c=join(every), p=TOTALS_PHRASE)
    bare = all_of(sql("{c} is null", c=column) for column in labels) if labels else Sql("false")
    values = [name(f"a{n}") for n in range(len(amounts))]
    parsed = (sql("{a} as {v}", a=amount, v=value) for amount, value in zip(amounts, values, strict=True))
    chosen = join([sql("{label} as label, {label} is not null or {bare} as odd", label=label, bare=bare), *parsed])
    apart = any_of(
        sql("{c} is null and count_if({c} is null and not odd) over () = 0", c=c) for c in [*labels, every[0]]
    )
    sums = [Sql("count_if(not odd)"), *(sql("sum({v}) filter (not odd)", v=value) for value in values)]
    above, overall = (join(sql(f"{{s}} over ({over})", s=s) for s in sums) for over in ("order by n", ""))
    query = (
        "select n, coalesce(label, ''), {apart}, [{values}]::double[], [{above}]::double[], [{overall}]::double[]"
        " from (select *, {chosen} from {rows}) qualify odd order by n limit {most}"
    )
    parts = {"apart": apart, "values": join(values), "above": above, "overall": overall, "chosen": chosen}
    found = db.execute(sql(query, rows=rows, most=MOST_SUSPECTS, **parts)).fetchall()

    def as_sums(counted: Sequence[float | None]) -> Sums:
        return Sums(int(counted[0] or 0), [amount or 0 for amount in counted[1:]])

    suspects = [Suspect(n, label, apart, own, as_sums(before)) for n, label, apart, own, before, _ in found]
    return suspects, as_sums(found[0][-1] if found else [0])


def _amounts_and_labels(db: duckdb.DuckDBPyConnection, rows: Sql, columns: list[Sql]) -> tuple[list[Sql], list[Sql]]:
    """The columns that are mostly numbers, read with each decimal mark that fits; and the others."""
    top = db.execute(sql("select {c} from {r} limit 500", c=join(columns), r=rows)).fetchall()
    amounts, labels = [], []
    for column, values in zip(columns, zip(*top, strict=True), strict=False):
        found = kinds([value for value in values if value])
        if found.count("number") * 2 > len(found):
            text = sql("regexp_replace({t}, {gaps}, '', 'g')", t=numbers.bare(column, ()), gaps="[ '’\u00a0\u202f]")
            marks = (
                [(".", ","), (",", ".")] if any(re.search("[.,]", value or "") for value in values) else [(".", ",")]
            )
            amounts += [sql("try_cast({n} as double)", n=numbers.plain(text, *pair)) for pair in marks]
        elif found:
            labels.append(column)
    return amounts, labels


def _may_have_any(cells: Cells) -> bool:
    """This spares nearly every file the queries."""
    unlabelled = (kinds(row) for row in cells.ends)
    if any("number" in row and {"number"} < set(row) <= {"number", "", "null"} for row in unlabelled):
        return True
    return cells.text is not None and _mentions_totals(cells.text)


def _mentions_totals(text: Path) -> bool:
    with text.open(encoding="utf-8", errors="ignore") as file:
        file.readline(1 << 20)
        while block := (file.read(1 << 20) + file.readline(1 << 20)).lower():
            if any(stem in block for stem in TOTALS_STEMS) and re.search(_A_CELL_OF_TOTALS, block):
                return True
    return False


_A_CELL_OF_TOTALS = "|".join(rf"{stem}(?:s|e|en|summe|betrag)?\b" for stem in TOTALS_STEMS)
