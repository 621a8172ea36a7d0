"""A source that is pulled with a cursor, against its database: rows behind the cursor that never came."""

import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

from dq_assets.core import phrases, quoting
from dq_assets.core.days import Day
from dq_assets.core.deliveries import PULLED
from dq_assets.core.results import Sample
from dq_assets.core.sql import join, name, sql
from dq_assets.engines.duck_calls import parquet
from dq_assets.engines.queries import as_sample
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Bronze
from dq_assets.state.verifications import Repair
from dq_assets.verification.comparisons.base import Comparison, OptsOut
from dq_assets.verification.findings import REPAIR, Difference
from dq_assets.verification.rows import ROWS_SHOWN
from dq_assets.verification.turns import Span, share_may_scan

if TYPE_CHECKING:
    from dq_assets.ingest.database.changed_rows import ChangedRows

_NO_LONGER_USED = ". Each run now asks for every row, until you change the source's `cursor` or `lookback`"
_MAY_COUNT_TWICE = (
    "Some may be edits of rows that came, which `load: append` would count twice. If rows are edited there, give the"
    " source a `key` and `load: merge`. To take them all in: dq run --full-refresh"
)


class MissedRows(Comparison[Bronze]):
    against = "its database"

    @classmethod
    def of(cls, table: Bronze, run: Run, thorough: bool) -> Self | None:
        if not (database := table.source.database) or not database.cursor:
            return None
        return cls(table, run) if thorough or share_may_scan(run.project, database.url.get_secret_value()) else None

    def rows_read(self) -> Mapping[Day, int]:
        return {None: self.served.snapshots.rows.rows}

    def differences(self, span: Span) -> Iterator[Difference]:
        from dq_assets.ingest.database.pulling import Pulling

        run, database = self.run, self.table.source.database
        assert database
        pulling = Pulling(self.table, database, run.state, run.project.warehouse, run.now, ())
        with pulling.missed(run.project.folder) as found:
            if found is None:
                raise OptsOut("its database, since the next pull asks for every row")
            missed, scratch = found
            rows, sample = self._less_the_erased(missed, scratch) if missed.rows else (0, ())
            may_restate = bool(rows) and missed.may_restate()
        if rows:
            message = f"{database.origin} has {phrases.count(rows, 'row')} behind the cursor `{database.cursor}`"
            yield Difference(
                f"{message} that never came{'' if may_restate else _NO_LONGER_USED}",
                Repair(pull_everything=not may_restate),
                _MAY_COUNT_TWICE if may_restate else REPAIR,
                sample=sample,
            )

    def _less_the_erased(self, missed: "ChangedRows", scratch: Path) -> tuple[int, Sample]:
        """How many there are, and the keys of some. The database may still have rows that dq has erased."""
        from dq_assets.ingest.erasing.matching import ErasedRows
        from dq_assets.ingest.erasing.rewriting import rewrite
        from dq_assets.ingest.headers import Names
        from dq_assets.pipeline.keeping_out import erasures_of

        source, file, kept = self.table.source, scratch / "missed.parquet", scratch / "kept.parquet"
        missed.write(file, path := f"{PULLED}{file.name}")
        if erasures := erasures_of(self.table, self.run.record.decisions(self.table.name.in_layer("silver"))):
            erased = ErasedRows.on_record(self.run.state.stand_in_key(), source.stored_columns, erasures, sys.maxsize)
            file = kept if erased.hashes and rewrite(missed.db, file, path, source.contract, erased, kept) else file
        rows, contract = parquet([str(file)]), Names(source.contract)
        [(count,)] = missed.db.execute(sql("select count(*) from {r}", r=rows)).fetchall()
        wanted = (*source.key, source.event_time)
        shown = {
            header: column for header in missed.headers if (column := contract.column(header)) and column in wanted
        }
        query = sql("select {c} from {r} order by all limit {n}", c=join(map(name, shown)), r=rows, n=ROWS_SHOWN)
        some = missed.db.execute(query).fetchall() if shown else []
        return count, quoting.current().sample(as_sample(list(shown.values()), some))
