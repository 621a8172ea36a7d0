"""What is in someone else's database changes without notice: a published copy, a pulled source, a watched table."""

from datetime import timedelta

import pytest

from dq_assets.ingest.database.cursor import Cursor
from dq_assets.table_kinds.publish.target import Planner
from dq_assets_tests.databases.conftest import duck, postgres, postgres_server  # noqa: F401
from dq_assets_tests.databases.mart import CONNECTION, FIRST_LOOK, Mart
from dq_assets_tests.databases.test_publishing import BI, assert_equal_to_gold, bi, next_file, sales  # noqa: F401
from dq_assets_tests.ingest.test_database import ledger  # noqa: F401
from dq_assets_tests.shop import day
from dq_assets_tests.verification.small_shop import differing, incidents, unresolved, verify

# ruff: noqa: F811 (the fixtures are imported)
pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "edit",
    [
        "delete from analytics.daily where day = '2025-06-01'",
        "update analytics.daily set net = 11 where day = '2025-06-01'",
        "insert into analytics.daily values ('2019-01-01', 5), (null, 5)",
        "update analytics.total set net = 0",
    ],
)
def test_a_published_table_that_was_edited_is_copied_again(story, bi, edit):
    sales(story)
    story.run()
    bi.do(edit)

    night = story.run("2025-06-04T04:00")

    assert (night.code, night.status(BI)) == (0, "published")
    assert_equal_to_gold(story, bi)
    assert incidents(story) == [(BI, "verify", "warn", "resolved")]


def test_a_copy_that_misses_a_changed_day(story, bi, monkeypatch):
    sales(story)
    story.append("dq.yaml", "verify: {every: never}")
    story.run()
    with monkeypatch.context() as broken:
        broken.setattr(Planner, "_copy", lambda self, version, *_: None)
        story.run(next_file(story, 4, "3,2025-06-03,30 / 1,2025-06-01,5"))

    assert differing(verify(story)) == {BI: ["2025-06-01", "2025-06-03"]}

    assert verify(story, "--repair").code == 0
    assert_equal_to_gold(story, bi)


def test_a_copy_of_every_type_is_no_difference(story, bi):
    sales(story)
    story.model(
        "gold.odd",
        """
        select id, day, net / 7 as share, cast(net / 7 as float) as small, 'nan'::double as unknown, id = 1 as is_first,
            case when id = 1 then '' end as blank, 'a,"b"' || chr(10) || chr(13) || '\\N é' as text,
            '\\x00\\xff'::blob as bytes, timestamptz '2025-11-02 01:30:00.123456-05' as moment, [id, null] as list,
            {'zz': net, 'a': day} as nested
        from silver.sales
        """,
        "grain: {key: [id], keeps: silver.sales}",
    )
    assert story.run().status(BI) == "published"

    output = verify(story, "--select", BI)

    assert [table["outcome"] for table in output.json["tables"]] == ["pass"], output.out


@pytest.mark.parametrize("load", ["key: [id]", "key: [id]\nload: append", "load: append"])
def test_rows_that_commit_two_hours_behind_the_cursor_are_loaded(ledger, load):
    ledger.pulls("table: sales, cursor: serial", load=load)
    ledger.sell("a", serial=1)
    ledger.sell("c", serial=3)
    ledger.run()
    ledger.run("2025-06-03T05:30")
    ledger.sell("b", serial=2)
    assert ledger.run("2025-06-03T06:00").published == []

    ledger.sell("d", serial=4)
    assert ledger.run("2025-06-04T04:00").code == 0

    assert ledger.units == [("a", 1), ("b", 1), ("c", 1), ("d", 1)]
    assert incidents(ledger) == [("bronze.sales", "verify", "warn", "resolved")]


def test_a_cursor_that_skips_rows(ledger, monkeypatch):
    ledger.settings("verify: {every: never}")
    ledger.sell("a", day="2025-05-20")
    ledger.sell("z")
    ledger.run()
    ledger.sell("b", day="2025-06-01")
    with monkeypatch.context() as broken:
        broken.setattr(Cursor, "since", lambda self: self.mark)
        ledger.run("2025-06-03T05:00")
    ledger.sell("y", day="2025-06-09")
    with monkeypatch.context() as broken:
        broken.setattr(Cursor, "since", lambda self: self.mark)
        ledger.run("2025-06-10T04:00")
    ledger.sell("not pulled yet", day="2025-06-10")

    output = verify(ledger, now="2025-06-11T03:00")

    assert list(differing(output)) == ["bronze.sales"]
    assert output.json["tables"][0]["sample"] == [{"id": "b"}]


