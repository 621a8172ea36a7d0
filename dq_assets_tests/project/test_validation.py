"""A wrong project is refused with the file, the line and the way out."""

import pytest

from dq_assets_tests.shop import Shop

ORDERS, LINES, GOLD = "sources/orders.yaml", "models/silver/order_lines", "models/gold/channel_daily"


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path, history=1)


def test_a_right_project_is_valid_and_writes_nothing(shop):
    assert shop.dq("validate").code == 0
    assert not (shop.folder / "warehouse").exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        ("dq.yaml", "timezone", "time_zone", "line 2: unknown key `time_zone`. Did you mean `timezone`?"),
        ("dq.yaml", "America/New_York", "Mars/Base", "line 2: `timezone: Mars/Base`: not a time zone"),
        ("dq.yaml", "story", "s\nschedule: ${DQ_TEST_UNSET}", "line 2: the environment variable DQ_TEST_UNSET is not"),
        (ORDERS, "warn_after", "warn_afer", "line 13: unknown key `warn_afer`. Did you mean `warn_after`?"),
        (ORDERS, "15m", "15", "line 13: `warn_after: 15`: write a length of time"),
        (ORDERS, "12%", "0.12", "line 14: `warn: 0.12`: write a percentage"),
        (ORDERS, "0 3 * * *", "03:00", "line 13: `by: 03:00`: not a cron expression"),
        (ORDERS, "sku: text", "sku: txt", "line 7: `sku: txt`: not a type. Did you mean `text`?"),
        (ORDERS, "sku: text", "sku: {type: decimal(9,2)}", "line 7: inside { }, quote a type"),
        (ORDERS, "sku: text", "sku: text\n  sku: date", "line 8: `sku` is given twice"),
        (ORDERS, "sku: text", "sku: text\n  _day: date", "line 8: the name `_day` is taken"),
        (ORDERS, "  sku", "\tsku", "line 7: not YAML"),
        (ORDERS, "key: [id]", "key: [idd]", "line 10: `idd` is not one of the columns. Did you mean `id`?"),
        (ORDERS, "event_time: ordered_at", "", "line 14: `by` needs an `event_time`"),
        (ORDERS, "key: [id]", "", "needs a `key`. For data without one, use `load: append`"),
        (ORDERS, "key: [id]", "key: [id]\nowner: nobody", "line 11: dq.yaml has no owner `nobody`"),
        (ORDERS, "key: [id]", "key: [id]\ndeleted_when: gone", "line 11: Binder Error"),
        (ORDERS, "key: [id]", "key: [id]\nchecks: [{name: c, rul: net > 0}]", "Did you mean `rule`?"),
        (ORDERS, "key: [id]", "key: [id]\nchecks: [{name: c, rule: net >}]", "line 11: `rule: net >`: syntax error"),
        (ORDERS, "key: [id]", "key: [id]\nchecks: [{name: c, rule: nett > 0}]", "line 11: c: Binder Error"),
        (ORDERS, "key: [id]", "key: [id]\nchecks: [{name: unique, rule: net > 0}]", "already a check called `unique`"),
        (f"{LINES}.yaml", "columns:", "colums:", "line 5: unknown key `colums`. Did you mean `columns`?"),
        (
            f"{LINES}.yaml",
            "table: silver.products",
            "table: silver.product",
            "line 5: there is no table silver.product",
        ),
        (f"{LINES}.yaml", "table: silver.products", "table: gold.channel_daily", "depend on each other"),
        (f"{LINES}.yaml", "keeps: silver.orders", "keeps: silver.erp", "line 1: the model does not read silver.erp"),
        (f"{LINES}.yaml", "key: [id]", "key: [line_id]", "line 1: there is no column `line_id`"),
        (f"{LINES}.yaml", "day: order_date", "", "line 3: `lookups` is only for a model that has a `day`"),
        (f"{GOLD}.yaml", "days: 7}", "days: 7}\n    on_fail: quarantine", "line 6: `on_fail: quarantine`"),
        (f"{LINES}.sql", "left join", "left jion", "line 2: syntax error"),
        (f"{LINES}.sql", "o.net", "o.nett", "nett"),
        (f"{LINES}.sql", "o._day", "o.ordered_at", "cast it to date"),
        (f"{GOLD}.sql", "group by all", "group by all; drop table x", "exactly one SELECT"),
    ],
)
def test_a_fault_is_refused_with_its_place(shop, file, old, new, complaint):
    shop.edit(file, old, new)

    output = shop.dq("validate")

    assert output.code == 2
    assert output.err.startswith(file) or "each other" in complaint
    assert complaint in output.err


def test_yaml_scalars_stay_as_they_were_written(story):
    story.source(
        "s",
        "columns: {a: text}\nkey: a\nchecks: [{name: c, accepted: {column: a, values: [NO, 007, 17:00, 1.50]}}]",
    )
    story.deliver("s/1.csv", "a / NO / 007 / 17:00 / 1.50")

    assert story.run().check("silver.s", "c")["outcome"] == "pass"


def test_a_value_from_the_environment_is_never_shown(shop, monkeypatch):
    monkeypatch.setenv("DQ_TEST_SECRET", "hunter2")
    shop.edit("dq.yaml", "America/New_York", "${DQ_TEST_SECRET}")

    error = shop.dq("validate").err

    assert "${DQ_TEST_SECRET}" in error
    assert "hunter2" not in error


@pytest.mark.parametrize(
    "text",
    [
        "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30)),
        "a: &a [*a]",
        "a: " + "[" * 600,
        "#" * 1_000_001,
    ],
    ids=["aliases", "cycle", "depth", "size"],
)
def test_yaml_past_a_limit_is_refused(shop, text):
    shop.write("dq.yaml", text)

    output = shop.dq("validate")

    assert output.code == 2
    assert "limit" in output.err


def test_a_wrong_command_is_refused_without_a_traceback(shop, tmp_path):
    assert "Did you mean `gold.channel_daily`?" in shop.dq("run", "--select", "gold.chanel_daily").err
    assert shop.dq("run", "--now", "tomorrow").code == 2
    (shop.folder / "dq.yaml").unlink()
    assert "has no dq.yaml" in shop.dq("status").err
