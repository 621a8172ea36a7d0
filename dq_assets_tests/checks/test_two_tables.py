"""The checks that compare a table with another, over small files and without a warehouse."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, date, datetime
from uuid import uuid4
from zoneinfo import ZoneInfo

import pytest

from dq_assets.checks.context import CheckContext, Upstream
from dq_assets.checks.grain import Grain
from dq_assets.checks.kinds.conserved import Conserved
from dq_assets.checks.kinds.reconcile import Reconcile
from dq_assets.checks.kinds.references import References
from dq_assets.checks.kinds.row_count import RowCount
from dq_assets.core.calendar import Calendar
from dq_assets.core.errors import QueryError
from dq_assets.core.names import TableName
from dq_assets.core.results import Numbers
from dq_assets.core.watermarks import Watermarks
from dq_assets.engines.duck import DuckDBEngine
from dq_assets.pipeline.builders.staged import differing
from dq_assets.relations.parquet import ParquetRelation
from dq_assets.storage.snapshot import DataFile, Snapshot
from dq_assets_tests.messages import mentions

OTHER, NOW = TableName("silver.other"), datetime(2025, 6, 21, tzinfo=UTC)


def june(*days):
    return frozenset(date(2025, 6, day) for day in days)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Makes one from text: `a:1:10 b:2:5` is two rows of id, day of June and net. `select` reshapes them."""
    folder, engine = tmp_path_factory.mktemp("tables"), DuckDBEngine("UTC")

    def table(text, day_column="day", select="*"):
        rows = [(id_, f"2025-06-{day:0>2}", net) for id_, day, net in (row.split(":") for row in text.split())]
        file = DataFile(uuid4().hex, 1, Counter(day if day_column else "" for _, day, _ in rows))
        values = ", ".join(f"('{id_}', date '{day}', {net})" for id_, day, net in rows or [("", "2025-06-01", 0)])
        relation = engine.db.sql(f"select {select} from (values {values}) as t(id, day, net)")
        relation.to_parquet(f"{folder}/{file.name}")
        columns = dict(zip(relation.columns, map(str, relation.types), strict=True))
        return ParquetRelation(engine, str(folder), Snapshot(columns, day_column, (file,) if rows else ()))

    yield table
    engine.close()


def context(ours, theirs, days=(1, 2), through=None):
    watermarks = Watermarks(through, through)
    others, calendar = {OTHER: Upstream(theirs, watermarks, ("id",))}, Calendar(ZoneInfo("UTC"))
    return CheckContext(
        TableName("gold.t"), ours.engine, NOW, calendar, ours, days=june(*days), watermarks=watermarks, others=others
    )


@pytest.mark.parametrize(
    ("relation", "out", "first"),
    [
        ("keeps", "a:1:1 b:2:1", None),
        ("keeps", "a:1:1", "1 input row lost: id=b"),
        ("keeps", "a:1:1 a:1:1 b:2:1", "1 input row multiplied: id=a"),
        ("keeps", "a:1:1 a:1:1", "2 input rows lost or multiplied: id=a; id=b"),
        ("keeps", "a:1:1 b:1:1", "2025-06-01: 1 row in, 2 out"),
        ("explodes", "a:1:1 a:1:1 b:2:1", None),
        ("explodes", "a:1:1 a:2:1", "1 input row lost: id=b"),
        ("aggregates", "x:1:1 x:2:1", None),
        ("aggregates", "x:1:2", "2025-06-02: 1 row in, 0 out"),
    ],
)
def test_rows_in_and_out(table, relation, out, first):
    check = RowCount(grain=Grain(key=["id"], **{relation: OTHER}))

    verdict = check.judge(context(table(out), table("a:1:1 b:2:1 unjudged:3:1")))

    assert (verdict.findings[0].message if verdict.findings else None) == first
    assert verdict.numbers == Numbers(len(out.split()), 2 if relation == "keeps" else None)


def test_a_grain_is_skipped_only_with_nothing_on_either_side(table):
    grain, nothing, something = Grain(keeps=OTHER, conserve=["net"]), table(""), table("a:1:1")

    for check in (RowCount(grain=grain), Conserved(grain=grain)):
        assert check.judge(context(nothing, nothing)).skipped
        assert check.judge(context(nothing, something)).findings


