"""Run a world through the models and checks upstream of a table, so that what comes out could really be served."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.engines.base import Engine
from dq_assets.engines.queries import Columns
from dq_assets.project.project import Project
from dq_assets.project.tables import Bronze, HistoryTable, Model, Table
from dq_assets.testkit.generator.code import filters_of, mentioned_by
from dq_assets.testkit.generator.domain import Domain
from dq_assets.testkit.generator.guarantees import Refusal, context_of, keys_of, needs, screen
from dq_assets.testkit.generator.sources import Sources
from dq_assets.testkit.generator.worlds import World, mixtures, sweeps
from dq_assets.testkit.rows import Row, Rows, run_model
from dq_assets.testkit.values import as_text

MOST_REPAIRS = 6


@dataclass(frozen=True)
class Admitted:
    world: World
    """Less the rows for which some table would have been held."""
    tables: Mapping[TableName, Rows]
    repairs: tuple[Refusal, ...]
    """Why those rows were dropped."""


class Generator:
    def __init__(self, project: Project, engine: Engine, known: Mapping[TableName, Sequence[Row]]) -> None:
        self.project, self.engine, self.sources = project, engine, Sources(project, engine, known)
        self.columns: dict[TableName, Columns] = {}
        """Of each model, as it first gave rows. Those of a pandas model would otherwise vary with its values."""
        self._outputs: dict[tuple[str, ...], Rows | DqError] = {}
        self._served: dict[tuple[str, ...], Rows | Refusal] = {}

    def lineage(self, wanted: Collection[TableName]) -> list[Table]:
        """These tables and all that decide their rows, in dependency order."""
        found = set(wanted)
        for table in reversed(self.project.tables.values()):
            if table.name in found:
                found |= needs(table) - set(table.inputs if table.takes_in_deliveries else ())
        return [table for table in self.project.tables.values() if table.name in found]

    def domains(self, model: Model) -> dict[TableName, Domain]:
        lineage = self.lineage([model.name])
        filters = [
            filter_ for upstream in self.project.models if upstream in lineage for filter_ in filters_of(upstream)
        ]
        sources = (table.bronze.in_layer("silver") for table in lineage if table.bronze)
        return {source: self.sources.domain(source, filters) for source in sources}

    def worlds(self, model: Model, drawn: int, seed: int) -> Iterator[World]:
        lineage, domains = self.lineage([model.name]), list(self.domains(model).values())
        yield from sweeps(domains, set().union(*map(mentioned_by, lineage)), self.sources.hints)
        if drawn:
            versioned = {t.bronze.in_layer("silver") for t in lineage if t.bronze and t.keeps_past_versions}
            yield from mixtures(domains, versioned, drawn, seed)

    def admit(self, world: World, model: Model, own_checks: bool = True) -> Admitted | Refusal:
        """The tables that the model needs. With `own_checks`, nothing is left that its declared checks would catch."""
        lineage, repairs = self.lineage([model.name]), list[Refusal]()
        while len(repairs) < MOST_REPAIRS:
            tables: dict[TableName, Rows] = {}
            for table in lineage[:-1]:
                if isinstance(served := self._serve(table, world, tables), Refusal):
                    break
                tables[table.name] = served
            else:
                output = self.output(model, tables) if own_checks else None
                screened = self.screen(model, output, tables) if isinstance(output, Rows) else None
                if not isinstance(screened, Refusal):
                    return Admitted(world, tables, tuple(repairs))
                served = screened
            repairs.append(served)
            if (repaired := self._without_culprits(world, served)) == world:
                break
            world = repaired
        return repairs[0]

    def output(self, model: Model, tables: Mapping[TableName, Rows]) -> Rows | DqError:
        key = (model.name, *(tables[table].relation for table in model.inputs))
        if key not in self._outputs:
            try:
                self._outputs[key] = rows = run_model(model, self.engine, tables, self.columns.get(model.name))
                if rows:
                    self.columns.setdefault(model.name, rows.columns)
            except DqError as error:
                self._outputs[key] = error
        return self._outputs[key]

    def screen(self, table: Table, rows: Rows, tables: Mapping[TableName, Rows]) -> Rows | Refusal:
        key = ("checks", table.name, rows.relation, *(tables[t].relation for t in sorted(needs(table)) if t in tables))
        if key not in self._served:
            try:
                self._served[key] = screen(self.project, self.engine, table, rows, tables)
            except DqError as error:
                self._served[key] = Refusal(table.name, f"a check cannot run: {error}")
        return self._served[key]

    def _serve(self, table: Table, world: World, tables: Mapping[TableName, Rows]) -> Rows | Refusal:
        if isinstance(table, Model):
            key = ("grain", table.name, *(tables[other].relation for other in sorted(needs(table))))
            if key not in self._served:
                self._served[key] = self._through_the_gate(table, tables)
            return self._served[key]
        if isinstance(table, HistoryTable):
            return self.screen(table, self.sources.history(table.inputs[0], world[table.inputs[0]]), tables)
        source = table.name.in_layer("silver")
        if isinstance(table, Bronze):
            return self.sources.bronze(source, world[source])
        if not world[source] and table.is_latest_snapshot:
            return Refusal(source, "no row that meets its checks could be made up")
        return self.screen(table, self.sources.silver(source, world[source]), tables)

    def _through_the_gate(self, model: Model, tables: Mapping[TableName, Rows]) -> Rows | Refusal:
        if not isinstance(output := self.output(model, tables), Rows):
            return Refusal(model.name, f"it cannot be built: {output}")
        if isinstance(kept := self.screen(model, output, tables), Refusal):
            return kept
        keys, nullable = keys_of(model, kept), model.settings.grain.nullable_key
        times = Counter(map(repr, keys))
        if at_fault := tuple(
            row
            for row, key in zip(kept.records, keys, strict=False)
            if times[repr(key)] > 1 or any(v is None and c not in nullable for c, v in zip(model.key, key, strict=True))
        ):
            return Refusal(model.name, "its check unique fails", at_fault)
        context = context_of(self.project, self.engine, model, output, tables)
        for check in model.checks:
            if check.kind in ("row_count", "conserved") and (verdict := check.judge(context)).findings:
                return Refusal(model.name, f"its check {check.name} fails", verdict.sample)
        return kept

    def _without_culprits(self, world: World, refusal: Refusal) -> World:
        """Drop the delivered row most like each row at fault. A wrong guess is harmless: the world is judged again."""
        suspects = [(source, n) for source in self._roots(refusal.table) for n in range(len(world[source]))]

        def likeness(suspect: tuple[TableName, int], fault: Row) -> int:
            row = self.sources.dated(suspect[0], world[suspect[0]][suspect[1]])
            kin = self.sources.hints.kin
            return sum(
                value == other or as_text(value) == other
                for column, value in row.items()
                for name, other in fault.items()
                if name.lower() in kin(column)
            )

        culprits = {
            max(reversed(suspects), key=lambda s: likeness(s, fault), default=None) for fault in refusal.rows or [{}]
        }
        return {
            source: [r for n, r in enumerate(rows) if (source, n) not in culprits] for source, rows in world.items()
        }

    def _roots(self, name: TableName) -> list[TableName]:
        """The sources whose rows become this table's."""
        table = self.project.tables[name]
        if table.bronze:
            return [table.bronze.in_layer("silver")]
        return [root for parent in table.parents or table.inputs for root in self._roots(parent)]
