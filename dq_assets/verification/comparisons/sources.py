"""A source's silver table and its history, against what its load mode makes of all of bronze at once."""

from collections.abc import Iterator
from dataclasses import replace

from dq_assets.core import quoting
from dq_assets.core.names import TableName
from dq_assets.core.sql import Sql, day_in, empty, sql, with_keys
from dq_assets.pipeline.builders.silver import delivered_rows
from dq_assets.pipeline.planning.history import HistoryPlan
from dq_assets.pipeline.planning.silver import SilverPlan
from dq_assets.project.tables import HistoryTable, Silver
from dq_assets.relations.keys import repeated
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.state.verifications import Repair
from dq_assets.verification.comparisons.base import NotComparable, OptsOut
from dq_assets.verification.comparisons.plain_build import PlainBuild
from dq_assets.verification.findings import Difference
from dq_assets.verification.rows import Sides
from dq_assets.verification.turns import Span


class PlainSilver(PlainBuild[Silver]):
    def shortcut_to_blame(self, differing: Sides) -> TableName | None:
        """Bronze, if its key index passes over a file that has the key of a row which differs."""
        key, bronze = self.table.key, self.build.input(self.table.bronze)
        if not self.table.source.load_traits.merges_keys:
            return None
        keys = differing.keys(key)
        indexed = ParquetRelation(bronze.engine, bronze.location, bronze.snapshot)
        near = {file.name for file in indexed.near(key, keys, bronze.snapshot.files)}
        passed_over = bronze.of_files([file for file in bronze.snapshot.files if file.name not in near])
        is_wrong = bronze.engine.rows(sql("select 1 from {r} limit 1", r=with_keys(passed_over, key, keys)))
        return self.table.bronze if is_wrong else None

    def differences(self, span: Span) -> Iterator[Difference]:
        yield from super().differences(span)
        if span.after is None:  # It reads every key, so it is done once in a round.
            yield from self._keys_served_twice()

    def _keys_served_twice(self) -> Iterator[Difference]:
        """A plain build would append them too. It is `unique` that keeps them out, and that asks the key index."""
        source, key = self.table.source, self.table.key
        if not key or not source.load_traits.appends or source.key_window:
            return
        rows = self.run.relation(self.table.name, self.served.snapshots.rows)
        twice = with_keys(rows.all(), key, repeated(rows.contested(key), key))
        query = sql("select distinct {d} from {r}", d=day_in(rows.day_column), r=twice)
        if days := frozenset(day for (day,) in rows.engine.rows(query)):
            yield Difference(
                f"version {self.served.number} has keys that occur more than once",
                Repair(rebuild=True),
                days=days,
                sample=quoting.current().sample(rows.engine.sample(twice)),
            )

    def plain_rows(self, span: Span) -> Iterator[tuple[Span, Sql]]:
        if "key_window" in self.table.shortcuts:
            raise OptsOut("its rows, since `key_window` lets them differ from a plain build")
        plan, mode = self.build.plan, self.table.source.load_mode
        assert isinstance(plan, SilverPlan)
        delivered, _ = delivered_rows(plan, self.build)
        if delivered.active.rebuild or delivered.active.ambiguities:
            raise NotComparable("its rows, since the next run decides afresh which deliveries count")
        days = span.among(delivered.by_day)
        yield span, mode.rebuild(delivered, None).rows_on(days) if days else empty(self.served.snapshots.rows.columns)


class PlainHistory(PlainBuild[HistoryTable]):
    def plain_rows(self, span: Span) -> Iterator[tuple[Span, Sql]]:
        from dq_assets.pipeline.builders.history import history_rows

        plan = self.build.plan
        assert isinstance(plan, HistoryPlan)
        if plan.differing:
            raise NotComparable("its rows, since it has deliveries to catch up with")
        from_nothing = replace(plan, files_lost=True)
        yield span, history_rows(from_nothing, self.build) or empty(self.table.source.history_columns)
