"""From verdicts to results: `on_fail`, releases, history and corrections, with checks that read no rows."""

from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import pytest

from dq_assets.checks.base import Check, Verdict, block
from dq_assets.checks.context import CheckContext
from dq_assets.checks.runner import Terms, conclude, run_checks
from dq_assets.core.calendar import Calendar
from dq_assets.core.decisions import Release, ReleasedFinding
from dq_assets.core.errors import QueryError
from dq_assets.core.names import TableName
from dq_assets.core.results import Finding, Outcome
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.storage.snapshot import DataFile, Snapshot
from dq_assets_tests.messages import mentions

TABLE, NOW = TableName("silver.sales"), datetime(2025, 6, 21, 4, tzinfo=UTC)
OLD, EDGE, TODAY = date(2025, 6, 12), date(2025, 6, 13), date(2025, 6, 20)
ROWS = ParquetRelation(None, "", Snapshot(files=(DataFile("a", 1, {str(day): 1 for day in (OLD, EDGE, TODAY)}),)))
FIRST = CheckContext(TABLE, None, NOW, Calendar(ZoneInfo("UTC")), ROWS, days=frozenset({TODAY}))
LATER = replace(FIRST, served=ROWS)
BAD = Verdict((block("bad", TODAY, "web", 7),))


class Fussy(Check):
    """Objects to every day that it is shown, and reports what else it was told as its sample."""

    kind = "fussy"
    name: str = "fussy"
    remembers: Any = None
    again: tuple[date, ...] = ()

    def revisits(self, context):
        return self.again

    def judge(self, context):
        told = {"memory": context.memory, "normals": context.past.new_normals}
        return Verdict(tuple(block("bad", day) for day in sorted(context.days)), sample=(told,), memory=self.remembers)


class OverTime(Fussy):
    about_history = True


class Yielding(Fussy):
    yields_to_corrections = True


class Strict(Fussy):
    releasable = False


class Broken(Fussy):
    def revisits(self, context):
        raise QueryError("no such column")

    judge = revisits


def result_of(check, verdict=BAD, **terms):
    return conclude(check, verdict, TABLE, Terms(**terms))[0]


def unchanged(check, context=LATER, memory=None, decisions=()):
    """As judged by a check that the table has passed before."""
    return run_checks([check], context, run_checks([check], LATER, {}, {}, []).fingerprints, memory or {}, decisions)


def days(judgement, outcome="block"):
    return [finding.day for result in judgement.results for finding in result.findings if finding.outcome == outcome]


@pytest.mark.parametrize(
    ("check", "correction", "outcome"),
    [
        (Fussy(), False, "block"),
        (Fussy(on_fail="warn"), False, "warn"),
        (Fussy(on_fail="report"), False, "note"),
        (Fussy(), True, "block"),
        (OverTime(), False, "block"),
        (OverTime(), True, "warn"),
        (Yielding(), True, "warn"),
        (Yielding(on_fail="report"), True, "note"),
    ],
)
def test_what_a_blocking_finding_comes_to(check, correction, outcome):
    result = result_of(check, correction=correction)

    assert (result.outcome, bool(result.remedy)) == (outcome, outcome != "note")


def test_with_no_finding_the_summary_is_the_message():
    passed, skipped = result_of(Fussy(), Verdict(summary="fine")), result_of(Fussy(), Verdict.skip("no rows"))

    assert [(r.outcome, r.message) for r in (passed, skipped)] == [("pass", "fine"), ("skip", "no rows")]


def test_the_worst_findings_lead_and_give_the_message():
    result = result_of(Fussy(), Verdict((Finding(Outcome.WARN, "odd"), block("bad"), block("bad"), block("worse"))))

    assert (result.outcome, result.message, result.findings[-1].message) == ("block", "bad; worse", "odd")


@pytest.mark.parametrize(("on_fail", "kept"), [("block", 60), ("warn", 60), ("report", 50)])
def test_every_serious_finding_is_kept_so_that_a_release_can_name_it(on_fail, kept):
    verdict = Verdict(tuple(block("bad", value=n) for n in range(60)))

    assert len(result_of(Fussy(on_fail=on_fail), verdict).findings) == kept


