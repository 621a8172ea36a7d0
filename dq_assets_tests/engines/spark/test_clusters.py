"""Spark with servers of its own, or with S3. These take minutes, so they run only with `--engine spark`."""

import json
import subprocess
import sys
from threading import Timer

import pytest

from dq_assets_tests.engines.spark.daemons import connect_server, standalone
from dq_assets_tests.engines.spark.local import SETTINGS
from dq_assets_tests.engines.spark.test_nights import sales
from dq_assets_tests.services.fixtures import s3, s3_server  # noqa: F401
from dq_assets_tests.shop import Shop

pytestmark = [
    pytest.mark.services,
    pytest.mark.timeout(1800),
    pytest.mark.skipif("config.getoption('engine') != 'spark'", reason="needs --engine spark"),
]


def test_a_worker_is_killed_in_the_middle_of_a_merge(tmp_path, monkeypatch):
    from dq_assets.engines.spark.engine import SparkEngine

    shop, write = Shop(tmp_path / "shop"), SparkEngine.write
    shop.run()
    with standalone(tmp_path) as (settings, workers):

        def write_and_lose_a_worker(engine, jobs):
            if any("silver/orders/" in prefix for prefix in jobs):
                Timer(0.5, workers[0].kill).start()
            return write(engine, jobs)

        monkeypatch.setattr(SparkEngine, "write", write_and_lose_a_worker)
        shop.always = f"engine: {json.dumps(settings)}"
        shop.settings()

        night = shop.night(1)

        assert workers[0].process.returncode == -9
    assert all("Finished task" in log.read_text() for name in ("one", "two") for log in _executor_logs(tmp_path / name))
    assert night.troubles == []
    assert shop.rows("gold.channel_daily") == shop.gold(1)
    assert shop.rows("silver.orders", "count(*) - count(distinct id)") == [(0,)]


def _executor_logs(folder):
    logs = list(folder.glob("app-*/*/stderr"))
    assert logs
    return logs


def test_spark_connect_builds_and_its_loss_is_a_plain_error(tmp_path):
    def run():
        # In a process of its own, since pyspark keeps to one kind of session in each.
        line = [sys.executable, "-m", "dq_assets", "run", "--project", story.folder, "--now", "2025-06-03T04:00"]
        return subprocess.run(line, capture_output=True, text=True)

    with connect_server(tmp_path) as (address, server):
        engine = f"engine: {{type: spark, remote: '{address}', conf: {{spark.sql.shuffle.partitions: 2}}}}"
        story = sales(tmp_path / "sales", engine, "def build(sales, rates): return sales.assign(rate=rates.rate[0])")
        total = "select upper('all') as k, sum(price * rate) as net from gold.priced"
        story.model("gold.total", total, "grain: {key: [k]}")

        built = run()
        assert built.returncode == 0, built.stdout + built.stderr
        assert story.rows("gold.total") == [("ALL", 37.5)]

        server.kill()
        story.edit("models/gold/total.sql", "price * rate", "price")
        lost = run()

    assert lost.returncode == 1
    assert "Spark: " in lost.stdout
    assert "Traceback" not in lost.stdout + lost.stderr
    assert story.rows("gold.total") == [("ALL", 37.5)]


def test_the_workers_read_and_write_tables_on_s3(tmp_path, s3):  # noqa: F811
    conf = SETTINGS["conf"] | {f"spark.executorEnv.{name}": value for name, value in s3.environment.items()}
    settings = f"engine: {json.dumps(SETTINGS | {'conf': conf})}\nstorage: {s3.new_place()}"
    story = sales(tmp_path, settings, "def build(sales, rates): return sales.assign(rate=rates.rate[0])")
    story.model("gold.total", "select 1 as k, sum(price * rate) as net from gold.priced", "grain: {key: [k]}")

    assert story.run().troubles == []
    assert story.rows("gold.total") == [(1, 37.5)]
