"""The smallest project that has a source, gold, an SLA and people to call. Days are those of June 2025."""

import json
from datetime import datetime, timedelta

from dq_assets_tests.story import Story

OWNERS = """
owners:
  sales-oncall: {page: [pager], notify: [chat], escalate_to: [data-oncall, data-lead]}
  data-oncall: {notify: [chat]}
  data-lead: {notify: [chat]}
"""


def at(day, time):
    return f"2025-06-{day:02}T{time}"


class Kiosk(Story):
    def __init__(self, folder, receiver):
        super().__init__(folder)
        self.receiver = receiver
        self.configure()
        self.source(
            "sales",
            """
            owner: sales-oncall
            columns: {id: text, day: date, till: text, amount: integer}
            key: [id]
            event_time: day
            arrives: {by: "0 3 * * *", warn_after: 15m, error_after: 3h}
            checks:
              - {name: known_till, accepted: {column: till, values: [front, back]}}
              - {name: positive, rule: amount > 0, on_fail: warn}
            """,
        )
        self.model(
            "gold.daily",
            "select day, sum(amount) as amount from silver.sales group by all",
            "owner: sales-oncall\ngrain: {key: [day], aggregates: silver.sales}\n",
        )

    def configure(self, more="", pager=None):
        pager = pager or f"{{type: webhook, url: '{self.receiver.url('pager')}'}}"
        settings = (
            "sla: {ready_by: '07:00', at_risk_at: '05:00'}\nreport: {notify: [chat]}\n"
            f"channels:\n  pager: {pager}\n  chat: {{type: webhook, url: '{self.receiver.url('chat')}'}}\n"
        )
        self.settings(settings + more, OWNERS)

    def sales(self, day, till="front", amount=5, rows=2, time="02:00"):
        """What lands on that morning, for the day before."""
        lines = [f"{day}-{n},2025-06-{day - 1:02},{till},{amount}" for n in range(rows)]
        return self.deliver(f"sales/{day}.csv", " / ".join(["id,day,till,amount", *lines]), at(day, time))

    def night(self, day, time="04:00", **sales):
        self.sales(day, **sales)
        return self.run(at(day, time))

    def mend(self, day, time):
        self.sales(day, time="02:30")
        return self.run(at(day, time))

    def monitor(self, day, first, last=None):
        """Every five minutes. Returns when each message came, what it was and whom it was for."""
        now, end, heard = datetime.fromisoformat(at(day, first)), datetime.fromisoformat(at(day, last or first)), []
        while now <= end:
            output = self.dq("monitor", "--now", now.isoformat())
            assert not output.err
            heard += [(f"{now:%H:%M}", *message) for message in self.receiver.heard()]
            now += timedelta(minutes=5)
        return heard

    def incidents(self, *flags):
        return self.dq("incidents", "--json", *flags).json

    def filed(self):
        """The messages that went to the warehouse's own file."""
        file = self.folder / "warehouse/messages.jsonl"
        return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
