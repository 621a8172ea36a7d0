"""Repairs of what releases 1.0 and 2.0 built. Only the first build of such a table imports this module.

They are not part of the state's migration, because they can change rows, and so must pass the gate.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from dq_assets.checks.context import CheckContext
from dq_assets.checks.kinds.unique.overlaps import counted_twice
from dq_assets.core import phrases
from dq_assets.core.accounts import Doubt
from dq_assets.core.days import Day
from dq_assets.core.deliveries import READER, Delivery, Fault, Load, LoadStats
from dq_assets.core.sql import any_of, day_in, name, sql
from dq_assets.engines.duck_calls import open_duckdb
from dq_assets.engines.types import FLOATS
from dq_assets.ingest import dates, formats
from dq_assets.ingest.formats.parquet import int96_columns
from dq_assets.load_modes.base import DeliveredRows
from dq_assets.pipeline.builders.build import Build
from dq_assets.pipeline.builders.staged import ReadDeliveries
from dq_assets.pipeline.planning.bronze import BronzePlan
from dq_assets.pipeline.planning.silver import SilverPlan
from dq_assets.project.tables import Bronze
from dq_assets.storage.archive import archive_path
from dq_assets.storage.snapshot import DataFile

REPORT_BYTES = 2_000_000
"""Files that are laid out for people are small. Of a larger one, only the end is searched for totals."""
ENDING_BYTES = 64_000
READER_OF_2_0 = 2


def read_again(
    plan: BronzePlan, build: Build, result: ReadDeliveries, read: Callable[[Sequence[Delivery]], ReadDeliveries]
) -> dict[str, LoadStats]:
    """Adds to `result` what an older reader misread, and gives the stats of what it read rightly."""
    outdated = plan.read_by_an_older_reader
    confirmed = {delivery.content: replace(plan.known[delivery.content], reader=READER) for delivery in outdated}
    by_2_0 = {d.content: d for d in outdated if plan.known[d.content].reader == READER_OF_2_0}
    doubted = [d for d in outdated if d.content not in by_2_0 and _may_have_been_misread(plan.table, build, d)]
    doubted += [d for d in by_2_0.values() if _may_have_lost_rows(plan.table, d, plan.known[d.content])]
    again = read(doubted)
    for content, stats in again.stats.items():
        file = again.files.get(content)
        if not _reads_differently(build, content, file):
            confirmed[content] = stats
        elif content in by_2_0:
            result.stats[content] = _asking_first(by_2_0[content].path, plan.known[content], stats)
        else:
            result.stats[content] = replace(stats, revised=True)
            if file:
                result.files[content] = file
    return confirmed


def _may_have_been_misread(table: Bronze, build: Build, delivery: Delivery) -> bool:
    """Release 1.0 could misread totals, stated zones and INT96 timestamps."""
    source = table.source
    archived = build.run.project.warehouse.folder.local(archive_path(table.name.name, delivery.content))
    times = {title: column for title, column in source.columns.items() if column.type == "timestamp"}
    for title, column in times.items():
        stated = any(dates.with_stated_zone(column, header).timezone for header in (title, *column.other_headers))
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


def _reads_differently(build: Build, content: str, file: DataFile | None) -> bool:
    served = build.staging.rows.relation(build.plan.served.snapshots.rows)
    query, digest = "select count(*), {digest} from {rows}", served.engine.digest(list(served.columns))
    sides = served.of_slices({content}), served.of_files([file] if file else [])
    before, after = (served.engine.row(sql(query, digest=digest, rows=rows)) for rows in sides)
    return before != after


def _may_have_lost_rows(table: Bronze, delivery: Delivery, stats: LoadStats) -> bool:
    """Release 2.0 took some rows for totals by their label alone, and did not count the rows that it left out."""
    if delivery.pulled or formats.EXTENSIONS.get(formats.extension(delivery.path)) == "parquet":
        return False
    source = table.source
    return bool(delivery.size <= REPORT_BYTES or stats.left_out or source.footer or source.skip_rows)


def _asking_first(path: str, before: LoadStats, now: LoadStats) -> LoadStats:
    """What stands for a file that now gives other rows. It holds the source, so no served row changes unannounced."""
    if now.schema_fault:
        return now
    message = (
        f"{path}: an earlier release read it otherwise. It gave {phrases.count(before.rows, 'row')}, and now gives"
        f" {now.rows:,}{' with other values' * (now.rows == before.rows)}. To serve those: dq run --full-refresh"
    )
    return LoadStats(
        schema_fault=Fault(message, remedy="Look at the file, and then: dq run --full-refresh"), reader=READER
    )


def doubts_after_2_0(
    plan: SilverPlan, build: Build, delivered: DeliveredRows, context: CheckContext, rows_change: bool
) -> Iterator[Doubt]:
    """For a table that release 2.0.0 built, which kept no accounts."""
    if rows_change and (moved := plan.moved(delivered.loads)):
        files = phrases.some([load.path for load in moved], separator=", ")
        message = f"{files} came late or again, and had overruled later files. Those now count, so served rows change"
        yield Doubt(message, "If the late file was meant to win, deliver its rows under a new name", files, False)
    elif rows_change and not (plan.edited or plan.withdrawn) and (back := _counting_again(plan, delivered)):
        files = phrases.some([load.path for load in back], separator=", ")
        message = f"the last release left out {files} because of a copy or another name. Served rows change"
        yield Doubt(message, "If those rows should not count, reject that file", files, False)
    readings = build.run.state.deliveries.readings(plan.table.name.name)
    for delivery in plan.record.deliveries(plan.bronze.table):
        reading = readings.get(delivery.content)
        if delivery.dismissed and reading and not reading.settled and delivery.content not in plan.rejected:
            message = (
                f"{delivery.path} of {delivery.landed:%Y-%m-%d} was never loaded, and its records have not come again"
            )
            yield Doubt(message, "Have the sender deliver them", delivery.content, blocks=False)
    source = plan.table.source
    if source.load_traits.appends and not source.key and not source.same_day:
        yield from counted_twice(context)


def _counting_again(plan: SilverPlan, delivered: DeliveredRows) -> list[Load]:
    """The loads that the served version knew and left out, and that count now."""
    served, fresh = plan.served.provenance.silver, {load.content for load in plan.fresh}
    left_out = {pair.old for pair in served.replacements or () if pair.whole and pair.new not in fresh}
    if served.parts:
        left_out = served.taken_in.keys() - served.parts
    return [load for load in delivered.active.loads if load.content in left_out and load.content not in fresh]


def days_with_nan(served: CheckContext) -> set[Day]:
    """Release 1.0 let NaN and infinity past a check that quarantines."""
    floats = [column for column, kind in served.rows.columns.items() if kind in FLOATS]
    odd = any_of(sql("abs({c}) >= {inf}", c=name(column), inf=float("inf")) for column in floats)
    query = sql("select distinct {d} from {r} where {o}", d=day_in(served.day_column), r=served.rows.all(), o=odd)
    return {day for (day,) in served.engine.rows(query)} if floats else set()
