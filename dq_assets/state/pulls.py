"""What is known of each pull from a database, beyond its being a delivery."""

from dataclasses import dataclass
from typing import Literal

from dq_assets.state.database import Part
from dq_assets.state.encoding import from_json, to_json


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
