"""The same two tables, `lines` and their `total`, as each kind of table. A line must be positive."""

from datetime import date, timedelta

from dq_assets_tests.dbt.analytics import Analytics

POSITIVE = "checks: [{name: positive, rule: n > 0}]"


class Kind:
    def __init__(self, story):
        self.story, self.day, self.count = story, date(2025, 6, 2), 0

    @property
    def now(self):
        return f"{self.day + timedelta(1)}T04:00"

    def load(self, n):
        self.count += 1
        self._load(n)

    def run(self):
        return self.story.run(self.now)

    def on_record(self):
        """The version of `lines` that `dq status` gives."""
        tables = self.story.dq("status", "--json", "--now", self.now).json["tables"]
        return next(table["version"] for table in tables if table["table"] == self.published_as)


class Stored(Kind):
    checked = published_as = "gold.lines"
    beside = "gold.total"

    def __init__(self, story, settings=""):
        super().__init__(story)
        story.settings(f"publish_together: [[gold.lines, gold.total]]\n{settings}")
        story.source("raw", "columns: {id: integer, n: integer}\nkey: [id]\nload: merge")
        story.model("gold.lines", "select * from silver.raw", f"grain: {{key: [id], keeps: silver.raw}}\n{POSITIVE}")
        story.model("gold.total", "select sum(n) as n from silver.raw", "grain: {aggregates: silver.raw}")

    def _load(self, n):
        self.story.deliver(f"raw/{self.count}.csv", f"id,n / {self.count},{n}", at=f"2025-06-03T02:0{self.count}")

    def read(self):
        return self.story.query("select (select sum(n) from gold.lines), (select n from gold.total)")[0]


class Copied(Stored):
    published_as = "publish.bi"

    def __init__(self, story, database):
        super().__init__(story, "connections: {dwh: {url: '${DWH_URL}'}}\npublish: {bi: {schema: analytics}}")
        self.database = database

    def read(self):
        return self.database.do("select (select sum(n) from analytics.lines), (select n from analytics.total)")[0]


class Watched(Kind):
    checked = published_as = "watched.lines"

    def __init__(self, story, database):
        super().__init__(story)
        self.database = database
        database.do("create table mart.raw (id int, n int)")
        story.settings("connections: {dwh: {url: '${DWH_URL}'}}")
        story.write("watched/lines.yaml", f"table: mart.raw\nkey: [id]\n{POSITIVE}")

    def _load(self, n):
        self.database.insert("mart.raw", [(self.count, n)])


class OfDbt(Watched):
    checked = published_as = "dbt.lines"
    beside = "dbt.total"
    read = Copied.read

    def __init__(self, story, database, folder, monkeypatch):
        super().__init__(story, database)
        (story.folder / "watched/lines.yaml").unlink()
        team = Analytics(story, database, folder, monkeypatch)
        for file in (*folder.glob("models/*"), *folder.glob("snapshots/*"), *folder.glob("seeds/*")):
            file.unlink()
        team.write("models/sources.yml", "sources: [{name: shop, schema: mart, tables: [{name: raw}]}]")
        team.write("models/total.sql", "select sum(n) as n from {{ source('shop', 'raw') }}")
        team.write("models/lines.sql", "select * from {{ source('shop', 'raw') }} -- after {{ ref('total') }}")
        story.write("dbt/lines.yaml", f"key: [id]\n{POSITIVE}")
