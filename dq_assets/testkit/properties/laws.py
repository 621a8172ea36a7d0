"""The properties themselves. Each judges one trial: a model, its inputs and what it gave."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

from dq_assets.core import phrases
from dq_assets.core.errors import DqError
from dq_assets.core.names import TableName
from dq_assets.engines.base import Engine
from dq_assets.project.project import Project
from dq_assets.project.tables import Model
from dq_assets.testkit.generator.guarantees import context_of, keys_of
from dq_assets.testkit.results import Breach, mismatches
from dq_assets.testkit.rows import Row, Rows, run_model

BUILDS = "builds"
_UNREADABLE = ("Conversion Error", "Could not parse", "could not convert string", "invalid literal for int")


Judgement = Breach | bool
"""True if the property held; False if this trial could not have shown otherwise."""


@dataclass(frozen=True)
class Trial:
    project: Project
    engine: Engine
    model: Model
    tables: Mapping[TableName, Rows]
    output: Rows
    kept: Rows
    """The output, less what goes to quarantine."""

    @cached_property
    def backwards(self) -> Rows:
        """What it gives for the same rows in the opposite order."""
        return self.again({t: self.tables[t].having(reversed(self.tables[t].records)) for t in self.model.inputs})

    def again(self, changed: Mapping[TableName, Rows]) -> Rows:
        return run_model(
            self.model, self.engine, {**self.tables, **changed}, self.output.columns if self.output else None
        )


def cannot_build(error: DqError) -> Breach:
    if any(sign in str(error) for sign in _UNREADABLE):
        return Breach(f"no check upstream refuses a value that would stop the build: {error}", only_a_note=True)
    return Breach(str(error))


def unique(trial: Trial) -> Judgement:
    model, keys = trial.model, keys_of(trial.model, trial.kept)
    times = Counter(map(repr, keys))
    for key in keys:
        if times[repr(key)] > 1:
            return Breach(f"{times[repr(key)]} rows have {phrases.segment(model.key, key)}")
    for column in model.key:
        if column not in model.settings.grain.nullable_key and None in trial.kept.values(column):
            remedy = "Refuse it upstream with `not_null`, or list it in `nullable_key`"
            return Breach(f"{column} can be NULL, which would hold the table. {remedy}", only_a_note=True)
    return bool(keys)


def row_count(trial: Trial) -> Judgement:
    return _by_the_gates_check(trial, "row_count")


def conserved(trial: Trial) -> Judgement:
    return _by_the_gates_check(trial, "conserved")


def rerun(trial: Trial) -> Judgement:
    """If it gave the same for the rows in another order, that was rerun enough."""
    second = trial.again({}) if mismatches(trial.output.records, trial.backwards.records) else trial.backwards
    message = "the same inputs gave other rows the second time"
    return _same(trial.output.records, second.records, message, ("first", "second"))


def row_order(trial: Trial) -> Judgement:
    if all(len(trial.tables[table]) < 2 for table in trial.model.inputs):
        return False
    message = "the result depends on the order of the input rows, which no table keeps"
    judgement = _same(trial.output.records, trial.backwards.records, message, ("as given", "reversed"))
    return _unless_unsteady(trial, judgement)


def day_by_day(trial: Trial) -> Judgement:
    model, column = trial.model, trial.model.day_column
    days = {day for table, by in model.by_day.items() for day in trial.tables[table].values(by)}
    reached = {later for day in days for later in _span(day, model.settings.days_back)}
    if strays := set(trial.output.values(column)) - reached:
        return _strayed(model, strays)
    if len(days) < 2 or model.query:  # SQL is built by day only where that is proven to give the same.
        return len(days) > 1
    built: list[Row] = []
    for day in sorted(days | set(trial.output.values(column)), key=str):
        window = _span(day, -model.settings.days_back)
        rows = trial.again({table: trial.tables[table].on(by, window) for table, by in model.by_day.items()})
        if strays := set(rows.values(column)) - window:
            return _strayed(model, strays)
        built += rows.on(column, [day]).records
    message = "a day's rows depend on other days. Drop `day`, or say how far it looks with `days_back`"
    return _unless_unsteady(trial, _same(trial.output.records, tuple(built), message, ("whole", "day by day")))


def laws_for(model: Model) -> dict[str, Callable[[Trial], Judgement]]:
    grain = model.settings.grain
    applies = {
        unique: model.key,
        row_count: grain.parents,
        conserved: grain.conserve,
        row_order: model.inputs,
        rerun: True,
        day_by_day: model.by_day,
    }
    return {law.__name__: law for law, needed in applies.items() if needed}


def judge(law: Callable[[Trial], Judgement], trial: Trial) -> Judgement:
    try:
        return law(trial)
    except DqError as error:
        breach = cannot_build(error)
        return replace(breach, message=f"on part of these rows, or in another order, it fails: {breach.message}")


def _by_the_gates_check(trial: Trial, kind: str) -> Judgement:
    check = next(check for check in trial.model.checks if check.kind == kind)
    verdict = check.judge(context_of(trial.project, trial.engine, trial.model, trial.output, trial.tables))
    return Breach(verdict.findings[0].message) if verdict.findings else not verdict.skipped


def _same(one: tuple[Row, ...], other: tuple[Row, ...], message: str, sides: tuple[str, str]) -> Judgement:
    difference = () if one == other else tuple(mismatches(one, other))
    return Breach(message, difference, sides) if difference else bool(one)


def _unless_unsteady(trial: Trial, judgement: Judgement) -> Judgement:
    """A model that differs from itself differs from everything, and only `rerun` says why."""
    return False if isinstance(judgement, Breach) and isinstance(rerun(trial), Breach) else judgement


def _span(day: date | None, reach: int) -> set[date | None]:
    return {day and day + timedelta(n) for n in range(min(reach, 0), max(reach, 0) + 1)}


def _strayed(model: Model, days: set[date | None]) -> Breach:
    day = phrases.value(min(days, key=str))
    return Breach(f"it gives a row with {model.day_column}={day}, which is not the day of the rows that it read")
