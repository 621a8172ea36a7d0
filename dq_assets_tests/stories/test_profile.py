"""`profile` catches what nobody wrote a check for, and is quiet on honest change."""

import json
import random

import pytest

from dq_assets_tests.messages import mentions
from dq_assets_tests.shop import day

COLUMNS = "{id: text, at: timestamp, month: text, channel: text, sku: text, note: text, units: integer, net: float}"
SOURCE = f"columns: {COLUMNS}\nkey: [id]\nevent_time: at\n"


def sales(night, rows=300):
    draw = random.Random(night + 1000)
    return [
        {
            "id": f"o{night + 100}-{n}",
            "at": f"{day(night)} {draw.randint(8, 19):02}:{draw.randrange(60):02}:00",
            "month": f"{day(night):%B}",
            "channel": draw.choices(["web", "store", "app"], [5, 3, 2])[0],
            "sku": f"SKU-{draw.randrange(100, 400)}",
            "note": draw.choice(["Gift wrap", "Leave at door", ""]),
            "units": draw.randint(1, 4),
            "net": round(draw.lognormvariate(3.5, 0.5), 2),
        }
        for n in range(rows)
    ]


def deliver(story, night, rows, at="02:00"):
    lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    story.deliver(f"s/{day(night)}.csv", " / ".join(lines), f"{day(night + 1)}T{at}")
    return story.run(f"{day(night + 1)}T04:00")


def begin(story, rows=sales, settings="", days=28):
    story.source("s", SOURCE + settings)
    assert deliver(story, 0, [row for night in range(1 - days, 1) for row in rows(night)]).troubles == []
    return story


def each(**changes):
    return lambda rows: [row | {column: change(row) for column, change in changes.items()} for row in rows]


def said(night):
    check = night.check("silver.s", "profile")
    return check["outcome"], check["message"]


IN_CENTS = each(net=lambda row: row["net"] * 100)


@pytest.mark.parametrize(
    ("spoil", "outcome", "named"),
    [
        (IN_CENTS, "block", ["net", "100 times", "typically"]),
        (each(net=lambda r: r["net"] * (100 if r["channel"] == "app" else 1)), "block", ["net", "channel=app"]),
        (each(net=lambda r: -r["net"]), "block", ["net", "negative", "100%"]),
        (each(units=lambda r: 0), "block", ["units", "zero"]),
        (each(sku=lambda r: r["sku"] if r["units"] > 2 else ""), "block", ["sku", "empty"]),
        (each(channel=lambda r: r["channel"].upper()), "block", ["channel", "capitals"]),
        (each(id=lambda r: f"000{r['id']}"), "block", ["id", "padded"]),
        (each(channel=lambda r: r["channel"].replace("app", "mobile")), "warn", ["channel=app", "0%"]),
        (each(at=lambda r: f"{r['at'][:11]}{int(r['at'][11:13]) - 5:02}{r['at'][13:]}"), "block", ["5 hours"]),
        (lambda rows: [row for row in rows if row["at"][11:13] < "17"], "warn", ["16:", "cut off"]),
        (lambda rows: [row | {"id": f"{row['id']}b"} for row in rows] + rows, "block", ["50%", "repeat"]),
        (
            lambda rows: [old | {"id": f"n{old['id']}", "at": f"{day(1)}{old['at'][10:]}"} for old in sales(0)],
            "block",
            [str(day(0)), "again"],
        ),
    ],
)
def test_a_fault_is_named_and_is_one_incident(story, spoil, outcome, named):
    spoilt = spoil(sales(1))
    has_other_keys = not {row["id"] for row in spoilt} <= {row["id"] for row in sales(1)}
    # Nothing proves that the correction withdraws records which it does not have, so the source must say so.
    night = deliver(begin(story, settings="same_path: replaces" if has_other_keys else ""), 1, spoilt)

    assert said(night)[0] == outcome and mentions(said(night)[1], str(day(1)), *named)
    assert len(story.rows("dq_incidents")) == 1
    assert deliver(story, 1, sales(1), "03:00").troubles == []


@pytest.mark.parametrize("on_fail", ["block", "warn"])
def test_a_fault_that_lasts_ten_days_is_not_learned_until_it_is_the_new_normal(story, on_fail):
    begin(story, settings=f"profile: {{on_fail: {on_fail}}}", days=15)
    for night in range(1, 11):
        outcome, message = said(deliver(story, night, IN_CENTS(sales(night))))
        assert outcome == on_fail and str(day(night)) in message

    assert story.dq("release", "silver.s", "--new-normal", "--reason", "now in cents").code == 0

    for night in (11, 12):
        assert deliver(story, night, IN_CENTS(sales(night))).troubles == []
    assert said(deliver(story, 13, sales(13)))[0] == on_fail


def test_honest_change_is_quiet(story):
    def changed(night):
        rows = each(net=lambda row: round(row["net"] * 1.1, 2))(sales(night))
        return [row | {"channel": "market"} if n % 10 == 0 else row for n, row in enumerate(rows)]

    begin(story)
    for night in range(1, 8):
        assert said(deliver(story, night, changed(night)))[0] == "pass"


