"""Keep a warehouse as this release writes it: python -m dq_assets_tests.released.write NUMBER

Run it once for each release that changes a stored format. The nights are made up, and end on 2025-06-05.
"""

import json
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from dq_assets_tests.story import Story

TABLES = [f"{layer}.{source}" for layer in ("bronze", "silver") for source in ("orders", "visits", "products")]
TABLES += ["quarantine.orders", "gold.daily", "gold.pages"]
RESULTS = """select concat_ws('|', result_id, run_id, table_name, table_status, version, check_name, outcome, message,
    value, passed_records, failed_records, sample) as result from dq_check_results order by result_id, check_name"""
QUESTIONS = [["status"], ["incidents", "--all"], ["report"], ["query", RESULTS]]
QUESTIONS += [["query", f"from {view} order by all"] for view in (*TABLES, "dq_sla")]
SINCE_2_0 = ["silver.members", "silver.members_history", "gold.tiers", "gold.members"]
QUESTIONS += [["query", f"from {view} order by all"] for view in SINCE_2_0]
LAST_SEEN = "2025-06-05T04:10"
NOT_KEPT = shutil.ignore_patterns("catalog.*", "cache", "*.lock", "blocked", "__pycache__")

ORDERS = """
columns: {id: integer, ordered_at: timestamp, sku: text, units: integer, net: "decimal(9,2)", revision: integer}
key: [id]
latest_by: revision
event_time: ordered_at
deleted_when: units = 0
arrives: {by: "0 3 * * *"}
volume: {warn: 50%, by: [sku]}
checks:
  - {name: units_positive, rule: units > 0, on_fail: quarantine, tolerate: 50%}
  - {name: net_modest, rule: net < 1000}
  - {name: sku_exists, references: {columns: [sku], table: silver.products}, on_fail: report}
"""
DAILY = """
select o._day as day, coalesce(p.category, 'unknown') as category, sum(o.net) as net
from silver.orders o left join silver.products p using (sku)
group by all
"""
PAGES = """
def build(visits):
    return visits.groupby("page", as_index=False).size().assign(link=lambda rows: [f"/{p}" for p in rows["page"]])
"""


def describe(story):
    story.settings(
        """
        channels: {log: {type: file, path: blocked/alerts.jsonl}}
        sla: {ready_by: "07:00"}
        publish_together: [[gold.tiers, gold.members]]
        """,
        owners="owners: {data-team: {page: [log]}}",
    )
    story.source("orders", ORDERS)
    story.source("visits", "columns: {day: date, page: text}\nload: append\nevent_time: day\n")
    story.source("products", "columns: {sku: text, category: text}\nload: snapshot\nkey: [sku]\n")
    story.model(
        "gold.daily",
        DAILY,
        """
        grain: {key: [day, category], aggregates: silver.orders, conserve: [net]}
        day: day
        lookups: {silver.products: [sku]}
        """,
    )
    story.model("gold.pages", PAGES, "inputs: {visits: silver.visits}\ngrain: {key: [page]}\n")
    story.source("members", "columns: {id: integer, email: text, tier: text}\nkey: [id]\nversions: true\n")
    story.model("gold.tiers", "select tier, count(*) as n from silver.members group by tier", "grain: {key: [tier]}\n")
    story.model("gold.members", "select id, tier from silver.members", "grain: {key: [id]}\n")


def orders(story, day, *rows):
    """Each row is "id,sku,units,net,revision". They are of that day of June, and land early on the next."""
    lines = ["ordered_at,id,sku,units,net,revision", *(f"2025-06-{day:02} 12:00,{row}" for row in rows)]
    story.deliver(f"orders/{day}.csv", " / ".join(lines), at=f"2025-06-{day + 1:02}T02:00")


def live(story):
    def decide(command, target, at, reason, *more):
        assert story.dq(command, target, *more, "--reason", reason, "--who", "data-team", "--now", at).code == 0

    orders(story, 2, "1,A,1,10.50,1", "2,B,2,20.00,1", "3,A,1,5.00,1")
    story.deliver("visits/2.csv", "day,page / 2025-06-02,home / 2025-06-02,home")
    story.deliver("products/all.csv", "sku,category / A,tea / B,café")
    story.deliver("members/2.csv", "id,email,tier / 1,one@example.org,gold / 2,two@example.org,gold")
    assert story.run("2025-06-03T04:00").code == 0

    orders(story, 3, "2,B,3,30.00,2", "3,A,0,0,2", "4,A,90,1500.00,1", "5,Z,1,7.25,1")
    story.deliver("visits/3.csv", "day,page / 2025-06-03,home", at="2025-06-04T02:00")
    story.deliver("visits/test.csv", "day,page / 2025-06-03,test", at="2025-06-04T02:00")
    story.deliver("members/3.csv", "id,email,tier / 1,one@example.org,silver", at="2025-06-04T02:00")
    assert story.run("2025-06-04T04:00").blocked_by("silver.orders") == ["net_modest"]
    decide("release", "silver.orders", "2025-06-04T04:05", "a wholesale order")
    decide("reject", "landing/visits/test.csv", "2025-06-04T04:06", "test traffic")
    assert story.run("2025-06-04T04:10").code == 0
    decide("erase", "silver.members", "2025-06-04T04:20", "a request", "--match", "email=two@example.org")
    decide("close", "silver.visits", "2025-06-04T04:30", "reported", "--through", "2025-06-02")

    shutil.rmtree(story.folder / "blocked")
    story.write("blocked", "A file where the channel needs a folder, so that the next message stays unsent.")
    orders(story, 4, "6,A,1,10.50,1", "7,B,-1,9.00,1", "8,B,1,10.00,1")
    story.deliver("visits/4.csv", "day,page / 2025-06-04,shop", at="2025-06-05T02:00")
    assert story.run("2025-06-05T04:00").code == 0


def answer(story, question):
    return story.dq(*question, "--json", "--now", LAST_SEEN).json


def pack(warehouse):
    """Make it small, and take out the one path of this machine, which Delta notes and nothing reads."""
    with closing(sqlite3.connect(warehouse / "_dq/state.sqlite")) as db:
        db.executescript("pragma page_size = 512; vacuum")
    for log in warehouse.glob("*/*/_delta_log/*.json"):
        log.write_text(re.sub(r'"location":"file:[^"]*/warehouse/', '"location":"warehouse/', log.read_text()))


if __name__ == "__main__":
    target = Path(__file__).parent / sys.argv[1]
    target.mkdir()
    with TemporaryDirectory() as scratch:
        story = Story(Path(scratch))
        describe(story)
        live(story)
        lines = (json.dumps({"asked": asked, "answer": answer(story, asked)}) + "\n" for asked in QUESTIONS)
        (target / "answers.jsonl").write_text("".join(lines))
        shutil.copytree(story.folder, target / "project", ignore=NOT_KEPT)
    pack(target / "project/warehouse")
