"""One eventful night that can be played again and again, and what must be true however it is interrupted."""

import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import duckdb
from deltalake import DeltaTable

from dq_assets_tests.story import Story

NOW = "2025-06-06T04:00"
RUN = ("run", "--now", NOW)
COLUMNS = {
    "bronze.sales": "id, units",
    "silver.sales": "id, units",
    "quarantine.sales": "id, units",
    "gold.daily": "day, units",
    "gold.small": "id, units",
}
_CHECKS = "select table_name, version, check_name, outcome from dq.dq_check_results"
RECORD = {
    "tables": "select table_name, version, through, status = 'held' from dq.dq_tables order by all",
    "results of each publish": f"{_CHECKS} where table_status = 'published' order by all",
    "holds": f"select distinct * from ({_CHECKS}) where outcome = 'block' and check_name <> 'build' order by all",
    "results twice in a run": "select table_name, check_name from dq.dq_check_results"
    " group by run_id, table_name, table_status, check_name having count(*) > 1",
}


class Trial(Story):
    """The night corrects an old row, quarantines a new one, publishes three tables, holds a fourth, and retires
    old versions. `command` is what is interrupted; `repeat` tells from the story whether it must be given again."""

    def __init__(self, folder, command=RUN, repeat=lambda story: True):
        super().__init__(folder)
        self.command, self.repeat = command, repeat
        self.warehouse, self._saved = folder / "warehouse", folder / "saved"
        self._reader = duckdb.connect(config={"threads": 1, "enable_external_file_cache": False})
        self._lay_out()
        if command != RUN:
            self.dq(*RUN)
        shutil.copytree(self.warehouse, self._saved)
        self.before = self.through_the_catalog()
        self.dq(*command)
        self.dq(*RUN)
        self.after, self.record = self.through_the_catalog(), self._record()
        assert self.before != self.after
        assert self.record["alerts"]

    def _lay_out(self):
        self.settings(
            "retain: 1d\nchannels: {log: {type: file, path: warehouse/alerts.jsonl}}",
            "owners: {data-team: {notify: [log]}}",
        )
        self.source(
            "sales",
            """
            columns: {id: text, day: date, units: integer}
            key: [id]
            event_time: day
            checks: [{name: positive, rule: units > 0, on_fail: quarantine, tolerate: 50%}]
            """,
        )
        self.model(
            "gold.daily",
            "select day, sum(units) as units from silver.sales group by day",
            "grain: {key: [day], aggregates: silver.sales, conserve: [units]}\nday: day",
        )
        self.model(
            "gold.small",
            "select id, units from silver.sales",
            "grain: {key: [id]}\nchecks: [{name: small, rule: units < 99}]",
        )
        for n in (1, 2):
            self.deliver(f"sales/{n}.csv", f"id,day,units / a{n},2025-06-0{n},{n}", f"2025-06-0{n + 1}T02:00")
            assert self.run(f"2025-06-0{n + 1}T04:00").troubles == []
        rows = "id,day,units / a1,2025-06-01,5 / b,2025-06-03,-1 / c,2025-06-03,100"
        self.deliver("sales/3.csv", rows, "2025-06-06T02:00")

    def rewind(self):
        shutil.rmtree(self.warehouse)
        shutil.copytree(self._saved, self.warehouse)

    def through_the_catalog(self):
        with self._catalog() as db:
            return {t: db.sql(f"select {c} from dq.{t} order by all").fetchall() for t, c in COLUMNS.items()}

    def through_delta(self):
        found = {}
        with self._reader.cursor() as db:
            for table, columns in COLUMNS.items():
                files = DeltaTable(self.warehouse / table.replace(".", "/")).file_uris()
                query = f"select {columns} from read_parquet({files}) order by all"
                found[table] = db.sql(query).fetchall() if files else []
        return found

    @contextmanager
    def _catalog(self):
        """As it is on disk now: no command has had the chance to repair it."""
        with self._reader.cursor() as db:
            db.execute(f"attach '{self.warehouse}/catalog.duckdb' as dq (read_only)")
            try:
                yield db
            finally:
                db.execute("detach dq")

    def assert_readers_see_whole_versions(self):
        for seen in (self.through_the_catalog(), self.through_delta()):
            for table, rows in seen.items():
                assert rows in (self.before[table], self.after[table]), table

    @contextmanager
    def polled(self):
        """With a reader at work throughout. Gives a list that grows by one with each look at every table."""
        over, looks = Event(), []

        def poll():
            while not over.wait(0.02):
                looks.append(self.assert_readers_see_whole_versions())

        with ThreadPoolExecutor(1) as pool:
            reader = pool.submit(poll)
            try:
                yield looks
            finally:
                over.set()
            reader.result()

    def assert_recovers(self):
        """The end is that of the undisturbed night."""
        self.assert_readers_see_whole_versions()
        if self.command != RUN and self.repeat(self):
            assert self.dq(*self.command).code == 0
        self.dq(*RUN)
        assert self.through_the_catalog() == self.through_delta() == self.after
        assert self._record() == self.record

    def _record(self):
        """A message may be sent twice, under one id. Those about the interruption itself are left out."""
        lines = (self.warehouse / "alerts.jsonl").read_text().splitlines()
        messages = {message["id"]: message for message in map(json.loads, lines)}.values()
        about = [(m["kind"], m["incident"]["table"], m["incident"]["check"]) for m in messages if m["incident"]]
        with self._catalog() as db:
            recorded = {what: db.sql(query).fetchall() for what, query in RECORD.items()}
        return recorded | {"alerts": Counter(alert for alert in about if alert[1] and alert[2] != "build")}
