"""How far the on-call side has read, and the few other things that it must not forget."""

from dq_assets.state.database import Part

ERASING = "erasing"
"""Set from when an erasure is recorded until a run has carried it out, and has tried the `publish` databases."""


def to_purge(destination: str) -> str:
    """Set while erased rows may still be in that database, or in the space that they took up."""
    return f"purge {destination}"


class Bookmarks(Part):
    def get(self, name: str) -> str:
        """Empty if it was never set."""
        return next(
            (str(value) for (value,) in self.db.execute("select value from bookmarks where name = ?", name)), ""
        )

    def set(self, name: str, value: object) -> None:
        self.db.execute(
            "insert into bookmarks values (?, ?) on conflict (name) do update set value = excluded.value",
            *(name, str(value)),
        )