def test_a_grain_says_what_it_lacks(table):
    both = context(table("a:1:1"), table("a:1:1"))

    assert mentions(RowCount(grain=Grain(key=["id"])).judge(both).summary, "grain", "parent")
    assert mentions(Conserved(grain=Grain(keeps=OTHER)).judge(both).summary, "grain", "`conserve`")


def test_only_rows_that_meet_the_grains_where_go_in(table):
    check = RowCount(grain=Grain(keeps=OTHER, where="net > 0"))

    assert not check.judge(context(table("a:1:1"), table("a:1:1 b:1:0"))).findings


def test_lost_rows_are_named_by_the_models_key_if_the_parent_has_none(table):
    keyless = replace(context(table("a:1:1"), table("")), others={OTHER: Upstream(table("a:1:1 b:1:1"), Watermarks())})

    assert RowCount(grain=Grain(key=["id"], keeps=OTHER)).judge(keyless).findings[0].message == "1 input row lost: id=b"


@pytest.mark.parametrize(
    ("key", "hint"),
    [(("net",), "net=2; net=3; net=4 (and 1 more)"), ((), "net=2, sku=x; net=3, sku=x; net=4, sku=x (and 1 more)")],
)
def test_lost_rows_are_put_down_to_what_a_mapping_lacks(table, key, hint):
    """The mapping's `id` is no column to join on, since only one of the two parents has it."""
    more, mapping, shape = TableName("silver.more"), TableName("silver.mapping"), "day, net, 'x' as sku, day as _day"
    others = {
        OTHER: Upstream(table("a:1:1 b:1:5 c:1:4 d:1:3 e:1:2", select=f"id, {shape}"), Watermarks(), ("net",)),
        more: Upstream(table("", select=shape), Watermarks(), ("net",)),
        mapping: Upstream(table("a:9:1", None, "id, net, 'x' as sku, day as _day"), Watermarks(), key),
    }

    verdict = RowCount(grain=Grain(keeps=[OTHER, more])).judge(replace(context(table("a:1:1"), None), others=others))

    assert verdict.findings[0].message.partition(". ")[2] == f"silver.mapping has no {hint}"


def test_a_total_is_forgiven_only_the_rounding_of_its_own_amounts(table):
    shape = "id, day, net::double as net, 1e12::double as vast, 1e12::double as huge"
    check = Conserved(grain=Grain(keeps=OTHER, conserve=["net", "vast", "huge"]))

    verdict = check.judge(context(table("a:1:2", select=shape), table("a:1:1", select=shape)))

    assert [finding.segment for finding in verdict.findings] == ["net"]


def test_the_three_rows_that_differ_most_from_their_expression_are_named(table):
    check = Conserved(grain=Grain(keeps=OTHER, conserve={"net": "net * 2"}))

    verdict = check.judge(context(table("a:1:21 b:1:22 c:1:23 d:1:24"), table("a:1:10 b:1:10 c:1:10 d:1:10")))

    assert verdict.findings[0].message.endswith("differing most at id=d; id=c; id=b")
    assert verdict.sample[0] == {"id": "d", "total_in": 20, "total_out": 24}


def test_each_conserved_total_is_compared_by_day_and_the_first_names_its_rows(table):
    check = Conserved(grain=Grain(keeps=OTHER, conserve={"net": "net", "NET": "net * 2"}))

    verdict = check.judge(context(table("a:1:20 b:2:-5"), table("a:1:10 b:2:-5")))

    assert [finding.message for finding in verdict.findings] == [
        "net on 2025-06-01: 10 in, 20 out, differing most at id=a",
        "NET on 2025-06-02: -10 in, -5 out",
    ]
    assert verdict.numbers == Numbers(15, 5)


def reconciled(context, **tie):
    tie = {"with": OTHER, "measure": "net", "days": 3} | tie
    verdict = Reconcile.model_validate({"name": "tie", "reconcile": tie}).judge(context)
    return sorted(finding.day.day for finding in verdict.findings), verdict.memory["through"]


def test_which_days_are_reconciled(table):
    ours, theirs = (table(" ".join(f"a:{day}:{net}" for day in range(5, 12))) for net in (1, 2))
    first = context(ours, theirs, days=(5, 6), through=date(2025, 6, 10))
    nightly = replace(first, served=table("a:5:1 a:6:9"), memory={"through": "2025-06-09"})

    assert reconciled(first, settles=1) == ([5, 6, 7, 8, 9], "2025-06-09")
    assert reconciled(nightly) == ([6, 8, 9, 10], "2025-06-10")
    assert reconciled(replace(nightly, days=june(), memory={"through": "2025-06-06"}))[0] == [7, 8, 9, 10]
    assert reconciled(context(ours, theirs)) == ([], "2025-06-20")


