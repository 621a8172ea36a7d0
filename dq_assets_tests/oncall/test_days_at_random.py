"""Through random holds, releases, extra runs, rollbacks and missing days, every screen tells the truth.

What is true of a day is read from gold's own rows and from what the story sent, and never from dq's record.
"""

import json
import random
import re
from html import unescape

import pytest

from dq_assets_tests.oncall.test_days import BY_DAY, at, with_gold
from dq_assets_tests.shop import day
from dq_assets_tests.web.client import serving

pytestmark = pytest.mark.slow

WHOLE_DAY = 1000
NIGHTS = 6


class Walk:
    def __init__(self, story, seed):
        self.story, self.random = story, random.Random(seed)
        self.sales = with_gold(story, gold=BY_DAY)
        self.sent = {}
        """What each night's file adds up to."""
        self.night, self.minute = 0, 0

    def now(self):
        self.minute += 1
        return at(self.night, f"06:{self.minute:02}")

    def send(self, night, whole):
        rows = self.sales.rows(night)[:: 1 if whole else 2]
        lines = " / ".join(["id,sold_at,channel,units,net", *rows])
        self.story.deliver(f"sales/{day(night)}.csv", lines, f"{day(self.night + 1)}T02:{self.minute:02}")
        self.sent[night] = 10 * len(rows)

    def run(self):
        self.last = self.story.run(self.now()[1])

    def release(self):
        held = [table["table"] for table in self.last.json["tables"] if table["status"] == "held"]
        for table in held[:1]:
            self.story.dq("release", table, "--reason", "seen", *self.now())
        self.run()

    def correct(self):
        if faulty := [night for night in range(1, self.night + 1) if self.sent.get(night) != WHOLE_DAY]:
            self.send(self.random.choice(faulty), whole=True)
        self.run()

    def roll_back(self):
        self.story.dq("rollback", self.random.choice(["silver.sales", "gold.daily"]), "--reason", "doubt", *self.now())
        if self.random.random() < 0.5:
            self.verify()
        self.run()

    def next_night(self):
        self.night, self.minute = self.night + 1, 0
        if (kind := self.random.choice(["whole", "whole", "whole", "half", "none"])) != "none":
            self.send(self.night, kind == "whole")
        self.run()
        self.verify()
        for _ in range(self.random.randint(0, 3)):
            self.random.choice([self.release, self.release, self.correct, self.run, self.roll_back])()
            self.verify()

    def verify(self):
        now = self.now()
        served = {(when - day(0)).days: net for when, net in self.story.rows("gold.daily")}
        report = self.story.dq("report", "--json", *now).json
        verdict, named = report["verdict"], {one["day"]: one["state"] for one in report["days"]}
        recorded = dict(self.story.rows("dq_days where table_name = 'gold.daily'", "day::text, state"))
        if verdict["tone"] == "good":
            assert served.get(self.night) == WHOLE_DAY and recorded[str(day(self.night))] == "checked"
        for night in range(1, self.night + 1):
            text, net = str(day(night)), served.get(night)
            if net == WHOLE_DAY:
                assert recorded[text] in ("checked", "held"), (night, recorded)
                continue
            could_be = ("accepted", "held") if net else ("missing", "held")
            assert named.get(text) == recorded.get(text) and named[text] in could_be, (night, net, named)
            assert text in days_named_in(verdict["detail"])
        if all(served.get(night) == WHOLE_DAY for night in range(1, self.night + 1)) and not report["held"]:
            assert set(named.values()) == {"checked"}
        self.compare_screens(now, verdict, named)

    def compare_screens(self, now, verdict, named):
        exceptions = {when for when, state in named.items() if state != "checked"}
        assert exceptions <= days_named_in(self.story.dq("report", *now).out)
        [gold] = [table for table in self.story.dq("status", "--json").json["tables"] if table["table"] == "gold.daily"]
        assert {one["day"]: one["state"] for one in gold["days"]} == named
        if self.random.random() < 0.15:
            with serving(self.story, now[1]) as console:
                for page in (console.get("/"), console.get("/report")):
                    assert f'class="verdict {verdict["tone"]}"' in page.html
                    assert verdict["headline"] in page.text and verdict["detail"] in unescape(page.html)


def days_named_in(text):
    days = set(re.findall(r"\d{4}-\d\d-\d\d", text))
    for first, last in re.findall(r"(\d{4}-\d\d-\d\d) to (\d{4}-\d\d-\d\d)", text):
        days |= {str(day(night)) for night in range(NIGHTS + 1) if first <= str(day(night)) <= last}
    return days


@pytest.mark.parametrize("seed", range(6))
def test_the_report_is_green_only_of_a_whole_day_and_names_every_other(story, seed):
    walk = Walk(story, seed)

    for _ in range(NIGHTS):
        walk.next_night()

    sent = [json.loads(line) for line in (story.folder / "warehouse/messages.jsonl").read_text().splitlines()]
    plain = [
        m["text"]
        for m in sent
        if m["kind"] == "report" and re.search(r"ready \d\d:\d\d \(SLA 07:00\)$", m["text"], re.M)
    ]
    assert {re.search(r"Gold for (\S+)", text)[1] for text in plain} <= {
        str(day(night)) for night in range(NIGHTS + 1) if walk.sent.get(night, 0 if night else WHOLE_DAY) == WHOLE_DAY
    }
