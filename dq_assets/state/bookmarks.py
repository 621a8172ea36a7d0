"""How far the on-call side has read, and the few other things that it must not forget."""

from dq_assets.state.database import Part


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
