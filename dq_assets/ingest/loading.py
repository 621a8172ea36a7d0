"""Read one archived delivery into a bronze file, and measure it on the way."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from dq_assets.core import phrases
from dq_assets.core.deliveries import READER, Delivery, Fault, LoadStats
from dq_assets.core.names import DAY, DELIVERY, LOADED_AT, SOURCE_FILE
from dq_assets.core.sql import Sql, literal, name, names, sql
from dq_assets.engines.duck_calls import parquet
from dq_assets.ingest import formats
from dq_assets.ingest.cells import BadDelivery
from dq_assets.ingest.reader import convert
from dq_assets.project.source import SourceSettings
from dq_assets.relations.keys import null_key
from dq_assets.storage.archive import archive_path
from dq_assets.storage.warehouse import Warehouse

FIRST_DAY, LAST_DAY = date(100, 1, 1), date(9899, 12, 31)
"""A century inside what Python can hold, which is more than any window or baseline reaches."""


@dataclass(frozen=True)
class LoadJob:
    warehouse: Warehouse
    source_name: str
    source: SourceSettings
    delivery: Delivery
    target: str
    """Within the warehouse."""


@dataclass(frozen=True)
class Loaded:
    stats: LoadStats
    size: int = 0
    suspect_keys: bool = False
    """Some key is NULL, or two rows' keys hash alike."""


def load(db: duckdb.DuckDBPyConnection, job: LoadJob) -> Loaded:
    source, delivery, warehouse = job.source, job.delivery, job.warehouse
    added = {
        DAY: sql("cast({t} as date)", t=name(source.event_time) if source.event_time else None),
        SOURCE_FILE: _in_every_row(delivery.path),
        LOADED_AT: literal(delivery.seen),
        DELIVERY: _in_every_row(delivery.content),
    }
    warehouse.cache.mkdir(parents=True, exist_ok=True)
    with (
        warehouse.folder.local(archive_path(job.source_name, delivery.content)) as file,
        TemporaryDirectory(prefix="tmp", dir=warehouse.cache) as scratch,
    ):
        target = Path(scratch, "rows.parquet")
        try:
            converted = convert(db, file, delivery.path, source.contract, added, str(target))
        except BadDelivery as bad:
            return Loaded(LoadStats(schema_fault=bad.fault, reader=READER))
        stats = LoadStats(
            new_columns=converted.new_columns,
            left_out=converted.left_out,
            currencies=converted.currencies,
            line_break=converted.line_break,
            cut_short=converted.cut_short,
            not_data=converted.not_data,
            erased=converted.erased,
            erased_and_new=converted.erased_and_new,
            encoding=source.encoding if formats.is_plain_text(file, delivery.path) else "",
            reader=READER,
        )
        if converted.written is None:
            return Loaded(stats)
        rows = parquet([str(target)])
        counts = db.execute(sql("select {d}, count(*) from {r} group by 1 order by 1", d=name(DAY), r=rows)).fetchall()
        if fault := _day_fault(counts, source.event_time, delivery.path):
            return Loaded(LoadStats(schema_fault=fault, reader=READER))
        stats = replace(stats, rows=converted.written.rows, days={day: n for day, n in counts if day})
        suspect = bool(source.key) and _suspect_keys(db, rows, source)
        warehouse.folder.put(target, job.target)
    return Loaded(stats, converted.written.size, suspect)


def _in_every_row(text: str) -> Sql:
    """Parquet gets the same text either way, but DuckDB writes an enum without hashing it for each row."""
    return sql("cast({text} as enum({text}))", text=text)


def _suspect_keys(db: duckdb.DuckDBPyConnection, rows: Sql, source: SourceSettings) -> bool:
    identity = names([*source.key, *filter(None, [source.latest_by])])
    query = "select count_if({null}) > 0 or count(distinct hash({identity})) < count(*) from {r}"
    [(suspect,)] = db.execute(
        sql(query, null=null_key(source.key, source.nullable_key), identity=identity, r=rows)
    ).fetchall()
    return bool(suspect)


def _day_fault(counts: Iterable[tuple[date | str | None, int]], column: str | None, path: str) -> Fault | None:
    """An event time at either end of the calendar is a placeholder, and no day can be counted back or on from it.

    `counts` has the rows of each day. DuckDB gives a day as text if Python cannot hold it.
    """
    odd = [(day, rows) for day, rows in counts if isinstance(day, str) or (day and not FIRST_DAY <= day <= LAST_DAY)]
    if not odd:
        return None
    rows = sum(rows for _, rows in odd)
    return Fault(
        f"{path}, column {column}: {phrases.count(rows, 'row is', 'rows are')} dated at an end of the calendar, such"
        f" as {odd[0][0]}. If that stands for no date, list it in the column's `null_values`, as the file writes it.",
        rows,
    )
