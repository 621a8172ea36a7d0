"""What release 1.0 read is read once more, if it may have been misread: totals, stated zones, INT96 timestamps."""

import os
import re

from dq_assets.core.deliveries import Delivery
from dq_assets.core.sql import sql
from dq_assets.pipeline.builders.build import Build
from dq_assets.project.tables import Bronze
from dq_assets.storage.archive import archive_path
from dq_assets.storage.snapshot import DataFile

REPORT_BYTES = 2_000_000
"""Files that are laid out for people are small. Of a larger one, only the end is searched for totals."""
ENDING_BYTES = 64_000


def may_have_been_misread(table: Bronze, build: Build, delivery: Delivery) -> bool:
    from dq_assets.engines.duck_calls import open_duckdb
    from dq_assets.ingest import dates, formats
    from dq_assets.ingest.formats.parquet import int96_columns

    source = table.source
    archived = build.run.project.warehouse.folder.local(archive_path(table.name.name, delivery.content))
    times = {name: column for name, column in source.columns.items() if column.type == "timestamp"}
    for name, column in times.items():
        stated = any(dates.with_stated_zone(column, header).timezone for header in (name, *column.other_headers))
        if stated or any(dates.zone_in_format(f) or "%Z" in f for f in column.formats or source.formats):
            return True
    if formats.EXTENSIONS.get(formats.extension(delivery.path)) != "parquet":
        if delivery.size <= REPORT_BYTES:
            return True
        with archived as file, file.open("rb") as stream:
            stream.seek(-ENDING_BYTES, os.SEEK_END)
            return bool(re.search(rb"(total|totals|sum)\b", stream.read().lower()))
    if not times or delivery.pulled or delivery.path.lower().endswith(".gz"):
        return bool(times) and not delivery.pulled
    with archived as file, open_duckdb() as db:
        return bool(int96_columns(db, file))


def reads_differently(build: Build, content: str, file: DataFile | None) -> bool:
    served = build.staging.rows.relation(build.plan.served.snapshots.rows)
    query, digest = "select count(*), {digest} from {rows}", served.engine.digest(list(served.columns))
    sides = served.of_slices({content}), served.of_files([file] if file else [])
    before, after = (served.engine.row(sql(query, digest=digest, rows=rows)) for rows in sides)
    return before != after
