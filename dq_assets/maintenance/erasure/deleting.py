"""Write a version's files again without some rows, for the tables that an erasure does not build."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from dq_assets.core.deliveries import Fault
from dq_assets.core.names import DAY, DELIVERY, TableName
from dq_assets.core.sql import (
    Sql,
    all_of,
    any_of,
    join,
    name,
    names,
    one_of,
    sql,
    union,
    where,
    with_keys,
    without_keys,
)
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.ingest.erasing.matching import ErasedRows, ValueOf
from dq_assets.ingest.key_faults import key_fault
from dq_assets.pipeline.builders.build import Build
from dq_assets.pipeline.evaluate import evaluate
from dq_assets.pipeline.run_context import Run
from dq_assets.project.tables import Bronze, Model, Table
from dq_assets.relations.stage import Stage, conform
from dq_assets.state.versions import Version
from dq_assets.storage.snapshot import DataFile, Snapshot


@dataclass(frozen=True)
class RowDeleter:
    source: Bronze
    run: Run
    engine: DuckDBEngine
    erased: ErasedRows

    def matching(self, version: Version, condition: Sql, added: Sql | None = None) -> Version:
        """The next version, which differs on the days of the rows that are deleted or `added`."""
        old, table = version.snapshots, version.table
        rows, changed = self._rewritten(table, old.rows, condition)
        if added:
            files = self._stage(table).write([added], rows.sliced_by)
            rows, changed = rows.with_files([*rows.files, *files]), changed.union(*(file.slices for file in files))
        quarantined = old.quarantined and self._rewritten(table.in_layer("quarantine"), old.quarantined, condition)[0]
        number = version.number + 1
        changed_in = old.changed_in | dict.fromkeys(() if table.traits.has_deliveries else changed, number)
        return replace(
            version, number=number, snapshots=replace(old, rows=rows, quarantined=quarantined, changed_in=changed_in)
        )

    def of_bronze(self, version: Version) -> Version:
        """A day stays among a delivery's days, even with no row left, since it did arrive."""
        condition, gone = self.erased.condition(self.columns_of(version)), dict[str, Counter[object]]()
        rows = where(self._stage(version.table).relation(version.snapshots.rows).all(), condition)
        query = sql("select {c}, count(*) from {r} group by all", c=names([DELIVERY, DAY]), r=rows)
        for content, day, count in self.engine.rows(query):
            gone.setdefault(content, Counter())[day] = count
        loads, erased = [], self.matching(version, condition)
        for load in version.provenance.bronze.loads:
            less, stats = gone.get(load.content, Counter()), load.stats
            days = {day: count - less[day] for day, count in stats.days.items()}
            stats = replace(stats, rows=stats.rows - less.total(), erased=stats.erased + less.total(), days=days)
            if less and stats.key_fault:
                stats = replace(stats, key_fault=self._key_fault(erased, load.content))
            loads.append(replace(load, stats=stats))
        return replace(erased, provenance=version.provenance.with_loads(tuple(loads)))

    def _key_fault(self, bronze: Version, content: str) -> Fault | None:
        """The rows that clashed may be the very ones that have gone."""
        path = next(d.path for d in self.run.record.deliveries(bronze.table) if d.content == content)
        rows = where(self._stage(bronze.table).relation(bronze.snapshots.rows).all(), one_of(name(DELIVERY), [content]))
        return key_fault(self.engine, self.source.source, rows, path)

    def of_kept_history(self, model: Model, build: Build) -> Version:
        """Only the rows that the model now gives otherwise are replaced, so the others stay as they were."""
        version, engine, run = build.plan.served, self.engine, self.run
        columns = version.snapshots.rows.columns
        engine.set_clock(build.plan.clock or run.now)

        def output(versions: Mapping[TableName, Version | None]) -> Sql:
            reads = {t: self._stage(t).relation(v.snapshots.rows).all() for t in model.inputs if (v := versions[t])}
            given = evaluate(model, engine, [reads], columns, apart=False)
            return engine.materialize(conform(given.relations[0], given.columns, columns))

        before = output({table: run.record.version(table, build.plan.used(table)) for table in model.inputs})
        after, key = output(build.plan.inputs), model.key or tuple(columns)
        served, names_them = (
            self._stage(model.name).relation(version.snapshots.rows).all(),
            self._naming(model, version),
        )
        # A row that the model gives no longer, or gave from a record since deleted, shows in no difference.
        earlier = without_keys(where(served, names_them), key, where(after, names_them))
        gone = engine.materialize(union([sql("(from {a} except from {b})", a=before, b=after), earlier], key))
        is_gone = sql(
            "exists (from (select {renamed} from {gone}) as gone where {equal})",
            renamed=join(sql("{c} as {n}", c=name(c), n=name(f"dq_{n}")) for n, c in enumerate(key)),
            gone=gone,
            equal=all_of(
                sql("gone.{n} is not distinct from {c}", c=name(c), n=name(f"dq_{n}")) for n, c in enumerate(key)
            ),
        )
        return self.matching(version, is_gone, added=with_keys(after, key, with_keys(gone, key, served)))

    def naming_the_person(self, table: Table, version: Version) -> Version:
        return self.matching(version, self._naming(table, version))

    def _naming(self, table: Table, version: Version) -> Sql:
        """True of a row that has the value, a copy of an erased key, or something personal of the erased rows."""
        columns, copies, erased = version.snapshots.rows.columns, self._copies(table), self.erased
        stored = {column.lower() for column in columns}

        def value_of(column: str) -> Sql:
            return name(copy) if (copy := copies.get(column.lower())) in stored else Sql("null")

        mentions = (erased.mentioned_in(name(column)) for column in columns)
        personal = (one_of(name(column), erased.personal) for column, kind in columns.items() if kind == "VARCHAR")
        return any_of([erased.with_keys().condition(value_of), *mentions, *personal])

    def columns_of(self, version: Version) -> ValueOf:
        """For the source's own tables. An older version may lack a column."""
        return lambda column: name(column) if column in version.snapshots.rows.columns else Sql("null")

    def _copies(self, table: Table) -> dict[str, str]:
        """For each column of the source, the table's column that is a plain copy of it."""
        if table.bronze == self.source.name:
            return {column.lower(): column.lower() for column in self.erased.columns}
        model = self.run.project.model(table.name)
        if not model or not model.query:
            return {}
        copies: dict[str, str] = {}
        for parent in table.inputs:
            passed = {theirs: ours for ours, theirs in model.query.passed_through(parent).items()}
            of_parent = self._copies(self.run.project.tables[parent])
            copies |= {column: passed[theirs] for column, theirs in of_parent.items() if theirs in passed}
        return copies

    def _rewritten(self, table: TableName, snapshot: Snapshot, condition: Sql) -> tuple[Snapshot, set[str]]:
        stage, files, changed = self._stage(table), list[DataFile](), set[str]()
        for file in snapshot.files:
            rows = stage.relation(snapshot).of_files([file])
            if not self.engine.rows(sql("select 1 from {r} limit 1", r=where(rows, condition))):
                files.append(file)
                continue
            written = stage.write([where(rows, sql("not ({c})", c=condition))], snapshot.sliced_by)
            left = snapshot.with_files(written).slices
            changed.update(slice_ for slice_, count in file.slices.items() if left.get(slice_) != count)
            files += written
        return snapshot.with_files(files), changed

    def _stage(self, table: TableName) -> Stage:
        return Stage(self.engine, self.run.project.warehouse, table, self.run.id)
