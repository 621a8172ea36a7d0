"""The ledger of every delivery ever seen, with what is known of those that held a table or were pulled."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

from dq_assets.core.accounts import Reading
from dq_assets.core.deliveries import Delivery, Hold, LoadStats
from dq_assets.state.database import Part
from dq_assets.state.encoding import from_json, moment, to_json
from dq_assets.storage.folder import Entry


class Deliveries(Part):
    def of(self, source: str) -> list[Delivery]:
        """In the order they were seen."""
        rows = self.db.execute(
            "select id, path, modified_ns, size, content, landed, seen, dismissed from deliveries"
            " where source = ? order by id",
            source,
        )
        parse = datetime.fromisoformat
        return [Delivery(*row[:5], parse(row[5]), parse(row[6]), bool(row[7])) for row in rows]  # type: ignore[call-arg]

    def last_seen(self, source: str) -> dict[str, Entry]:
        """Each path as it was when it last delivered."""
        rows = self.db.execute(
            "select path, size, modified_ns, stamp from deliveries"
            " where id in (select max(id) from deliveries where source = ? group by path)",
            source,
        )
        return {row[0]: Entry(*row) for row in rows}

    def add(self, source: str, entry: Entry, content: str, now: datetime) -> None:
        """A file that kept its time and its bytes is the delivery it was, wherever its folder has been moved."""
        restamped = self.db.execute(
            "update deliveries set stamp = ? where modified_ns = ? and content = ? and dismissed = 0"
            " and id = (select max(id) from deliveries where source = ? and path = ?) returning id",
            *(entry.stamp, entry.modified_ns, content, source, entry.path),
        )
        if not restamped:
            landed = min(datetime.fromtimestamp(entry.modified_ns / 1e9, UTC), now)
            self.db.execute(
                "insert into deliveries (source, path, modified_ns, size, stamp, content, landed, seen)"
                " values (?, ?, ?, ?, ?, ?, ?, ?)",
                *(source, entry.path, entry.modified_ns, entry.size, entry.stamp, content, moment(landed), moment(now)),
            )

    def dismiss(self, deliveries: Iterable[Delivery]) -> None:
        self.db.execute_many("update deliveries set dismissed = 1 where id = ?", [(d.id,) for d in deliveries])

    def remove(self, deliveries: Iterable[Delivery]) -> None:
        """Only in a scratch copy, as is `move`."""
        self.db.execute_many("delete from deliveries where id = ?", [(d.id,) for d in deliveries])

    def move(self, source: str, contents: Iterable[str], path: str, new_path: str) -> None:
        update = "update deliveries set path = ? where source = ? and path = ? and content = ?"
        self.db.execute_many(update, [(new_path, source, path, content) for content in contents])

    def archived(self) -> list[tuple[str, str]]:
        """The source and the content of each that has not been dismissed."""
        return self.db.execute("select distinct source, content from deliveries where dismissed = 0")

    def note_days(self, source: str, stats_by_content: Mapping[str, LoadStats]) -> None:
        """So that the monitor can tell a file that lacks the day that is due from one that no run has read."""
        rows = [
            (source, content, " ".join(map(str, r.days)))
            for content, r in stats_by_content.items()
            if not r.schema_fault
        ]
        upsert = (
            "insert into content_days values (?, ?, ?) on conflict (source, content) do update set days = excluded.days"
        )
        self.db.execute_many(upsert, rows)

    def days(self, source: str) -> dict[str, list[date]]:
        rows = self.db.execute("select content, days from content_days where source = ?", source)
        return {content: list(map(date.fromisoformat, days.split())) for content, days in rows}

    def readings(self, source: str) -> dict[str, Reading]:
        query = "select content, row_count, not_data, erased, faulty, settled from readings where source = ?"
        return {
            row[0]: Reading(row[1], row[2], row[3], bool(row[4]), bool(row[5]))
            for row in self.db.execute(query, source)
        }

    def note_readings(self, source: str, readings: Mapping[str, Reading]) -> None:
        upsert = (
            "insert into readings values (?, ?, ?, ?, ?, ?, ?) on conflict (source, content) do update set"
            " row_count = excluded.row_count, not_data = excluded.not_data, erased = excluded.erased,"
            " faulty = excluded.faulty, settled = excluded.settled"
        )
        rows = [(source, c, r.rows, r.not_data, r.erased, int(r.faulty), int(r.settled)) for c, r in readings.items()]
        self.db.execute_many(upsert, rows)

    def holds(self) -> list[Hold]:
        """Those of all sources, oldest first."""
        return [from_json(Hold, hold) for (hold,) in self.db.execute("select hold from holds order by id")]

    def set_holds(self, holds: Iterable[Hold]) -> None:
        with self.db.transaction():
            self.db.execute("delete from holds")
            self.db.execute_many("insert into holds (hold) values (?)", [(to_json(hold),) for hold in holds])


@dataclass(frozen=True)
class CursorValue:
    """A value of a cursor, such that it can be given back to the database as the type it was."""

    kind: Literal["integer", "decimal", "date", "timestamp", "text"]
    text: str

    @property
    def is_number(self) -> bool:
        return self.kind in ("integer", "decimal")


@dataclass(frozen=True)
class Pull:
    content: str
    request: str
    """The fingerprint of what was asked for. A mark means nothing under another."""
    digest: str
    """Of its rows, in whatever order."""
    since: CursorValue | None = None
    """None if everything was asked for."""
    mark: CursorValue | None = None
    """How far this pull and those before it have got."""
    reach: float | None = None
    """The highest position of the cursor among its rows. None if some have no cursor, and so are in every pull."""


class Pulls(Part):
    def of(self, source: str) -> list[Pull]:
        """Oldest first."""
        rows = self.db.execute("select pull from pulls where source = ? order by id", source)
        return [from_json(Pull, pull) for (pull,) in rows]

    def add(self, source: str, pull: Pull) -> None:
        self.db.execute("insert into pulls (source, pull) values (?, ?)", source, to_json(pull))