@pytest.mark.parametrize("load", ["key: [id]\nload: append", "load: append"])
def test_an_edit_behind_the_cursor_of_an_appended_source_is_not_counted_twice(ledger, load):
    ledger.pulls(load=load)
    ledger.sell("old", day="2025-01-01")
    ledger.sell("a")
    ledger.run()
    ledger.correct("old", 7)

    assert ledger.run("2025-06-04T04:00").code == 1

    assert ledger.units == [("a", 1), ("old", 1)]
    assert unresolved(ledger) == [("bronze.sales", "verify", "block")]


def test_an_erased_row_that_the_database_still_has_is_not_missed(ledger):
    ledger.sell("customer-17", day="2025-01-01")
    ledger.sell("a")
    ledger.run()
    erased = ledger.dq(
        "erase", "silver.sales", "--match", "id=customer-17", "--reason", "asked", "--now", "2025-06-03T09:00"
    )
    assert erased.code == 0

    assert differing(verify(ledger)) == {}


def test_an_update_breaks_a_rule_in_old_rows_of_a_watched_table(story, duck):
    mart = Mart(story, duck).watch()
    mart.load()
    assert mart.run().troubles == []
    duck.do(f"update mart.orders set units = -units where ordered_at < '{FIRST_LOOK - timedelta(25)}'")
    mart.load()

    night = mart.run()

    assert (night.status("watched.orders"), night.blocked_by("watched.orders")) == ("failing", ["units_positive"])
    assert mart.incidents == [("watched.orders", "units_positive")]
    assert mart.run("09:00").status("watched.orders") == "failing"

    duck.do("update mart.orders set units = abs(units)")
    assert (mart.run("10:00").troubles, mart.incidents) == ([], [])


def test_the_ledger_restates_a_day_two_weeks_back(shop):
    shop.deliver("erp/restated.csv", f"order_date,channel,net / {day(-13)},web,700", "2025-06-04T05:00")

    night = shop.run("2025-06-04T06:00")

    assert night.blocked_by("gold.channel_daily") == ["ties_to_erp"]
    assert str(day(-13)) in night["gold.channel_daily"]["message"]


def test_a_ledger_that_is_sent_again_as_it_was_stays_quiet(shop):
    shop.erp(1, since=-13, at="05:00")

    assert shop.run("2025-06-04T06:00").troubles == []


def test_a_ledger_that_keeps_only_its_last_days_stays_quiet(story):
    def send(source, days, at):
        story.deliver(f"{source}/{days[-1]}.csv", " / ".join(["day,net", *(f"{day(n)},10" for n in days)]), at)

    story.source("ledger", "load: snapshot\ncolumns: {day: date, net: integer}\nkey: [day]\nloss: {on_fail: report}")
    ties = "checks: [{name: ties, reconcile: {with: silver.ledger, by: [day], measure: net}}]"
    story.source("sales", f"columns: {{day: date, net: integer}}\nkey: [day]\nevent_time: day\n{ties}")
    for night in (0, 1):
        send("ledger", range(night - 20, night + 1), f"{day(night + 1)}T02:00")
        send("sales", range(1 if night else -20, night + 1), f"{day(night + 1)}T02:00")
        assert story.run(f"{day(night + 1)}T04:00").check("silver.sales", "ties")["outcome"] == "pass"

    assert verify(story).code == 0


def test_a_ledger_in_a_database_restates_a_day_three_weeks_back(story, duck):
    days = [FIRST_LOOK - timedelta(n) for n in range(30)]
    duck.do("create table mart.ledger (day date, net integer)")
    duck.insert("mart.ledger", [(one, 10) for one in days])
    story.settings(CONNECTION)
    story.write("watched/ledger.yaml", "table: mart.ledger\nkey: [day]\nevent_time: day")
    story.source(
        "sales",
        """
        columns: {day: date, net: integer}
        key: [day]
        event_time: day
        checks: [{name: ties, reconcile: {with: watched.ledger, by: [day], measure: net}}]
        """,
    )
    story.deliver("sales/1.csv", " / ".join(["day,net", *(f"{one},10" for one in days)]))
    assert story.run().troubles == []
    duck.do(f"update mart.ledger set net = 12 where day = '{days[21]}'")
    duck.insert("mart.ledger", [(FIRST_LOOK + timedelta(1), 10)])
    story.deliver("sales/2.csv", "day,net / 2025-06-03,10", "2025-06-04T02:00")

    night = story.run("2025-06-04T04:00")

    assert night.blocked_by("silver.sales") == ["ties"]
    assert str(days[21]) in night["silver.sales"]["message"]
    assert unresolved(story) == [("silver.sales", "ties", "block")]
