"""Two honest reasons for more empty values: a kind of row that never has the column, and another spelling of empty."""

from dataclasses import replace

from dq_assets.checks.kinds.profile import statistics as s
from dq_assets.checks.kinds.profile.judging import Baseline, Deviation
from dq_assets.checks.kinds.profile.measuring import MOST_CATEGORY_COLUMNS, Profile, ProfileColumns
from dq_assets.checks.kinds.profile.statistics import ColumnStatistic
from dq_assets.core.results import Outcome
from dq_assets.core.sql import Sql, name, one_of, sql
from dq_assets.engines.queries import QueryRunner

MOST_KINDS = 3
"""If the empty rows have more values than this in a column, that column does not say what kind they are."""
RESPELLED = "respelled"
"""The label of a deviation in which only the spelling of empty has changed."""


def is_of_one_kind(
    deviation: Deviation, profile: Profile, rows: Sql, earlier: Sql, layout: ProfileColumns, engine: QueryRunner
) -> bool:
    """True if a small rise in empty values is all in kinds of row that have never had a value, such as refunds."""
    if deviation.measure.statistic != s.NULLS.name or deviation.outcome is Outcome.BLOCK:
        return False
    column = name(deviation.measure.column)
    for kind in map(name, layout.texts[:MOST_CATEGORY_COLUMNS]):
        query = (
            "select {k}, count(*) from {r} where {k} is not null"
            " group by {k} having count({c}) = 0 order by count(*) desc limit {n}"
        )
        empty = dict(engine.rows(sql(query, k=kind, c=column, r=rows, n=MOST_KINDS)))
        if _leaves_a_rise(deviation, sum(empty.values()) / profile.rows):
            continue
        query = "select distinct {k} from {r} where {c} is not null and {among}"
        for (value,) in engine.rows(sql(query, k=kind, c=column, r=earlier, among=one_of(kind, empty))):
            empty.pop(value, None)
        if not _leaves_a_rise(deviation, sum(empty.values()) / profile.rows):
            return True
    return False


def _leaves_a_rise(deviation: Deviation, explained: float) -> bool:
    return deviation.today - explained - deviation.usual >= s.NULLS.least / 2


def as_respelled(deviation: Deviation, profile: Profile, baseline: Baseline) -> Deviation:
    """Where NULLs have become zeros, or zeros NULLs, nothing is lost. An average moves, so it still warns."""
    if deviation.measure.statistic not in (s.NULLS.name, s.BLANKS.name):
        return deviation
    nulls, blanks = (ColumnStatistic(deviation.measure.column, statistic.name) for statistic in (s.NULLS, s.BLANKS))
    today = _either(profile.values.get(nulls, 0), profile.values.get(blanks, 0))
    usual = _either(baseline.usual(nulls) or 0, baseline.usual(blanks) or 0)
    if today - usual >= s.NULLS.least:
        return deviation
    return replace(deviation, outcome=Outcome.WARN, label=RESPELLED)


def respelling(deviation: Deviation) -> str:
    is_null = deviation.measure.statistic == s.NULLS.name
    now, before = ("empty", "blank or zero") if is_null else ("blank or zero", "empty")
    return f"{deviation.measure.column} is {now} in {deviation.today:.0%} of rows, where it used to be {before}"


def _either(nulls: float, blanks: float) -> float:
    """Blanks are a share of the values that are not NULL."""
    return nulls + blanks * (1 - nulls)
