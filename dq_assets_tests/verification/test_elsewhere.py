"""Verification in Dagster, in the console, and with the tables in S3."""

import pytest
from deltalake import DeltaTable

from dq_assets.pipeline.builders import model
from dq_assets_tests.messages import mentions
from dq_assets_tests.orchestration.location import Location
from dq_assets_tests.services.fixtures import s3, s3_server  # noqa: F401
from dq_assets_tests.services.stock import Stock
from dq_assets_tests.verification.small_shop import differing, verify
from dq_assets_tests.verification.test_shortcuts import RUNNING, counts
from dq_assets_tests.web.client import serving

pytestmark = pytest.mark.slow


def test_a_dagster_run_verifies_and_repairs_and_a_difference_fails_the_check(story, monkeypatch):
    monkeypatch.setattr(model, "why_whole", lambda *_: "")
    counts(story, RUNNING["sql"])
    story.deliver("counts/3.csv", "day,n / 2025-06-03,4", "2025-06-04T02:00")
    location = Location(story)

    night = location.run("2025-06-04T04:00")

    assert story.rows("gold.running", "total") == [(1,), (3,), (7,)]
    assert night.result.success and night.checks["gold.running", "verify"].passed
    assert mentions(night.checks["gold.running", "verify"].description, "plain build", "2025-06-04")

    DeltaTable(story.folder / "warehouse/gold/running").delete("total = 3")
    verify(story)
    location.show_record()
    shown = location.shown("gold.running", "verify")
    assert (shown.passed, shown.severity.value, location.status("gold.running")) == (False, "ERROR", "ERROR")


def test_the_console_shows_when_a_table_was_verified_and_what_differs(shop):
    DeltaTable(shop.folder / "warehouse/gold/channel_daily").delete("channel = 'web'")
    verify(shop, "--select", "gold.channel_daily")

    with serving(shop, "2025-06-04T12:05") as client:
        assert mentions(client.get("/tables/silver.orders").text, "verify", "plain build", "2025-06-04")
        assert mentions(client.get("/tables/gold.channel_daily").text, "verify", "block", "Delta log")


@pytest.mark.services
def test_damage_in_a_bucket_is_found_and_repaired(s3, tmp_path):  # noqa: F811
    stock, client = Stock(tmp_path / "stock", f"storage: {(place := s3.new_place())}"), s3.client()
    assert stock.run().troubles == []
    assert verify(stock).code == 0

    def overwrite(prefix, change):
        found = client.list_objects_v2(Bucket=s3.BUCKET, Prefix=f"{place.split('/', 3)[3].rstrip('/')}/{prefix}")
        where = {"Bucket": s3.BUCKET, "Key": found["Contents"][0]["Key"]}
        client.put_object(**where, Body=change(client.get_object(**where)["Body"].read()))

    overwrite("archive/stock/", lambda body: body.replace(b"A,1", b"A,9"))
    overwrite("silver/stock/run-", lambda body: body[::-1])
    overwrite("gold/stock/_delta_log/0", lambda body: body[: len(body) // 2])

    assert list(differing(verify(stock))) == ["bronze.stock", "silver.stock", "gold.stock"]
    assert verify(stock, "--repair").code == 0
    assert (stock.rows("gold.stock"), verify(stock).code) == ([("A", 1)], 0)
