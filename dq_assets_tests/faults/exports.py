"""The part of a walk in which dq is told nothing: one path takes both corrections and the next export.

The sender knows which it meant, and keeps the rows that ought to count. The source is renamed now and then, and its
models look across days and at the clock.
"""

from datetime import date, datetime, timedelta
from itertools import accumulate, count

LOADS = ["key: [id]", "load: append\nkey: [id]", "load: append"]
BY_DAY = "grain: {{key: [day], aggregates: silver.{}}}\nday: day"
MODELS = {
    "running": ("select day, sum(sum(n)) over (order by day) as n from silver.{} group by day", BY_DAY),
    "recent": (
        "select day, sum(n) as n from silver.{} where day > business_day() - 9 group by day",
        "grain: {{key: day}}",
    ),
}


class Exports:
    def __init__(self, walk, load):
        self.walk, self.load, self.names, self.numbers = walk, load, ["exports"], count(1)
        self.day, self.settled, self.last = date(2025, 5, 24), [], []
        self._write()
        self._next_export(late=0)

    def send(self, chance):
        if chance.random() < 0.5 and self.day < date(2025, 6, 5):
            self._next_export(late=chance.randint(0, 1))
            return "the next"
        rows = [(id_, day, n + chance.randint(0, 1) * (id_ == self.last[0][0])) for id_, day, n in self.last]
        late = [row for row in rows if row[1] < self.day]
        gone = min(chance.randint(0, 2), len(rows) - len(late) - 6)
        rows = rows[:1] + rows[1 + gone :]  # Not its last rows, or it could not be told from a file that was cut off.
        self._deliver(rows, earlier=timedelta(days=chance.choice([0, 3])))
        return "a correction"

    def rename(self):
        (self.walk.folder / f"sources/{self.names[-1]}.yaml").unlink()
        self.names.append(f"exports_{len(self.names)}")
        self._write()
        self.unseen = True
        return self.names[-1]

    def compare(self, night):
        self.unseen = False
        name, rows = f"silver.{self.names[-1]}", sorted(self.settled + self.last)
        assert {night.status(table) for table in (name, "gold.running", "gold.recent")} <= {"published", "unchanged"}
        assert self.walk.rows(name, "id, day, n") == rows
        days = sorted({day for _, day, _ in rows})
        totals = [sum(n for _, its_day, n in rows if its_day == day) for day in days]
        assert self.walk.rows("gold.running") == list(zip(days, accumulate(totals), strict=True))
        first = date.fromisoformat(night.json["business_day"]) - timedelta(8)
        assert self.walk.rows("gold.recent") == [pair for pair in zip(days, totals, strict=True) if pair[0] >= first]

    def _next_export(self, late):
        self.settled += self.last
        self.day += timedelta(1)
        days = [self.day] * 10 + [self.day - timedelta(1)] * late
        self._deliver([(f"r{next(self.numbers):04}", day, next(self.numbers)) for day in days])

    def _deliver(self, rows, earlier=timedelta()):
        self.last, self.unseen = rows, True
        text = " / ".join(["id,day,n", *(f"{id_},{day},{n}" for id_, day, n in rows)])
        self.walk.deliver("exports/export.csv", text, (datetime.fromisoformat(self.walk._now()) - earlier).isoformat())

    def _write(self):
        name, was = self.names[-1], f"was: {self.names[-2]}" if len(self.names) > 1 else ""
        columns = "columns: {id: text, day: date, n: integer}\nevent_time: day"
        self.walk.write(f"sources/{name}.yaml", f"files: landing/exports/*\n{columns}\n{self.load}\n{was}")
        for model, (code, settings) in MODELS.items():
            self.walk.model(f"gold.{model}", code.format(name), settings.format(name))