def test_an_old_day_that_the_run_empties_is_reconciled(table):
    nightly = context(table("a:10:1"), table("a:5:1 a:10:1"), days=(5,), through=date(2025, 6, 10))

    assert reconciled(replace(nightly, served=table("a:5:1 a:10:1"), memory={"through": "2025-06-09"}))[0] == [5]


@pytest.mark.parametrize(("where", "failing"), [("id = 'a'", []), ("net < 5", ["id=b: no rows here"])])
def test_a_where_holds_for_the_other_table_only_if_it_is_about_the_groups(table, where, failing):
    tie = {"with": OTHER, "by": ["id"], "measure": "net"}
    check = Reconcile.model_validate({"name": "tie", "reconcile": tie, "where": where})

    verdict = check.judge(context(table("a:1:1 b:2:9"), table("a:1:1 b:2:8", day_column=None)))

    assert [finding.message.split(",")[0] for finding in verdict.findings] == failing


def test_an_old_day_is_not_judged_again_for_the_rounding_of_a_float_but_is_for_new_columns(table):
    ours, before = (table("a:5:1", select=f"id, day, {net} as net") for net in ("0.3::double", "0.1::double + 0.2"))
    nightly = context(ours, table("a:5:9"), days=(5,), through=date(2025, 6, 10))
    nightly = replace(nightly, memory={"through": "2025-06-09"})

    assert reconciled(replace(nightly, served=before))[0] == []
    assert reconciled(replace(nightly, served=table("a:5:1")))[0] == [5]


def test_no_day_is_reconciled_before_the_other_table_is_through_it(table):
    ahead = context(table("a:9:1 a:10:1"), table("a:9:1"), through=date(2025, 6, 9))

    assert reconciled(replace(ahead, watermarks=Watermarks(*[date(2025, 6, 10)] * 2))) == ([], "2025-06-09")


def test_of_two_dates_the_tables_own_day_is_the_day_and_a_group_may_be_on_either_side(table):
    shape = "*, day + 7 as due"
    tie = {"with": OTHER, "by": ["due", "day"], "measure": "net * 2"}
    check = Reconcile.model_validate({"name": "tie", "reconcile": tie})
    ours, theirs = table("a:1:1 a:2:1", select=shape), table("a:2:2 a:3:1", select=shape)

    verdict = check.judge(context(ours, theirs, through=date(2025, 6, 3)))

    assert [finding.message.partition(" (")[0] for finding in verdict.findings] == [
        "due=2025-06-10 on 2025-06-03: no rows here, and silver.other has 2",
        "due=2025-06-09 on 2025-06-02: net * 2 is 2, and silver.other has 4",
        "due=2025-06-08 on 2025-06-01: net * 2 is 2, and silver.other has no rows",
    ]


def test_a_tie_is_due_though_nothing_was_written_and_can_be_tried_without_days(table):
    check = Reconcile.model_validate({"name": "tie", "reconcile": {"with": OTHER, "measure": "gross"}})
    idle = context(table("a:1:1"), table("a:1:1"), days=())

    assert check.is_due(idle)
    with pytest.raises(QueryError, match="gross"):
        check.try_out(idle)


@pytest.mark.parametrize(("on_fail", "comes_back"), [("block", False), ("quarantine", True)])
def test_a_row_with_no_match_is_named_by_all_its_columns(table, on_fail, comes_back):
    target = {"columns": ["id", "net"], "table": OTHER}
    check = References(name="known", references=target, on_fail=on_fail, tolerate="50%" if comes_back else None)

    verdict = check.judge(context(table("a:1:1 a:1:7"), table("a:1:1")))

    assert "silver.other: id=a, net=7, on 2025-06-01" in verdict.findings[0].message
    assert ("quarantine" in verdict.remedy) == comes_back


def test_a_day_has_changed_only_if_its_rows_have(table):
    old, new = table("a:1:1 b:1:2 c:2:1 d:3:1 e:4:1"), table("b:1:2 a:1:1 c:2:9 d:3:1 d:3:1 f:5:1")

    assert differing(old, new, set(map(str, june(*range(1, 7))))) == set(map(str, june(2, 3, 4, 5)))
    assert differing(table("a:1:1", None), table("a:1:1", None), {""}) == set()
