"""The bytes of every delivery, kept so that any table can be built again."""

import hashlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from dq_assets.storage.warehouse import Warehouse


def archive_path(source: str, content: str) -> str:
    return f"archive/{source}/{content}"


def archive(warehouse: Warehouse, source: str, stream: BinaryIO) -> str:
    """Keep the bytes, and return the digest that names them. What is hashed is what was copied."""
    warehouse.cache.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="tmp", dir=warehouse.cache) as scratch:
        copy, digest = Path(scratch, "copy"), hashlib.sha256()
        with copy.open("wb") as out:
            while block := stream.read(1 << 20):
                digest.update(block)
                out.write(block)
        content = digest.hexdigest()[:24]
        warehouse.folder.put(copy, archive_path(source, content))
    return content
