"""A file's name need not be UTF-8. Each byte that is not is written out, so that the name can be stored and shown."""

import os
import re
from pathlib import Path

_WRITTEN_OUT = re.compile(r"\\x([89a-f][0-9a-f])")


def as_text(path: str) -> str:
    r"""`M\xe4rz.csv` for `März.csv` in Latin-1, with forward slashes."""
    path = path.replace(os.sep, "/")
    return path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")


def on_disk(root: Path, path: str) -> str:
    """The name that `as_text` was given."""
    if "\\x" not in path or os.path.lexists(root / path):
        return path
    return _WRITTEN_OUT.sub(lambda byte: os.fsdecode(bytes.fromhex(byte[1])), path)
