"""No check passes on old days, on NaN or by never matching a row, with `arrives` or without."""

import pytest

from dq_assets_tests.sales import Sales
from dq_assets_tests.shop import day

DAILY = "select _day as day, sum(net) as net from silver.sales group by 1"
GRAIN = "grain: {key: [day], aggregates: silver.sales}\nday: day\n"


def open_incidents(story):
    return story.query("select table_name, check_name from dq_incidents where state <> 'resolved' order by all")


@pytest.fixture
def sales(story):
    """Five weeks, with no `arrives`."""
    story.settings('sla: {ready_by: "07:00", days: [mon, tue, wed, thu, fri, sat, sun]}')
    sales = Sales(story, "")
    story.model("gold.daily", DAILY, GRAIN)
    assert sales.history(35).troubles == []
    return sales


def test_a_short_day_is_held_on_its_own_night(sales):
    assert sales.night(1, sales.rows(1, web=3)).blocked_by("silver.sales") == ["volume"]
    assert sales.night(1, at="03:00").troubles == []


def test_a_day_that_is_still_going_on_is_not_judged(story, sales):
    story.deliver(
        "sales/noon.csv", " / ".join(["id,sold_at,channel,units,net", *sales.rows(1, web=3)]), f"{day(1)}T12:00"
    )

    assert sales.run(0, "13:00").troubles == []


@pytest.mark.parametrize("command", ["run", "monitor"])
def test_a_dead_feed_is_an_incident_and_misses_the_sla(story, sales, command):
    story.dq(command, "--now", f"{day(31)}T07:30")

    assert open_incidents(story) == [("bronze.sales", "arrival")]
    assert story.query("select through from dq_tables where table_name = 'gold.daily'") == [(day(0),)]
    assert story.query(f"select met from dq_sla where business_day = '{day(30)}'") == [(False,)]


def test_a_rhythm_is_learned_and_a_feed_that_has_ended_can_be_released(story, sales):
    for night in range(1, 9):
        sales.deliver(night)
    assert sales.run(8).troubles == sales.run(9).troubles == []

    assert [table for table, _ in sales.run(10).troubles] == ["bronze.sales"]
    assert sales.release(10, table="bronze.sales").troubles == []
    assert open_incidents(story) == []


def test_old_files_are_history_and_a_list_holds_nothing_back(story):
    old = Sales(story, "")
    old.deliver(-400)
    story.source("prices", "load: snapshot\ncolumns: {k: text, since: date}\nkey: [k]\nevent_time: since")
    story.deliver("prices/all.csv", "k,since / a,2024-01-01 / b,2025-03-01")
    story.model("gold.prices", "from silver.prices", "grain: {key: [k]}")

    assert old.run(0).troubles == []
    night = old.run(30)
    assert (night.troubles, night["gold.prices"]["through"]) == ([], str(day(30)))


def test_reconcile_does_not_pass_on_an_old_week(story, sales):
    story.append("sources/sales.yaml", "profile: {on_fail: report}")
    story.source("erp", "columns: {day: date, net: integer}\nkey: [day]\nevent_time: day")
    story.deliver("erp/1.csv", " / ".join(["day,net", *(f"{day(n)},1000" for n in range(-34, 1))]))
    story.append(
        "models/gold/daily.yaml", "checks: [{name: tie, reconcile: {with: silver.erp, by: [day], measure: net}}]"
    )
    assert sales.run(0).check("gold.daily", "tie")["outcome"] == "pass"

    assert sales.night(1, sales.rows(1, net=1000)).check("gold.daily", "tie")["outcome"] == "skip"
    night = sales.night(20, [row for n in range(2, 21) for row in sales.rows(n, net=1000)])

    assert night.check("gold.daily", "tie")["outcome"] == "warn"
    assert ("gold.daily", "tie") in open_incidents(story)


@pytest.mark.parametrize(
    ("check", "failed"),
    [
        ("rule: price > 0", 2),
        ("rule: price is null or price <> 5", 2),
        ("not_null: [price]", 1),
        ("rule: units = 0 or price > 0", 0),
        ("rule: not isnan(price)", 1),
    ],
)
def test_nan_and_infinity(story, check, failed):
    story.source("s", "columns: {id: text, net: float, units: float}\nkey: [id]")
    story.deliver("s/1.csv", "id,net,units / a,0,0 / b,1,0 / c,1,1")
    settings = f"grain: {{key: [id]}}\nchecks: [{{name: priced, {check}}}]"
    story.model("gold.g", "select id, units, net / units as price from silver.s", settings)

    assert story.run().check("gold.g", "priced")["failed_records"] == failed


@pytest.mark.parametrize("check", ["rule: units > 0", "sql: from silver.sales where units <= 0"])
def test_a_where_that_never_matches_warns_by_the_third_night(story, check):
    sales = Sales(story, f"checks: [{{name: blind, where: channel = 'Web', {check}}}]")

    outcomes = [sales.night(night).check("silver.sales", "blind")["outcome"] for night in range(3)]

    assert outcomes == ["skip", "skip", "warn"]
    assert sales.night(3, sales.rows(3, Web=100)).troubles == open_incidents(story) == []


def test_a_where_that_seldom_matches_is_quiet(story):
    sales = Sales(story, "checks: [{name: rare, where: channel = 'phone', rule: units > 0}]")
    sales.history(14, lambda night: sales.rows(night, **{"web" if night % 6 else "phone": 100}))

    assert [sales.night(night).troubles for night in (1, 2, 3)] == [[], [], []]
