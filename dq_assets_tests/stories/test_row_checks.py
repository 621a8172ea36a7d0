"""Checks on rows: what each finds, and what `on_fail` makes of it."""

import polars as pl
import pytest

HEADER = "id,day,sku,qty,version"
GOOD = [f"g{n},2025-06-02,A,1,1" for n in range(30)]


def with_checks(story, *checks, rows=()):
    columns = "columns: {id: text, day: date, sku: text, qty: integer, version: integer}"
    story.source("s", f"{columns}\nkey: [id]\nlatest_by: version\nevent_time: day\nchecks: [{', '.join(checks)}]")
    story.source("p", "load: snapshot\ncolumns: {code: text}\nkey: [code]")
    story.deliver("p/p.csv", "code / A")
    story.deliver("s/1.csv", " / ".join([HEADER, *GOOD, *rows]))
    return story.run()


MAPPED = "references: {columns: [sku], table: silver.p, to: [code]}"


@pytest.mark.parametrize(
    ("check", "bad_row", "named"),
    [
        ("rule: qty > 0", "A,0", "qty > 0"),
        ("rule: qty > 0", "A,", "qty > 0"),
        ("rule: 1 / qty > 0.5", "A,0", "1 / qty"),
        ("not_null: [sku, qty]", ",1", "no sku"),
        ("accepted: {column: sku, values: [A, NO]}", "Z,1", "sku=Z"),
        ("accepted: {column: sku, values: [A]}", ",1", "sku=NULL"),
        ("accepted: {column: qty, values: [1, 2]}", "A,3", "qty=3"),
        (MAPPED, "Z,1", "sku=Z"),
        (MAPPED, ",1", "sku=NULL"),
        ("sql: select id from silver.s where sku not in (select code from silver.p)", "Z,1", "id=bad"),
    ],
)
def test_each_check_is_quiet_on_good_rows_and_blocks_a_bad_one(story, check, bad_row, named):
    assert with_checks(story, f"{{name: c, {check}}}").check("silver.s", "c")["outcome"] == "pass"
    story.deliver("s/2.csv", f"{HEADER} / bad,2025-06-02,{bad_row},1")

    night = story.run()

    assert night.blocked_by("silver.s") == ["c"]
    assert named in night.check("silver.s", "c")["message"]
    assert len(story.rows("silver.s")) == 30


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ("on_fail: warn", "warn"),
        ("on_fail: report", "note"),
        ("tolerate: 5%", "pass"),
        ("tolerate: 3%", "block"),
        ("tolerate: 3%, on_fail: warn", "warn"),
    ],
)
def test_on_fail_and_tolerate(story, settings, outcome):
    night = with_checks(story, f"{{name: c, rule: qty > 0, {settings}}}", rows=["bad,2025-06-02,A,0,1"])

    check = night.check("silver.s", "c")
    assert (check["outcome"], check["passed_records"], check["failed_records"]) == (outcome, 30, 1)
    assert night.code == (outcome == "block")


def test_a_check_with_no_rows_in_scope_says_so(story):
    night = with_checks(story, "{name: c, rule: qty > 5, where: sku = 'B'}")

    assert night.check("silver.s", "c")["outcome"] == "skip"


def test_a_check_that_cannot_run_blocks_and_spares_the_others(story):
    night = with_checks(story, "{name: broken, rule: 'cast(sku as integer) > 0'}", "{name: fine, rule: qty > 0}")

    assert night.blocked_by("silver.s") == ["broken"]
    assert night.check("silver.s", "fine")["outcome"] == "pass"


def test_a_changed_check_judges_old_rows_and_marks_what_is_served_suspect(story):
    with_checks(story, "{name: c, rule: qty > 0}")
    story.edit("sources/s.yaml", "qty > 0", "qty > 1")

    assert story.run().blocked_by("silver.s") == ["c"]
    assert story.query("select status, suspect from dq_tables where table_name = 'silver.s'") == [("held", True)]


def test_a_target_that_goes_away_is_noticed_in_rows_already_published(story):
    with_checks(story, f"{{name: c, {MAPPED}}}")
    story.deliver("p/p.csv", "code / B")

    assert story.run().blocked_by("silver.s") == ["c"]
    assert story.query("select table_name, key ->> 'sku', row_count from dq_orphans") == [("silver.s", "A", 30)]


def test_counts_are_for_each_run_and_carry_the_environment(story):
    story.settings("environment: staging")
    with_checks(story, "{name: c, rule: qty > 0, on_fail: report}", rows=["bad,2025-06-02,A,0,1"])
    story.deliver("s/2.csv", f"{HEADER} / next,2025-06-03,A,1,1")
    story.run("2025-06-04T04:00")

    counts = "select environment, passed_records, failed_records from dq_expectations_summary where check_name = 'c'"
    assert story.query(counts + " order by checked_at") == [("staging", 30, 1), ("staging", 1, 0)]


POSITIVE = "{name: positive, rule: qty > 0, on_fail: quarantine}"
KNOWN = f"{{name: known, {MAPPED}, on_fail: quarantine}}"


def test_quarantine_tags_a_row_with_every_check_it_failed(story):
    night = with_checks(story, POSITIVE, KNOWN, rows=["bad,2025-06-02,Z,0,1"])

    assert (night.code, night.check("silver.s", "positive")["outcome"]) == (0, "warn")
    assert len(story.rows("silver.s")) == 30
    assert story.rows("quarantine.s", "id, _failed_checks") == [("bad", "positive, known")]
    assert story.rows("dq_quarantine_summary", "check_name, row_count") == [("known", 1), ("positive", 1)]
    assert pl.read_delta(str(story.folder / "warehouse/quarantine/s"))["id"].to_list() == ["bad"]


def test_too_many_quarantined_rows_block(story):
    night = with_checks(story, POSITIVE, rows=["x,2025-06-02,A,0,1", "y,2025-06-02,A,0,1"])

    assert night.blocked_by("silver.s") == ["positive"]


def test_a_bad_latest_version_leaves_its_key_absent_until_a_good_one_comes(story):
    with_checks(story, POSITIVE)
    story.deliver("s/2.csv", f"{HEADER} / g0,2025-06-02,A,0,2")
    story.run()
    assert story.query("from silver.s where id = 'g0'") == []

    story.deliver("s/3.csv", f"{HEADER} / g0,2025-06-02,A,4,3")

    assert story.run().troubles == []
    assert story.query("select qty from silver.s where id = 'g0'") == [(4,)]
    assert story.rows("quarantine.s") == []


@pytest.mark.parametrize("cure", ["table", "rule", "no check"])
def test_rows_come_back_once_they_pass(story, cure):
    with_checks(story, KNOWN, rows=["bad,2025-06-02,Z,1,1"])
    if cure == "table":
        story.deliver("p/p.csv", "code / A / Z")
    else:
        story.edit("sources/s.yaml", KNOWN, "" if cure == "no check" else KNOWN[:-1] + ", where: sku <> 'Z'}")

    assert story.run().troubles == []
    assert (len(story.rows("silver.s")), story.rows("quarantine.s")) == (31, [])


def test_a_models_grain_counts_its_quarantined_rows_in(story):
    settings = f"grain: {{key: [id], keeps: silver.s, conserve: [qty]}}\nday: day\nchecks: [{KNOWN}]"
    story.model("gold.g", "select id, day, sku, qty from silver.s", settings)

    night = with_checks(story, rows=["bad,2025-06-02,Z,5,1"])

    assert [check["outcome"] for check in night["gold.g"]["checks"]] == ["pass", "pass", "pass", "skip", "warn"]
    assert len(story.rows("gold.g")) == 30
