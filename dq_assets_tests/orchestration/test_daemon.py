"""The real daemon and the real clock, with no command run but `dq dev`."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import ProxyHandler, build_opener

import dagster as dg
import pytest

from dq_assets_tests.orchestration.location import key

STALLING_MODEL = """
import pathlib, time

def build(orders):
    mark = pathlib.Path(__file__).with_name("_stalled")
    if not mark.exists():
        mark.touch()
        time.sleep(600)
    return orders
"""


@pytest.fixture
def webhook():
    posts = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", posts
        server.shutdown()


@contextmanager
def dq_dev(story):
    """Ends with SIGKILL for the daemon, the code server and any run."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "dq_assets", "dev", "--project", story.folder, "--port", str(port)]
    environment = os.environ | {"DAGSTER_HOME": "", "FRESHNESS_DAEMON_INTERVAL_SECONDS": "5"}
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def until(happened):
    give_up = time.monotonic() + 300
    while not happened():
        assert time.monotonic() < give_up
        time.sleep(2)


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_day_under_the_daemon(story, webhook):
    url, posts = webhook
    story.write(
        "dq.yaml",
        f"""
        name: daemon
        timezone: Etc/GMT{datetime.now(UTC).hour - 12:+}  # Where it is about noon.
        sla: {{at_risk_at: "05:00", ready_by: "23:00", days: [mon, tue, wed, thu, fri, sat, sun]}}
        owners: {{data-team: {{notify: [hook]}}}}
        channels: {{hook: {{type: webhook, url: "{url}"}}}}
        report: {{notify: [hook]}}
        """,
    )
    story.source("orders", 'load: snapshot\ncolumns: {id: text}\narrives: {by: "0 3 * * *"}')
    story.source("ticks", 'load: snapshot\ncolumns: {id: text}\narrives: {by: "* * * * *", error_after: never}')
    story.model(
        "gold.orders", STALLING_MODEL, "inputs: {orders: silver.orders}\ngrain: {key: id, keeps: silver.orders}"
    )
    story.write("landing/ticks/1.csv", "id\n1\n")

    def sent(kind):
        return [post for post in posts if post["kind"] == kind]

    def freshness():
        record = instance.get_freshness_state_records([key("landing.ticks")]).get(key("landing.ticks"))
        return record and record.freshness_state.value

    with dq_dev(story) as address:
        until(lambda: sent("at_risk"))
        link = re.search(r"http\S+/report\S+", sent("at_risk")[0]["text"])[0]
        with build_opener(ProxyHandler({})).open(link) as console:
            assert "not ready" in console.read().decode()
        instance = dg.DagsterInstance.from_config(str(story.folder / "warehouse/_dq/dagster"))
        until(lambda: freshness() == "FAIL")
        story.write("landing/orders/1.csv", "id\nA\n")
        story.write("landing/ticks/2.csv", "id\n2\n")
        until(lambda: freshness() == "PASS")
        until((story.folder / "models/gold/_stalled").exists)
    [killed] = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))

    with instance, dq_dev(story):
        until(lambda: sent("report") and instance.get_runs(limit=1)[0].is_success)
        assert instance.get_run_by_id(killed.run_id).is_failure

    assert story.rows("gold.orders", "id") == [("A",)]
    assert len({post["id"] for post in sent("at_risk")}) == len({post["id"] for post in sent("report")}) == 1
    assert any(f"{address}/runs/{killed.run_id}" in post["text"] for post in sent("incident"))
