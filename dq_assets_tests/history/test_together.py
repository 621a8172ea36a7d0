import pytest

from dq_assets_tests.history.books import AGREE, lay_out, night

GROUP = "gold.headline", "gold.detail"


def statuses(run):
    return [run.status(table) for table in GROUP]


def tie(other):
    return f"{{name: ties, reconcile: {{with: {other}, by: [day], measure: net}}}}"


@pytest.fixture
def books(story):
    assert night(lay_out(story), 1, 10).troubles == []
    return story


def test_when_one_is_held_none_is_published(books):
    held = night(books, 2, 125)
    assert statuses(held) == ["skipped", "held"]
    assert "gold.detail is held" in held["gold.headline"]["message"]
    assert books.query(AGREE) == [(10, 10)]
    assert books.query("select table_name from dq_incidents where resolved_at is null") == [("gold.detail",)]
    assert len(list(books.folder.glob("warehouse/gold/headline/*.parquet"))) == 1

    assert books.dq("release", "gold.detail", "--reason", "a large sale").code == 0
    assert statuses(night(books, 2)) == ["published", "published"]
    assert books.query(AGREE) == [(135, 135)]
    assert statuses(night(books, 2)) == ["unchanged", "unchanged"]


def test_a_model_that_fails_stops_the_group(books):
    books.edit("models/gold/detail.sql", "net from", "if(net > 20, error('no'), net) as net from")
    assert statuses(night(books, 2, 25)) == ["skipped", "failed"]
    assert books.query(AGREE) == [(10, 10)]


def test_selecting_one_runs_the_group(books):
    books.deliver("sales/2.csv", "id,day,net / s2,2025-06-02,25")
    assert statuses(books.run("2025-06-03T04:00", "--select", "gold.headline")) == ["published", "published"]


def test_an_input_of_one_that_is_held_skips_both(books):
    books.source("rates", "columns: {rate: integer}\nload: snapshot")
    books.deliver("rates/1.csv", "rate / x")
    books.edit("models/gold/detail.sql", "silver.sales", "silver.sales, silver.rates")
    assert statuses(night(books, 2, 25)) == ["skipped", "skipped"]
    assert books.query(AGREE) == [(10, 10)]


def test_one_is_built_from_the_staged_rows_of_another(story):
    lay_out(story)
    story.edit("models/gold/headline.sql", "silver.sales", "gold.detail")
    story.edit("models/gold/headline.yaml", "silver.sales", "gold.detail")
    story.append("models/gold/headline.yaml", "")
    story.edit("models/gold/headline.yaml", "checks: []", "checks: [{name: modest, rule: net < 50}]")
    assert night(story, 1, 10).troubles == []
    assert statuses(night(story, 2, 60)) == ["held", "skipped"]
    assert story.query(AGREE) == [(10, 10)]
    assert statuses(night(story, 2, 25)) == ["published", "published"]
    assert story.query(AGREE) == [(35, 35)]


def test_they_reconcile_with_each_other(story):
    lay_out(story, detail_checks=f"[{tie('gold.headline')}]", headline_checks=f"[{tie('gold.detail')}]")
    assert story.dq("validate").code == story.dq("run", "--dry-run").code == 0
    night(story, 1, 10)
    quiet = night(story, 2, 25)
    assert [quiet.check(table, "ties")["outcome"] for table in GROUP] == ["pass", "pass"]

    story.edit("models/gold/headline.sql", "sum(net)", "sum(least(net, 30))")
    assert statuses(night(story, 3, 40)) == ["held", "held"]
    assert story.query(AGREE) == [(35, 35)]

    story.settings()
    assert "publish_together" in story.dq("validate").err


