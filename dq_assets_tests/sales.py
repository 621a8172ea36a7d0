"""One dated source whose rows are made from counts, for stories about totals and time."""

from dq_assets_tests.shop import day

DAILY = 'arrives: {by: "0 3 * * *"}'
USUAL = {"store": 40, "web": 60}


class Sales:
    def __init__(self, story, settings=DAILY):
        self.story = story
        columns = "columns: {id: text, sold_at: timestamp, channel: text, units: integer, net: integer}"
        story.source("sales", f"{columns}\nkey: [id]\nevent_time: sold_at\n{settings}\n")

    def rows(self, night, clock="10:00", units=1, net=10, **channels):
        counts = (channels or USUAL).items()
        return [f"{night}{c}{n}@{clock},{day(night)} {clock}:00,{c},{units},{net}" for c, k in counts for n in range(k)]

    def deliver(self, night, rows=None, at="02:00", name=""):
        """On the morning after that night's day."""
        lines = ["id,sold_at,channel,units,net", *(self.rows(night) if rows is None else rows)]
        self.story.deliver(f"sales/{day(night)}{name}.csv", " / ".join(lines), f"{day(night + 1)}T{at}")

    def history(self, days=28, rows=None):
        """Deliver the days up to Monday 2 June, and load them."""
        self.deliver(0, [row for night in range(1 - days, 1) for row in (rows or self.rows)(night)])
        return self.run(0)

    def run(self, night, at="04:00"):
        return self.story.run(f"{day(night + 1)}T{at}")

    def night(self, night, rows=None, at="02:00"):
        self.deliver(night, rows, at)
        return self.run(night)

    def release(self, night, *flags, table="silver.sales"):
        output = self.story.dq("release", table, "--reason", "true", "--now", f"{day(night + 1)}T04:05", *flags)
        assert output.code == 0, output.err
        return self.run(night, "04:10")


def said(night, check, table="silver.sales"):
    """`outcome: message`"""
    return "{outcome}: {message}".format(**night.check(table, check))