@pytest.mark.parametrize("other", [{"check": "other"}, {"day": OLD}, {"segment": "shop"}, {"value": "8"}])
def test_a_release_covers_one_finding_of_a_check_that_may_be_released(other):
    accepted = ReleasedFinding("fussy", TODAY, "web", "7")

    assert result_of(Fussy(), released={accepted}).message == "bad (released)"
    assert result_of(Fussy(), released={replace(accepted, **other)}).blocks
    assert result_of(Strict(), released={accepted}).blocks


def test_a_note_needs_no_excuse():
    note = Verdict((Finding(Outcome.NOTE, "new", OLD),))

    assert result_of(OverTime(), note, released={ReleasedFinding("fussy", OLD)}, history_before=TODAY).message == "new"


def test_the_remedy_offers_a_release_only_if_one_would_work():
    assert mentions(result_of(Fussy(), replace(BAD, remedy="Mend it")).remedy, "Mend it", "dq release")
    assert result_of(Strict()).remedy == result_of(Fussy(on_fail="warn")).remedy == "Correct the data, or the check"


def test_history_is_all_but_the_business_day_on_a_first_load_and_all_but_a_week_for_a_new_check():
    first, added = (run_checks([OverTime()], context, {}, {}, []) for context in (FIRST, LATER))

    assert (days(first), days(added)) == ([TODAY], [EDGE, TODAY])
    assert added.history == [ReleasedFinding("fussy", OLD)]


def test_nothing_else_is_history():
    assert days(run_checks([Fussy()], FIRST, {}, {}, [])) == [OLD, EDGE, TODAY]
    assert days(unchanged(OverTime(again=(OLD,)))) == [OLD, TODAY]
    assert result_of(OverTime(), Verdict((block("undated"),)), history_before=TODAY + timedelta(1)).blocks


def test_a_check_is_due_for_the_days_written_and_those_it_revisits():
    idle = replace(LATER, days=frozenset())

    assert days(unchanged(Fussy())) == [TODAY]
    assert unchanged(Fussy(), idle).results == []
    assert days(unchanged(Fussy(again=(OLD,)), idle)) == [OLD]


def test_a_new_check_judges_an_empty_table_but_no_days_of_bronze():
    empty = replace(FIRST, rows=ParquetRelation(None, "", Snapshot()), days=frozenset())

    assert days(run_checks([Fussy()], empty, {}, {}, [])) == [None]
    assert days(run_checks([Fussy()], replace(LATER, table=TABLE.in_layer("bronze")), {}, {}, [])) == [TODAY]


def test_memory_lasts_until_the_check_replaces_it_or_changes():
    memory, before = {"fussy": 1, "gone": 2}, unchanged(Fussy()).fingerprints

    assert unchanged(Fussy(), memory=memory).results[0].sample[0]["memory"] == 1
    assert unchanged(Fussy(remembers=0), memory=memory).memory == {"fussy": 0}
    assert run_checks([Fussy(description="reworded")], LATER, before, memory, []).memory == {"fussy": 1}
    assert run_checks([Fussy(on_fail="warn")], LATER, before, memory, []).memory == {}


@pytest.mark.parametrize("new_normal", [True, False])
def test_a_check_hears_only_of_its_own_new_normals(new_normal):
    own = ReleasedFinding("fussy", TODAY)
    release = Release(TABLE, "", NOW, "", accepted=(own, ReleasedFinding("x")), new_normal=new_normal)

    [result] = unchanged(Fussy(), decisions=[release]).results

    assert (result.outcome, result.sample[0]["normals"]) == ("note", (own,) * new_normal)


@pytest.mark.parametrize(("on_fail", "outcome"), [("block", "block"), ("warn", "warn"), ("report", "warn")])
def test_a_check_that_cannot_run_is_never_quiet_and_has_judged_nothing(on_fail, outcome):
    judgement = run_checks([Broken(on_fail=on_fail), Fussy(name="other")], LATER, {}, {}, [])

    assert [(result.check, result.outcome) for result in judgement.results] == [("fussy", outcome), ("other", "block")]
    assert list(judgement.fingerprints) == ["other"]