def test_a_rollback_of_one_takes_both_back_until_either_is_released(books):
    books.model("gold.total", "select sum(net) as net from gold.detail", "grain: {key: [], aggregates: gold.detail}")
    night(books, 2, 25)
    night(books, 3, 40)
    for total in (35, 10):
        done = books.dq("rollback", "gold.headline", "--reason", "wrong", "--json", "--now", "2025-06-04T05:00").json
        assert [decision["table"] for decision in done["decisions"]] == list(GROUP)
        assert books.query(AGREE) == [(total, total)]
        assert books.rows("gold.total") == [(total,)]
    assert statuses(night(books, 4, 1)) == ["held", "held"]
    assert books.dq("release", "gold.detail", "--reason", "mended").code == 0
    assert night(books, 4).troubles == []
    assert books.query(AGREE) == [(76, 76)]


def test_a_group_that_is_new_to_the_project_can_go_back_one_publish(story):
    lay_out(story).settings()
    night(story, 1, 10)
    night(story, 2, 25)
    night(lay_out(story), 3, 40)
    assert story.dq("rollback", "gold.detail", "--reason", "wrong").code == 0
    assert story.query(AGREE) == [(35, 35)]
    assert "before it was published together" in story.dq("rollback", "gold.detail", "--reason", "wrong").err


def test_a_rollback_of_their_input_reaches_both(books):
    night(books, 2, 25)
    assert books.dq("rollback", "silver.sales", "--reason", "wrong").code == 0
    assert books.query(AGREE) == [(10, 10)]


def test_a_rejection_reaches_both_while_the_group_is_held(books):
    night(books, 2, 25)
    assert books.dq("reject", "landing/sales/2.csv", "--reason", "a test file").code == 0
    assert statuses(night(books, 3, 125)) == ["skipped", "held"]
    assert books.query(AGREE) == [(10, 10)]


def test_a_rejection_that_one_cannot_follow_reaches_neither(story):
    lay_out(story, detail_checks="[{name: several, sql: select 1 from gold.detail having count(*) < 2}]")
    story.deliver("sales/1.csv", "id,day,net / s1,2025-06-01,10")
    assert night(story, 2, 25).troubles == []
    story.dq("reject", "landing/sales/2.csv", "--reason", "a test file")
    stuck = night(story, 2)
    assert [stuck[table]["suspect"] for table in GROUP] == [True, True]
    assert story.query(AGREE) == [(35, 35)]


@pytest.mark.parametrize(
    ("groups", "named"),
    [
        ("[[gold.detail]]", "two tables"),
        ("[[gold.detail, gold.headlin]]", "gold.headline"),
        ("[[gold.detail, bronze.sales]]", "bronze.sales"),
        ("[[gold.detail, gold.headline], [gold.detail, gold.total]]", "twice"),
        ("[[silver.sales, gold.total]]", "gold.detail must be built after"),
    ],
)
def test_groups_that_cannot_be(story, groups, named):
    lay_out(story).settings(f"publish_together: {groups}")
    story.model("gold.total", "select sum(net) as net from gold.detail", "grain: {key: [], aggregates: gold.detail}")
    refused = story.dq("validate")
    assert refused.code == 2
    assert "dq.yaml" in refused.err
    assert named in refused.err


def test_a_new_group_whose_tables_were_apart_goes_back_to_where_they_agreed(story):
    lay_out(story, detail_checks="[]", headline_checks="[{name: modest, rule: net < 50}]").settings()
    for file in story.folder.glob("models/gold/headline.*"):
        file.write_text(file.read_text().replace("silver.sales", "gold.detail"))
    night(story, 1, 10)
    assert statuses(night(story, 2, 500)) == ["held", "published"]
    story.edit("models/gold/headline.yaml", "50", "5000")
    story.settings("publish_together: [[gold.headline, gold.detail]]")
    night(story, 3, 30)
    story.dq("rollback", "gold.headline", "--reason", "wrong", "--now", "2025-06-04T05:00")
    assert story.query(AGREE) == [(10, 10)]
    story.dq("release", "gold.headline", "--reason", "right")
    night(story, 4, 40)
    assert story.query(AGREE) == [(580, 580)]
