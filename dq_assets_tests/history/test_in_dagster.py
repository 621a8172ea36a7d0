import pytest

from dq_assets_tests.history import books, people
from dq_assets_tests.orchestration.location import Location

pytestmark = pytest.mark.slow


def test_a_group_and_its_closing(story):
    tie = "[{{name: ties, reconcile: {{with: {}, by: [day], measure: net}}}}]"
    books.lay_out(story, detail_checks=tie.format("gold.headline"), headline_checks=tie.format("gold.detail"))
    story.deliver("sales/1.csv", "id,day,net / s1,2025-06-01,10")
    location = Location(story)
    assert {"gold.headline", "gold.detail"} <= set(location.run().materialized)

    closing = {"table": "gold/detail", "through": "2025-06-01", "reason": "booked"}
    assert location.run("2025-06-03T05:00", "dq_close", closing).result.success
    story.deliver("sales/2.csv", "id,day,net / s1,2025-06-01,35", "2025-06-03T05:30")
    held = location.run("2025-06-03T06:00")

    assert "net from 10 to 35" in held.failure
    assert {"gold.headline", "gold.detail"}.isdisjoint(held.materialized)


def test_an_erasure_leaves_no_value_in_dagster(story):
    people.lay_out(story)
    file = story.write("request.txt", f"{people.GONE}\n")
    erasure = {"table": "silver/customers", "column": "email", "value_file": "request.txt", "reason": "request 41"}

    ran = Location(story).run(people.NOW, "dq_erase", erasure)

    assert ran.result.success
    assert people.GONE not in repr(ran.result.all_events) + repr(ran.result.dagster_run)
    file.unlink()
    assert people.traces(story.folder) == []
