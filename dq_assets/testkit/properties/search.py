"""Hold one model to its properties on many generated inputs, and make a failing input as small as it can be.

It also counts the awkward situations that the inputs were in, since a property that met none has shown little.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import cached_property
from itertools import permutations

from dq_assets.core.errors import DqError
from dq_assets.core.names import DAY, TableName
from dq_assets.project.project import Project
from dq_assets.project.tables import Model
from dq_assets.testkit.generator.code import joined_by, mentioned_by, words
from dq_assets.testkit.generator.domain import Domain, clock_changes
from dq_assets.testkit.generator.generator import Admitted, Generator
from dq_assets.testkit.generator.guarantees import Refusal
from dq_assets.testkit.generator.hints import Hints
from dq_assets.testkit.generator.worlds import World
from dq_assets.testkit.properties.laws import BUILDS, Judgement, Trial, cannot_build, judge, laws_for
from dq_assets.testkit.results import Breach, Grade, ModelResult, PropertyResult
from dq_assets.testkit.rows import Rows, TooManyRows
from dq_assets.testkit.wording import as_case

Tables = Mapping[TableName, Rows]

SITUATIONS = (
    "null join keys",
    "other nulls",
    "duplicates",
    "unmatched rows",
    "empty days",
    "midnight",
    "daylight saving",
)


@dataclass(frozen=True)
class Situations:
    project: Project
    model: Model
    hints: Hints

    def met_in(self, tables: Tables) -> set[str]:
        inputs = {table: tables[table] for table in self.model.inputs}
        joined, read = list(self._columns(inputs, self._joined.__contains__)), list(self._columns(inputs, self._reads))
        zone = self.project.calendar.zone
        cells = [cell for _, _, values in self._columns(inputs, lambda column: True) for cell in values]
        moments = [cell.astimezone(zone) for cell in cells if isinstance(cell, datetime)]
        days = {moment.date() for moment in moments} | {cell for cell in cells if type(cell) is date}
        met = (
            any(None in values for _, _, values in joined),
            any(None in values for _, column, values in read if column not in self._joined),
            any(len(set(map(repr, values))) < len(values) for _, _, values in joined or read),
            any(
                one != other and theirs in self.hints.kin(ours) and any(v not in [*found, None] for v in values)
                for (one, ours, values), (other, theirs, found) in permutations(joined, 2)
            ),
            self._has_an_empty_day(inputs),
            any(moment.time() == time() for moment in moments),
            not days.isdisjoint(change.astimezone(zone).date() for change in clock_changes(zone)),
        )
        return {situation for situation, happened in zip(SITUATIONS, met, strict=True) if happened}

    def _has_an_empty_day(self, inputs: Tables) -> bool:
        dated = {table: column for table in inputs if (column := self.project.tables[table].day_column)}
        days = [set(filter(None, inputs[table].values(column))) for table, column in dated.items()]
        every = set().union(*days)
        return bool(every) and any(len(own) <= (max(every) - min(every)).days for own in days)

    def _columns(self, inputs: Tables, chosen: Callable[[str], bool]) -> Iterator[tuple[TableName, str, list[object]]]:
        for table, rows in inputs.items():
            for column in filter(chosen, map(str.lower, rows.columns)):
                yield table, column, rows.values(column)

    def _reads(self, column: str) -> bool:
        return column in self._words or not self.model.query or self._has_a_star

    @cached_property
    def _has_a_star(self) -> bool:
        return "*" in self.model.code.replace("(*)", "")

    @cached_property
    def _words(self) -> set[str]:
        return words(self.model.code)

    @cached_property
    def _joined(self) -> set[str]:
        return joined_by(self.model)


MOST_TRIES = 150


@dataclass
class Coverage:
    inputs: int = 0
    met: set[str] = field(default_factory=set)
    breaches: list[tuple[Breach, Admitted]] = field(default_factory=list)


@dataclass(frozen=True)
class Search:
    generator: Generator
    model: Model

    def run(self, drawn: int, seed: int) -> ModelResult:
        generator, model = self.generator, self.model
        situations = Situations(generator.project, model, generator.sources.hints)
        evidence: dict[str, Coverage] = defaultdict(Coverage)
        names, tried = [BUILDS, *laws_for(model)], set[tuple[str, ...]]()
        reached, refusals, gave_rows = Counter[str](), Counter[str](), False
        for world in generator.worlds(model, drawn, seed):
            admitted = generator.admit(world, model)
            if isinstance(admitted, Refusal):
                refusals[f"{admitted.table} would be held, since {admitted.why}"] += 1
                continue
            refusals.update(f"{r.table} would be held, since {r.why}" for r in admitted.repairs[:1])
            if (inputs := tuple(admitted.tables[table].relation for table in model.inputs)) in tried:
                continue
            tried.add(inputs)
            reached.update(met := situations.met_in(admitted.tables))
            output = generator.output(model, admitted.tables)
            if isinstance(output, DqError):
                refusals[f"it cannot be built: {output}"] += 1
            elif not output and all(admitted.tables[table] for table in model.inputs):
                refusals["no generated row got through its filters"] += 2
            gave_rows |= isinstance(output, Rows) and bool(output) and (self._size(admitted) > 0 or not model.inputs)
            for name, judgement in self._judge(admitted.tables, names).items():
                if judgement:
                    evidence[name].inputs += 1
                    evidence[name].met |= met
                if isinstance(judgement, Breach):
                    evidence[name].breaches.append((judgement, admitted))
        obstacle = (
            None if gave_rows else max(refusals, key=refusals.__getitem__, default="no generated input gave a row")
        )
        results = tuple(self._conclude(name, evidence[name], obstacle) for name in names)
        return ModelResult(model.name, len(tried), {situation: reached[situation] for situation in SITUATIONS}, results)

    def _judge(self, tables: Mapping[TableName, Rows], names: Collection[str]) -> dict[str, Judgement]:
        generator, model = self.generator, self.model
        output = generator.output(model, tables)
        if isinstance(output, DqError):
            return {} if isinstance(output, TooManyRows) else {BUILDS: cannot_build(output)}
        if isinstance(kept := generator.screen(model, output, tables), Refusal):
            return {}
        trial = Trial(generator.project, generator.engine, model, tables, output, kept)
        return {BUILDS: True} | {name: judge(law, trial) for name, law in laws_for(model).items() if name in names}

    def _conclude(self, name: str, evidence: Coverage, obstacle: str | None) -> PropertyResult:
        met = tuple(situation for situation in SITUATIONS if situation in evidence.met)
        if evidence.breaches:
            breach, admitted = min(evidence.breaches, key=lambda found: (found[0].only_a_note, self._size(found[1])))
            if not breach.only_a_note:
                breach, given = self._counterexample(name, breach, admitted)
                case = as_case(f"{name} holds", self.model.name, given, self.generator.project.calendar.zone)
                return PropertyResult(name, Grade.FAIL, breach.message, evidence.inputs, met, breach, given, case)
            return PropertyResult(name, Grade.NOTE, breach.message, evidence.inputs, met)
        if obstacle:
            advice = "Write a case whose `given` has a valid row of each source, and its values will be used"
            return PropertyResult(name, Grade.UNTESTED, f"{obstacle}. {advice}.", evidence.inputs, met)
        if not met:
            return PropertyResult(name, Grade.SKIP, "no input that it could judge was awkward", evidence.inputs, met)
        return PropertyResult(name, Grade.PASS, "", evidence.inputs, met)

    def _counterexample(self, name: str, breach: Breach, admitted: Admitted) -> tuple[Breach, dict[TableName, Rows]]:
        smallest = [(breach, admitted)]

        def failing(world: World) -> World | None:
            found = self.generator.admit(world, self.model)
            if isinstance(found, Refusal) or not (still := self._breach(name, found.tables)):
                return None
            smallest.append((still, found))
            return found.world

        shrink(admitted.world, self.generator.domains(self.model), failing)
        breach, admitted = smallest[-1]
        whole = {table: admitted.tables[table] for table in self.model.inputs}
        brief = {table: self._brief(table, rows) for table, rows in whole.items()}
        return (still, brief) if (still := self._breach(name, brief)) else (breach, whole)

    def _breach(self, name: str, tables: Mapping[TableName, Rows]) -> Breach | None:
        judgement = self._judge(tables, [name]).get(name)
        return judgement if isinstance(judgement, Breach) and not judgement.only_a_note else None

    def _brief(self, table: TableName, rows: Rows) -> Rows:
        """Without the columns that the model never names."""
        upstream = self.generator.project.tables[table]
        named = mentioned_by(self.model) | {column.lower() for column in (*upstream.key, upstream.day_column or "")}
        named -= set() if upstream.day_column else {DAY}
        return rows.having({c: value for c, value in row.items() if c.lower() in named} for row in rows.records)

    def _size(self, admitted: Admitted) -> int:
        return sum(len(admitted.tables[table]) for table in self.model.inputs)


def shrink(world: World, domains: Mapping[TableName, Domain], failing: Callable[[World], World | None]) -> World:
    """`failing` gives what the checks leave of a world, if the property still fails on that."""
    tried: set[str] = set()
    while len(tried) < MOST_TRIES:
        for simpler in _simpler(world, domains):
            if repr(simpler) not in tried and len(tried) < MOST_TRIES:
                tried.add(repr(simpler))
                if (found := failing(simpler)) is not None:
                    world = found
                    break
        else:
            break
    return world


def _simpler(world: World, domains: Mapping[TableName, Domain]) -> Iterator[World]:
    for source, rows in world.items():
        size = len(rows)
        while size:
            for start in reversed(range(0, len(rows), size)):
                yield {**world, source: [*rows[:start], *rows[start + size :]]}
            size //= 2
    for source, rows in world.items():
        for n, row in enumerate(rows):
            for column, pool in domains[source].pools.items():
                plainer = pool[: pool.index(row[column])] if row[column] in pool else pool
                for value in plainer[:2]:
                    yield {**world, source: [*rows[:n], {**row, column: value}, *rows[n + 1 :]]}
