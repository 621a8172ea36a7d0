"""The bytes of every delivery, kept so that any table can be built again."""

import hashlib
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from dq_assets.storage.warehouse import Warehouse

DELETED = b"dq-assets: a delivery that an erasure deleted\n"
"""Stands in its place, until it is delivered again."""


def archive_path(source: str, content: str) -> str:
    return f"archive/{source}/{content}"


def content_of(stream: BinaryIO) -> str:
    """The name that these bytes have in the archive, or would have."""
    digest = hashlib.sha256()
    while block := stream.read(1 << 20):
        digest.update(block)
    return digest.hexdigest()[:24]


def archive(warehouse: Warehouse, source: str, stream: BinaryIO) -> str:
    """Keep the bytes, and return the digest that names them. What is hashed is what was copied."""
    warehouse.cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="tmp", dir=warehouse.cache) as scratch:
        copy = Path(scratch, "copy")
        with copy.open("w+b") as out:
            shutil.copyfileobj(stream, out, 1 << 20)
            out.seek(0)
            content = content_of(out)
        # What is there has these bytes, or is what an erasure left of them.
        if all(entry.size == len(DELETED) for entry in warehouse.folder.find(archive_path(source, content))):
            warehouse.folder.put(copy, archive_path(source, content))
    return content
