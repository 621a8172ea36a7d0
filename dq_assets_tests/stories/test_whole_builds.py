"""A night gives what a whole build gives, whatever the model."""

from decimal import Decimal

import pytest

BY_DAY = "grain: {key: [d], aggregates: silver.s}\nday: d\n"
PANDAS = "inputs: {s: silver.s}\n"
JOINED = "select d, sum(net * rate) as net from silver.s join silver.rates using (k) group by d"


@pytest.fixture
def feed(story):
    story.source("s", "columns: {id: text, d: date, k: text, net: integer}\nkey: [id]\nevent_time: d")
    story.source("rates", "load: snapshot\ncolumns: {k: text, rate: integer}\nkey: [k]")
    story.deliver("rates/all.csv", "k,rate / x,1")
    story.deliver("s/1.csv", "id,d,k,net / a,2025-06-01,x,10")
    return story


def nets(story, column="net"):
    return [net for _, net in story.rows("gold.g", f"d, {column}")]


@pytest.mark.parametrize(
    "code",
    [
        "select d, sum(net) over (order by d) as net from silver.s",
        "select a.d, sum(b.net) as net from silver.s a join silver.s b on b.d <= a.d group by 1",
        "def build(s):\n    return s.groupby('d')['net'].sum().cumsum().to_frame()",
    ],
)
def test_a_running_total_is_built_whole_and_says_why(feed, code):
    feed.model("gold.g", code, BY_DAY + PANDAS * ("def" in code))
    feed.run()
    feed.deliver("s/2.csv", "id,d,k,net / b,2025-06-02,x,5")

    assert "built whole" in feed.run()["gold.g"]["message"]
    assert nets(feed) == [10, 15]

    feed.deliver("s/3.csv", "id,d,k,net / a,2025-06-01,x,20")
    feed.run()
    assert nets(feed) == [20, 25]


def test_a_time_counts_as_the_day_only_while_it_falls_on_it(feed):
    feed.source("s", "columns: {id: text, d: date, paid: date, net: integer}\nkey: [id]\nevent_time: d")
    feed.deliver("s/1.csv", "id,d,paid,net / a,2025-06-01,2025-06-01,10")
    feed.model("gold.g", "select paid as d, sum(net) as net from silver.s group by 1", BY_DAY)
    assert feed.run()["gold.g"]["message"] == ""

    feed.deliver("s/2.csv", "id,d,paid,net / b,2025-06-02,2025-06-01,5 / c,2025-06-02,2025-06-02,1")

    assert "built whole" in feed.run()["gold.g"]["message"]
    assert nets(feed) == [15, 1]


@pytest.mark.parametrize(
    "code", ["from 'rates.csv'", "def build(s):\n    import pandas\n    return pandas.read_csv('r')"]
)
def test_a_model_that_reads_a_file_is_refused(feed, code):
    feed.model("gold.g", code, "grain: {key: [k]}\n" + PANDAS * ("def" in code))

    refused = feed.dq("run")

    assert refused.code == 2 and "a source" in refused.err


@pytest.mark.parametrize(
    ("code", "dated"),
    [(JOINED, True), (JOINED.replace("rate)", "rate) + 0 * count(*) over ()"), True), (JOINED, False)],
    ids=["by day", "not proven", "a parent with no days"],
)
def test_kept_days_change_only_by_their_own_rows(feed, code, dated):
    feed.edit("sources/s.yaml", "event_time: d", "event_time: d" * dated)
    feed.model("gold.g", code, f"{BY_DAY}history: keep")
    feed.run()
    feed.deliver("rates/all.csv", "k,rate / x,2")
    feed.deliver("s/2.csv", "id,d,k,net / b,2025-06-02,x,5")
    feed.edit("sources/s.yaml", "net: integer", "net: integer, note: {type: text, optional: true}")

    for flags in ((), ("--full-refresh",)):
        assert feed.run("2025-06-03T04:00", *flags).troubles == []
        assert nets(feed) == [10, 10]

    feed.deliver("rates/all.csv", "k,rate / x,3")
    feed.deliver("s/3.csv", "id,d,k,net / b,2025-06-02,x,6")
    feed.run()
    assert nets(feed) == [10, 18]

    feed.edit("models/gold/g.yaml", "history: keep", "")
    assert feed.run().status("gold.g") == "published"
    assert nets(feed) == [30, 18]


def test_a_lookup_that_is_not_a_join_on_its_key_rebuilds_every_day(feed):
    code = "select d, sum(net) * (select sum(rate) from silver.rates) as net from silver.s group by d"
    feed.model("gold.g", code, f"{BY_DAY}lookups: {{silver.rates: [k]}}")
    feed.edit("sources/rates.yaml", "key: [k]", "key: [k]\nvolume: {on_fail: report}")
    feed.run()
    feed.deliver("rates/all.csv", "k,rate / x,1 / y,2")

    feed.run()

    assert nets(feed) == [30]


