"""dq's own tables, checked against a watched one."""

from dq_assets_tests.databases.mart import CONNECTION, open_incidents

GOLD, ERP = "gold.daily", "watched.erp"


def shop_with_an_erp(story, database, on_fail="block"):
    database.do("create table mart.erp (booked date, channel varchar(9), net decimal(18,2))")
    database.do("insert into mart.erp values ('2025-06-02', 'web', 30.5), ('2025-06-02', 'store', 7)")
    story.settings(CONNECTION)
    story.write(
        "watched/erp.yaml", "{table: mart.erp, key: [booked, channel], event_time: booked, arrives: {by: 0 3 * * *}}"
    )
    story.source(
        "sales", "columns: {id: integer, day: date, channel: text, net: 'decimal(9,2)'}\nkey: [id]\nevent_time: day"
    )
    story.model(
        GOLD,
        "select day, channel, sum(net) as net from silver.sales group by all",
        f"""
        grain: {{key: [day, channel], aggregates: silver.sales}}
        day: day
        checks:
          - name: ties
            reconcile: {{with: {ERP}, by: [day, channel], to: [booked, channel], measure: net}}
            on_fail: {on_fail}
        """,
    )
    story.deliver(
        "sales/1.csv", "id,day,channel,net / 1,2025-06-02,web,10 / 2,2025-06-02,web,20.5 / 3,2025-06-02,store,7"
    )
    night = story.run()
    assert night.troubles == [] and night.check(GOLD, "ties")["passed_records"] == 2
    story.deliver("sales/2.csv", "id,day,channel,net / 4,2025-06-03,web,11", at="2025-06-04T02:00")


def test_gold_waits_for_the_erp_and_is_held_when_they_differ(story, database):
    shop_with_an_erp(story, database)
    assert story.run("2025-06-04T02:30").status(GOLD) == "skipped"
    database.do("insert into mart.erp values ('2025-06-03', 'web', 12)")
    night = story.run("2025-06-04T04:00")
    assert (night.status(ERP), night.status(GOLD)) == ("healthy", "held")
    assert all(name in night.check(GOLD, "ties")["message"] for name in ("channel=web", "11.00", "12.00"))
    assert len(story.rows(GOLD)) == 2
    assert "12.00" in story.dq("run", "--sandbox", "trial", "--full-refresh").out
    database.do("update mart.erp set net = 11 where net = 12")
    assert story.run("2025-06-04T05:00").troubles == [] and len(story.rows(GOLD)) == 3
    assert story.dq("rollback", "silver.sales", "--reason", "wrong", "--now", "2025-06-04T06:00").code == 0
    assert len(story.rows(GOLD)) == 2


def test_a_check_that_only_warns_does_not_hold_gold_for_a_database_that_is_down(story, duck):
    shop_with_an_erp(story, duck, on_fail="warn")
    duck.file.unlink()
    night = story.run("2025-06-04T04:00")
    assert (night.status(ERP), night.status(GOLD), night.check(GOLD, "ties")["outcome"]) == (
        "failed",
        "published",
        "skip",
    )
    assert open_incidents(story) == [(ERP, "connection")]
    assert story.dq("run", "--dry-run").code == 0


def test_a_rejection_leaves_gold_while_the_erp_is_down(story, duck):
    shop_with_an_erp(story, duck)
    duck.do("insert into mart.erp values ('2025-06-03', 'web', 11)")
    assert story.run("2025-06-04T04:00").troubles == []
    duck.file.unlink()
    assert story.dq("reject", "landing/sales/2.csv", "--reason", "a test file").code == 0
    assert story.run("2025-06-04T05:00").status(GOLD) == "skipped" and len(story.rows(GOLD)) == 2


def test_rows_go_to_quarantine_and_come_back_as_a_watched_list_changes(story, database):
    database.do("create table mart.products (code int)")
    database.do("insert into mart.products values (1), (2), (9)")
    story.settings(CONNECTION)
    story.write("watched/products.yaml", "table: mart.products")
    story.source(
        "sales",
        """
        columns: {id: integer, day: date, sku: integer}
        key: [id]
        event_time: day
        checks:
          - name: known
            references: {columns: [sku], table: watched.products, to: [code]}
            on_fail: quarantine
            tolerate: 90%
        """,
    )
    rows = "1,2025-06-01,1 / 2,2025-06-01,2 / 3,2025-06-02,3 / 4,2025-06-02, / 5,2025-06-02,2"
    story.deliver("sales/1.csv", f"id,day,sku / {rows}")
    story.run()
    assert story.rows("silver.sales", "id") == [(1,), (2,), (5,)]
    database.do("update mart.products set code = 3 where code = 1")
    story.run("2025-06-03T05:00")
    assert story.rows("silver.sales", "id") == [(2,), (3,), (5,)]


def test_a_watched_table_refers_to_one_of_dqs_own(story, database):
    database.do("create table mart.sales (sku varchar(9))")
    database.do("insert into mart.sales values ('a'), ('A'), ('A')")
    story.settings(CONNECTION)
    story.write(
        "watched/sales.yaml",
        "table: mart.sales\nchecks: [{name: known, references: {columns: sku, table: silver.shelf}}]",
    )
    story.source("shelf", "columns: {sku: text}\nkey: [sku]")
    story.deliver("shelf/1.csv", "sku / a / b")
    known = story.run().check("watched.sales", "known")
    assert known["failed_records"] == 2 and "sku=A" in known["message"]
