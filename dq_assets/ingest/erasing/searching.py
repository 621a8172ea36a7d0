"""Look for a text in a file's bytes, and in whatever is packed inside them."""

import gzip
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

from dq_assets.ingest import limits

DEEPEST = 3


def has_text(file: Path, text: str, encoding: str) -> bool:
    """In any letter case. True too where it cannot be ruled out, as in a damaged zip."""
    spellings = {text, text.lower(), text.upper()}
    encodings = "utf-8", "utf-16-le", "utf-16-be", encoding
    needles = {one.encode(encoding, "replace").lower() for one in spellings for encoding in encodings}
    try:
        with file.open("rb") as stream:
            return _search(stream, needles, limits.expanded(file.stat().st_size), DEEPEST)
    except (BadZipFile, gzip.BadGzipFile, EOFError, zlib.error, RuntimeError):
        return True


def _search(stream: IO[bytes] | gzip.GzipFile, needles: Collection[bytes], most: int, depth: int) -> bool:
    start = stream.read(4)
    stream.seek(0)
    if start.startswith(b"\x1f\x8b"):
        return not depth or _search(gzip.GzipFile(fileobj=stream), needles, most, depth - 1)
    if start == b"PK\x03\x04":
        with ZipFile(stream) as packed:
            members = packed.infolist()
            if not depth or sum(member.file_size for member in members) > most:
                return True
            return any(_search(packed.open(member), needles, most, depth - 1) for member in members)
    overlap, tail = max(map(len, needles)), b""
    while block := stream.read(1 << 20):
        block = tail + block.lower()
        if stream.tell() > most or any(needle in block for needle in needles):
            return True
        tail = block[-overlap:]
    return False