def test_without_its_key_window_a_source_is_merged_again(feed):
    feed.append("sources/s.yaml", "key_window: 1d\nvolume: {on_fail: report}")
    feed.deliver("s/1.csv", "id,d,k,net / a,2025-05-01,x,10")
    feed.run()
    feed.deliver("s/2.csv", "id,d,k,net / a,2025-06-02,x,5")
    feed.run()
    assert feed.rows("silver.s", "net") == [(5,), (10,)]

    feed.edit("sources/s.yaml", "key_window: 1d", "")

    assert feed.run().troubles == []
    assert feed.rows("silver.s", "net") == [(5,)]


@pytest.mark.parametrize(
    ("values", "pinned", "odd_one"),
    [
        ("[Decimal('1.5')] * 2501 + [Decimal('0.125')] + [Decimal('1.5')] * 2499", "decimal(18,3)", "0.125"),
        ("[Decimal('NaN'), Decimal('16777217.25')]", "decimal(18,2)", "16777217.25"),
        ("[0.5, Decimal('-12345678901234567.89')]", "decimal(30,2)", "-12345678901234567.89"),
    ],
)
def test_no_value_changes_on_its_way_out_of_pandas(feed, values, pinned, odd_one):
    code = f"import pandas\nfrom decimal import Decimal\ndef build():\n    v = {values}\n"
    code += "    return pandas.DataFrame({'id': range(len(v)), 'v': v})"
    feed.model("gold.g", code, f'grain: {{key: [id]}}\ncolumns: {{id: integer, v: "{pinned}"}}')

    assert feed.run().troubles == []
    assert feed.rows("gold.g", "min(v)") == [(Decimal(odd_one),)]


def test_no_value_changes_on_its_way_into_pandas_or_between_days(feed):
    feed.source("s", 'columns: {id: text, d: date, n: integer, v: "decimal(30,2)"}\nkey: [id]\nevent_time: d')
    feed.deliver("s/1.csv", "id,d,n,v / a,2025-06-01,9007199254740993,12345678901234567.89 / b,2025-06-01,,")
    code = "def build(s):\n    return s.assign(_day=s.d + (s.d.dt.day * 0 + 90).astype('timedelta64[s]'))"
    feed.model("gold.g", code, f"{PANDAS}grain: {{key: [id], keeps: silver.s}}")

    assert feed.run().troubles == []
    assert feed.rows("gold.g", "max(n), max(v), second(max(_day))") == [
        (9007199254740993, Decimal("12345678901234567.89"), 30)
    ]


@pytest.mark.parametrize(
    ("path", "imports"),
    [
        ("models/gold/_rates.py", "from _rates import RATE"),
        ("models/gold/_rates.py", "from ._rates import RATE"),
        ("_rates.py", "import _rates\nRATE = _rates.RATE"),
        ("lib/rates.py", "from lib.rates import RATE"),
    ],
)
def test_a_module_that_a_model_imports_is_its_code(feed, path, imports):
    feed.write(path, "RATE = 2")
    code = f"{imports}\ndef build(s):\n    return s.assign(net=s.net * RATE, seen=str(business_day()))"
    feed.model("gold.g", code, PANDAS + BY_DAY)
    assert feed.run().troubles == []
    assert feed.rows("gold.g", "net, seen") == [(20, "2025-06-02")]

    feed.write(path, "RATE = 3")

    assert feed.run().status("gold.g") == "published"
    assert nets(feed) == [30]


def test_pandas_that_may_look_back_past_its_trial_is_built_whole(story, monkeypatch):
    monkeypatch.setattr("dq_assets.pipeline.builders.by_day.TRIAL_ROWS", 1)
    story.source("visits", "columns: {id: integer, day: date, who: text}\nkey: [id]\nevent_time: day")
    story.model(
        "gold.firsts",
        "def build(v):\n    return v.assign(new=~v.sort_values('id').who.duplicated())[['id', 'day', 'new']]",
        "inputs: {v: silver.visits}\nday: day\ngrain: {key: [id], keeps: silver.visits}",
    )
    story.deliver("visits/1.csv", "id,day,who / 1,2025-06-01,a / 2,2025-06-02,b")
    story.run()
    story.deliver("visits/2.csv", "id,day,who / 3,2025-06-03,a", "2025-06-04T02:00")
    story.run("2025-06-04T04:00")
    assert story.rows("gold.firsts", "id, new") == [(1, True), (2, True), (3, False)]
