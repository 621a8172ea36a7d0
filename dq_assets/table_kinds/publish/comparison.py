"""The tables in a `publish` database, against the versions that were copied there."""

from collections.abc import Iterator, Mapping
from functools import cached_property

from dq_assets.core.days import Day
from dq_assets.core.sql import Sql, day_in, names, sql
from dq_assets.engines.databases.copies import STATUS_COLUMNS, STATUS_TABLE, StatusRow, Writer
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.pipeline.connections import local_engine
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.verifications import Repair
from dq_assets.state.versions import Version
from dq_assets.storage.snapshot import Snapshot
from dq_assets.table_kinds.publish.tables import Destination
from dq_assets.table_kinds.publish.target import status_of, writer_of
from dq_assets.verification.comparisons.base import Comparison, NotComparable, added_up
from dq_assets.verification.findings import Difference
from dq_assets.verification.rows import Sides, describe
from dq_assets.verification.turns import WHOLE, Span, in_batches

ROWS_AT_ONCE = 2_000_000
"""Rows are read back through a temporary file, and within the connection's `timeout`."""


class PublishedCopies(Comparison[Destination]):
    against = "the tables that were copied"

    def rows_read(self) -> Mapping[Day, int]:
        return added_up(_rows_by_day(version.snapshots.rows) for version in self._copied)

    def differences(self, span: Span) -> Iterator[Difference]:
        if not (result := self.run.result_of(self.table.name)) or not result.status.ok:
            raise NotComparable("its tables, since the last run could not bring them up to date")
        with local_engine(self.run.project) as engine:
            writer = writer_of(self.table, self.run, engine)
            yield from self._of_statuses(writer, engine)
            for version in self._copied:
                snapshot = version.snapshots.rows
                if _day_column(snapshot):
                    for batch in in_batches(span, snapshot.days, ROWS_AT_ONCE):
                        yield from self._of_table(version, batch, writer, engine)
                elif None in span:
                    yield from self._of_table(version, WHOLE, writer, engine)

    def _of_statuses(self, writer: Writer, engine: DuckDBEngine) -> Iterator[Difference]:
        """Readers go by these rows, and so does the choice of the days to copy."""
        with writer.read_back(STATUS_TABLE, STATUS_COLUMNS, Sql("true")) as found:
            rows = engine.rows(sql("select {c} from {r}", c=names(STATUS_COLUMNS), r=found)) if found else []
        statuses, results = [StatusRow(*row) for row in rows], self.run.state.results.latest()
        for version in self._copied:
            expected = status_of(version, self.run)
            has_run_since = version.table in results and results[version.table].id > results[self.table.name].id
            has_moved_on = has_run_since or version.number != self.run.served(version.table).number
            fields = ("version", "row_count") if has_moved_on else StatusRow._fields
            its_rows = [row for row in statuses if row.table_name == version.table]
            if len(its_rows) != 1 or any(getattr(its_rows[0], one) != getattr(expected, one) for one in fields):
                message = f"{self.table.schema}.{STATUS_TABLE} does not say of {version.table} what dq wrote there"
                yield Difference(message, Repair(rebuild=True))

    def _of_table(self, version: Version, span: Span, writer: Writer, engine: DuckDBEngine) -> Iterator[Difference]:
        snapshot, copy = version.snapshots.rows, f"{self.table.schema}.{version.table.name}"
        rows, day = (
            ParquetRelation(engine, self.run.project.warehouse.locate(version.table), snapshot),
            _day_column(snapshot),
        )
        expected = rows.on(span.among(snapshot.days)) if day else rows.all()
        with writer.read_back(version.table.name, snapshot.columns, span.condition(day_in(day))) as found:
            if found is None:
                yield Difference(f"{copy} is gone, or has other columns than {version.table}", Repair(rebuild=True))
                return
            sides = Sides(engine, found, expected, snapshot.columns, day)
            if differing := sides.differing_days():
                message, days = f"{copy} differs from {version.table}: {describe(differing)}", frozenset(differing)
                # A day that the table lacks may be one that Python cannot name, such as `infinity`.
                repair = Repair(days=days) if not day or days <= snapshot.days.keys() else Repair(rebuild=True)
                yield Difference(message, repair, days=days, sample=sides.sample(differing))

    @cached_property
    def _copied(self) -> list[Version]:
        copied = {table: n for table, n in self.served.provenance.inputs.items() if table in self.table.carries}
        return [version for table, number in copied.items() if (version := self.run.record.version(table, number))]


COMPARISON = PublishedCopies


def _day_column(snapshot: Snapshot) -> str | None:
    """A bronze table is sliced by delivery."""
    return snapshot.sliced_by if snapshot.columns.get(snapshot.sliced_by or "") == "DATE" else None


def _rows_by_day(snapshot: Snapshot) -> Mapping[Day, int]:
    return snapshot.days if _day_column(snapshot) else {None: snapshot.rows}
