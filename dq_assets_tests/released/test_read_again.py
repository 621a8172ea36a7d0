"""Release 2.0 dropped some rows by their label alone. Their files are read again, and the owner is asked first."""

import pytest

from dq_assets.ingest import formats, loading

OPERATIONS = "id,procedure,cost / 1,Appendectomy,900 / 2,Subtotal gastrectomy,7310 / 3,Biopsy,333"


@pytest.fixture
def as_2_0_read_it(story, monkeypatch):
    def run(content):
        story.source("operations", "columns: {id: text, procedure: text, cost: integer}\nload: append")
        story.deliver("operations/1.csv", content)
        with monkeypatch.context() as patch:
            patch.setattr(loading, "READER", 2)
            patch.setattr(formats, "without_totals", lambda db, delivered, cells: cells)
            patch.setattr(formats, "has_values", lambda cells: formats.Sql("c1 not like 'Subtotal%'"))
            assert story.run().code == 0
        return story

    return run


def test_a_row_that_was_taken_for_a_total_comes_back_once_the_owner_says(as_2_0_read_it):
    story = as_2_0_read_it(OPERATIONS)

    said = story.run()["bronze.operations"]["message"]

    assert "1.csv" in said and "--full-refresh" in said and "reject" not in said
    assert story.rows("silver.operations", "id") == [("1",), ("3",)]
    assert story.run("2025-06-03T05:00", "--full-refresh").code == 0
    assert story.rows("silver.operations", "id") == [("1",), ("2",), ("3",)]
    assert story.run("2025-06-03T06:00").troubles == []


def test_a_total_that_does_not_add_up_is_asked_about(as_2_0_read_it):
    story = as_2_0_read_it("id,procedure,cost / a,Appendectomy,900 / b,Biopsy,333 / ,Subtotal,2000")

    assert "totals: drop" in story.run().check("bronze.operations", "schema")["message"]
    story.append("sources/operations.yaml", "totals: drop")
    assert (story.run().troubles, story.rows("silver.operations", "id")) == ([], [("a",), ("b",)])


def test_a_total_that_adds_up_raises_nothing(as_2_0_read_it):
    story = as_2_0_read_it("id,procedure,cost / a,Appendectomy,900 / b,Biopsy,333 / ,Subtotal,1233")

    night = story.run()

    assert (night.troubles, night.published) == ([], [])
