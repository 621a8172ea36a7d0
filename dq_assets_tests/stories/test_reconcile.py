import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.sales import Sales, said
from dq_assets_tests.shop import day

BY_DAY = "by: [sold_on, channel], measure: net"


class Books(Sales):
    """Sales, a daily model of them, and the ERP's totals."""

    def __init__(self, story, tie=BY_DAY, model="day: sold_on", erp="event_time: sold_on", check=""):
        super().__init__(story)
        story.source("erp", f"columns: {{sold_on: date, channel: text, net: integer}}\nkey: [sold_on, channel]\n{erp}")
        story.model(
            "gold.daily",
            "select _day as sold_on, channel, sum(net) as net from silver.sales group by all",
            f"grain: {{key: [sold_on, channel], aggregates: silver.sales}}\n{model}\n"
            f"checks: [{{name: ties, reconcile: {{with: silver.erp, {tie}}}, {check}}}]",
        )

    def erp(self, nights, at="01:00", **totals):
        rows = [f"{day(n)},{c},{net}" for n in nights for c, net in (totals or {"store": 400, "web": 600}).items()]
        lines = " / ".join(["sold_on,channel,net", *rows])
        self.story.deliver(f"erp/{max(nights)}.csv", lines, f"{day(max(nights) + 1)}T{at}")

    def opened(self, days=3):
        self.erp(range(1 - days, 1))
        assert ties(self.history(days)).startswith(("pass", "skip"))
        return self


def ties(night):
    return said(night, "ties", "gold.daily")


def test_a_group_on_one_side_only_is_listed_whichever_side_it_is(story):
    books = Books(story).opened()
    books.erp([1], web=600, phone=5)

    message = ties(books.night(1))

    assert message.startswith("block")
    assert mentions(message, "channel=store", "2025-06-03", "400", "silver.erp", "no rows")
    assert mentions(message, "channel=phone", "2025-06-03", "no rows", "silver.erp", "5")


def test_a_day_that_the_other_side_lacks_fails(story):
    books = Books(story, erp="load: snapshot").opened()

    assert mentions(ties(books.night(1)), "2025-06-03", "600", "silver.erp", "no rows")


@pytest.mark.parametrize(("net", "outcome"), [(0, "pass"), (1, "block"), ("", "block")])
def test_against_zero_only_zero_passes(story, net, outcome):
    books = Books(story, f"{BY_DAY}, tolerance: 50%")
    books.erp([0], web=0)

    assert ties(books.night(0, books.rows(0, net=net, web=1))).startswith(outcome)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"model": ""},
        {"tie": "by: channel, measure: net"},
        {"tie": "by: channel, measure: sum(net)", "erp": ""},
        {"tie": "measure: {ours: net * 2, theirs: 2 * sum(net)}"},
        {"check": "where: channel = 'web'"},
    ],
    ids=["by day", "no day", "day not in by", "whole tables", "no by", "where"],
)
@pytest.mark.slow
def test_the_tolerance_is_exact_however_the_tables_are_shaped(story, settings):
    tie = settings.get("tie", BY_DAY)
    books = Books(story, **settings | {"tie": f"{tie}, tolerance: 25%"})
    books.erp([0], store=320, web=480)
    assert ties(books.night(0)).startswith("pass")

    books.erp([0], "02:00", store=320, web=479)
    restated = books.run(0)
    assert ties(restated).startswith("block")
    assert restated["gold.daily"]["suspect"]


def test_an_old_day_is_judged_when_either_side_changes_its_total(story):
    books = Books(story, f"{BY_DAY}, days: 2").opened(6)
    books.erp([1])
    assert ties(books.night(1, books.rows(1) + books.rows(-4))).startswith("pass")

    books.erp([2])
    late = books.night(2, books.rows(2) + books.rows(-3, "11:00", web=1))
    assert mentions(ties(late), "block", "channel=web", "2025-05-30", "610")

    story.deliver("erp/restated.csv", "sold_on,channel,net / 2025-05-30,web,610 / 2025-05-29,web,1", "2025-06-05T05:00")
    assert mentions(ties(story.run("2025-06-05T06:00")), "block", "channel=web", "2025-05-29")


def test_a_day_is_judged_once_it_has_settled_even_if_the_window_has_passed_it(story):
    books = Books(story, f"{BY_DAY}, days: 2, settles: 1").opened()
    books.erp([1], store=400, web=1)
    assert ties(books.night(1)).startswith("pass")

    books.erp([2, 3, 4])
    night = books.night(4, books.rows(2) + books.rows(3) + books.rows(4))
    assert ties(night).startswith("block: channel=web on 2025-06-03")


def test_control_totals_catch_one_missing_line(story):
    check = "{with: silver.sent, by: [_day], to: [date], measure: {ours: count(*), theirs: sum(lines)}}"
    sales = Sales(story, f'arrives: {{by: "0 3 * * *"}}\nchecks: [{{name: whole, reconcile: {check}}}]')
    story.source("sent", "columns: {date: date, lines: integer}\nkey: date\nevent_time: date")
    story.deliver("sent/a.csv", "date,lines / 2025-06-02,100")

    assert mentions(said(sales.night(0, sales.rows(0)[1:]), "whole"), "count(*)", "99", "silver.sent", "100")
    assert sales.night(0, at="02:30").troubles == []


@pytest.mark.parametrize("tie", ["by: [sold_on, chanel], measure: net", "by: sold_on, measure: chanel"])
def test_validate_reports_a_wrong_column(story, tie):
    Books(story, tie)

    output = story.dq("validate")

    assert output.code == 2
    assert "chanel" in output.err + output.out
