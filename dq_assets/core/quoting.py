"""The one place that decides which values from rows may be quoted.

The gate puts a table's `Quoting` in force while it builds and checks it, and `phrases` asks whichever is in force. So a
new kind of check is discreet without knowing of this. With none in force, what looks personal is hidden.
"""

import hmac
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from dq_assets.core import personal, variables
from dq_assets.core.results import Cell, Sample

HIDDEN = "***"
_KEY_OF_THIS_PROCESS = os.urandom(16)


def _by_name(column: str) -> bool | None:
    return True if personal.by_name(column) else None


@dataclass(frozen=True)
class Quoting:
    sensitive: Callable[[str], bool | None] = _by_name
    """Of a column. False if it is declared not to be; None if nothing is known, and each value is judged alone."""
    key: Callable[[], bytes] = lambda: _KEY_OF_THIS_PROCESS
    """For `stand_in`. Without it, nobody can confirm a guess at a value."""
    error: Callable[[str], str] = lambda text: personal.masked(text, HIDDEN)
    """What is left of the words of an engine, or of a user's code, which may quote any value that it read."""
    of_query: Callable[[str], "Quoting"] | None = None
    """The rules for the columns that a query gives."""

    def names_sensitive(self, expression: str) -> bool:
        return any(self.sensitive(word) for word in re.findall(r"\w+", expression))

    def hides(self, column: str, cell: object) -> bool:
        """That a value is missing is no secret."""
        if cell is None or is_hidden(cell):
            return False
        sensitive = self.sensitive(column)
        if sensitive is None:
            return personal.is_in(str(cell)) or personal.names_someone(column, cell)
        return sensitive

    def stand_in(self, cell: object) -> str:
        """The same for the same value, so that a hidden key or segment can still be told from another."""
        return HIDDEN + hmac.new(self.key(), str(cell).encode(errors="replace"), "sha256").hexdigest()[:10]

    def sample(self, rows: Sample) -> Sample:
        def shown(column: str, cell: Cell) -> Cell:
            return self.stand_in(cell) if self.hides(column, cell) else variables.hide_in(cell)

        return tuple({column: shown(column, cell) for column, cell in row.items()} for row in rows)


_in_force: ContextVar[Quoting] = ContextVar("quoting", default=Quoting())  # noqa: B039 (it is frozen)


def current() -> Quoting:
    return _in_force.get()


@contextmanager
def in_force(quoting: Quoting) -> Iterator[None]:
    before = _in_force.set(quoting)
    try:
        yield
    finally:
        _in_force.reset(before)


def is_hidden(cell: object) -> bool:
    return isinstance(cell, str) and cell.startswith(HIDDEN)


def shape(text: str) -> str:
    """`Aaa 99/99` for `Mar 14/87`: enough to see what is wrong with a value, without the value."""

    def blank(sign: re.Match[str]) -> str:
        return "9" if sign[0].isnumeric() else "A" if sign[0].isupper() else "a"

    return re.sub(r"[^\W_]", blank, text)