@pytest.mark.parametrize(
    "rows",
    [lambda n: sales(n, 10), lambda n: each(at=lambda r: f"{r['at'][:13]}:00:00")(sales(n))],
    ids=["ten", "hours"],
)
def test_months_of_a_small_feed_or_of_whole_hours_raise_nothing(story, rows):
    begin(story, rows, days=150)

    [replay] = [one for one in story.dq("backtest", "--json").json["checks"] if one["check"] == "profile"]

    assert (replay["judged"], replay["alarms"]) == (136, [])
    assert "trial faults" in replay["suggestion"]


def test_a_corrected_old_day_is_judged_and_a_column_can_be_ignored(story):
    begin(story, settings="profile: {ignore: [units]}")
    assert said(deliver(story, 1, each(units=lambda row: 0)(sales(1))))[0] == "pass"

    night = deliver(story, 2, sales(2) + IN_CENTS(sales(-3)))

    assert mentions(said(night)[1], str(day(-3)), "net") and night.status("silver.s") == "held"


@pytest.mark.parametrize(("load", "earlier"), [("snapshot", 5), ("append", 14)])
def test_deliveries_with_no_days(story, load, earlier):
    story.source("s", f"columns: {COLUMNS}\nkey: [id]\nload: {load}")
    for night in range(-earlier, 0):
        last = deliver(story, night, sales(night, 100))
    assert said(last)[0] == "skip" and said(deliver(story, 0, sales(0, 100)))[0] == "pass"

    night = deliver(story, 1, IN_CENTS(sales(1, 100)))

    assert night.status("silver.s") == "held" and mentions(said(night)[1], f"{day(1)}.csv", "net")
    assert deliver(story, 1, sales(1, 100), "03:00").troubles == []


def test_a_model_may_ask_for_it(story):
    grain = "grain: {key: [id], keeps: silver.s}\nday: day\nprofile: {}"
    story.model("gold.m", "select id, _day as day, net from silver.s", grain)
    begin(story, settings="profile: {on_fail: report}")

    assert deliver(story, 1, IN_CENTS(sales(1))).blocked_by("gold.m") == ["profile"]


def test_no_value_of_a_sensitive_column_is_kept_or_told(story):
    marked = "channel: {type: text, sensitive: true}", "net: {type: float, sensitive: true}"
    story.source("s", SOURCE.replace("channel: text", marked[0]).replace("net: float", marked[1]))
    deliver(story, 0, [row for night in range(-20, 1) for row in sales(night)])

    outcome, message = said(deliver(story, 1, IN_CENTS(sales(1))))

    assert outcome == "block" and mentions(message, "net", "100 times") and "typically" not in message
    assert b"channel=" not in (story.folder / "warehouse/_dq/state.sqlite").read_bytes()


@pytest.mark.slow
def test_two_thousand_columns(story):
    columns = {f"c{n}": "float" if n % 2 else "text" for n in range(1998)}
    story.source("s", f"columns: {json.dumps(columns | {'id': 'text', 'at': 'date'})}\nkey: [id]\nevent_time: at")

    def rows(night):
        draw = random.Random(night + 1000)
        cells = {"float": lambda: draw.randint(10, 99), "text": lambda: draw.choice("abc")}
        return [
            {"id": f"o{night}-{n}", "at": day(night)} | {c: cells[k]() for c, k in columns.items()} for n in range(30)
        ]

    assert deliver(story, 0, [row for night in range(-16, 1) for row in rows(night)]).troubles == []
    assert deliver(story, 1, rows(1)).troubles == []
    assert "c1501" in said(deliver(story, 2, each(c1501=lambda row: row["c1501"] * 100)(rows(2))))[1]


@pytest.mark.slow
@pytest.mark.parametrize(("channel", "outcome"), [("voucher", "pass"), ("app", "warn")])
def test_a_new_kind_of_row_may_lack_a_column_and_an_old_kind_may_not(story, channel, outcome):
    begin(story)
    rows = [row for row in sales(1, 330) if row["channel"] != "app" or channel != "app"]
    rows[:60] = [row | {"channel": channel, "net": ""} for row in rows[:60]]

    assert deliver(story, 1, rows).check("silver.s", "profile")["outcome"] == outcome


@pytest.mark.slow
@pytest.mark.parametrize(("before", "after", "words"), [("", 0, ["zero", "empty"]), (0, "", ["empty", "zero"])])
def test_another_spelling_of_empty_only_warns_and_is_called_that(story, before, after, words):
    def spelled(empty):
        return lambda night: [row | {"net": empty} if row["channel"] == "web" else row for row in sales(night)]

    begin(story, spelled(before))
    profile = deliver(story, 1, spelled(after)(1)).check("silver.s", "profile")

    assert profile["outcome"] == "warn"
    assert mentions(profile["message"], "net", words[0], "used to be", words[1])


@pytest.mark.slow
def test_a_snapshots_new_day_is_compared_with_earlier_days_as_they_came(story):
    story.source("s", SOURCE + "load: snapshot")

    def snapshot(night, **spoiled):
        """An order gets its amount on the day after it was made."""
        old = [row for earlier in range(-40, night) for row in sales(earlier, 40)]
        return deliver(story, night, old + [row | {"net": ""} | spoiled for row in sales(night, 40)])

    assert [snapshot(night).troubles for night in range(16)] == [[]] * 16

    profile = snapshot(16, units=0).check("silver.s", "profile")
    assert profile["outcome"] == "block"
    assert mentions(profile["message"], str(day(16)), "units", "zero")
