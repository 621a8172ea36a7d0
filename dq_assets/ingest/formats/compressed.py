"""Expand gzip, within the limit. Python's reader notices a file that was cut short, and DuckDB's may not."""

import gzip
import zlib
from pathlib import Path

from dq_assets.ingest import limits
from dq_assets.ingest.cells import BadDelivery, Delivered


def gunzip(delivered: Delivered) -> Path:
    plain, most = delivered.scratch(), limits.expanded(delivered.file.stat().st_size)
    try:
        with gzip.open(delivered.file) as packed, plain.open("wb") as out:
            while block := packed.read(1 << 20):
                out.write(block)
                if out.tell() > most:
                    raise too_large(delivered, most)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise delivered.refused(f"it is cut short, damaged or not gzip ({error}).") from error
    return plain


def too_large(delivered: Delivered, most: int) -> BadDelivery:
    return delivered.refused(
        f"it expands to more than {most // 1_000_000:,} MB, the limit for a file of its size. Deliver it as plain CSV."
    )
