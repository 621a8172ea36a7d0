"""The shop with its tables in S3 and its state in Postgres."""

import json
import shutil
import subprocess
import sys

import pytest

from dq_assets_tests.services.interrupting import before_commit, delta, delta_rows, while_checking
from dq_assets_tests.services.servers import PASSWORD
from dq_assets_tests.shop import day

pytestmark = pytest.mark.services
GOLD = "gold.channel_daily"


@pytest.fixture
def engine_settings(s3, postgres):
    return f"storage: {s3.new_place()}\nstate: {postgres.new_database()}"


def deliver(shop, night):
    shop.orders(night)
    shop.erp(night)
    return f"{day(night + 1)}T04:00"


def test_two_hosts_that_race_publish_each_change_once(shop, tmp_path):
    now = deliver(shop, 1)
    other_host = shutil.copytree(shop.folder, tmp_path / "other", ignore=shutil.ignore_patterns("warehouse"))
    command = [sys.executable, "-m", "dq_assets", "run", "--json", "--now", now, "--project"]

    racers = [subprocess.Popen([*command, folder], stdout=subprocess.PIPE) for folder in (shop.folder, other_host)]
    tables = [table for racer in racers for table in json.loads(racer.communicate()[0])["tables"]]

    assert [racer.returncode for racer in racers] == [0, 0]
    published = sorted(table["table"] for table in tables if table["status"] == "published")
    assert published == ["bronze.erp", "bronze.orders", GOLD, "silver.erp", "silver.order_lines", "silver.orders"]
    assert delta(shop, GOLD).version() == 1
    assert shop.rows(GOLD) == delta_rows(shop, GOLD) == shop.gold(1)


@pytest.mark.parametrize(
    ("server", "when", "named"), [("postgres", while_checking, "postgresql://"), ("s3", before_commit, "s3://")]
)
def test_a_server_stops_mid_run_and_the_next_run_recovers(shop, monkeypatch, request, server, when, named):
    server, now = request.getfixturevalue(server), deliver(shop, 1)
    when(monkeypatch, "silver.order_lines", server.stop)

    outputs = [shop.dq("run", "--now", now) for _ in range(2)]

    for output in outputs:
        [line] = output.err.splitlines()
        assert output.code == 1 and named in line and PASSWORD not in line
    server.start()
    assert delta_rows(shop, GOLD) == shop.gold(0)
    assert shop.run(now).troubles == []
    assert shop.rows(GOLD) == delta_rows(shop, GOLD) == shop.gold(1)
    assert shop.dq("incidents", "--json").json == []
