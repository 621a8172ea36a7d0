"""See in the archive whether a file that was sent again stops short of the earlier one's end."""

import gzip
from collections.abc import Iterator
from itertools import islice

from dq_assets.core.deliveries import Load
from dq_assets.storage.archive import archive_path
from dq_assets.storage.folder import Folder


def stops_short(folder: Folder, source: str, old: Load, new: Load) -> bool:
    """Its last line is where it was, so nothing was taken out above it, and the old file goes on from there."""
    if not 0 < new.stats.rows < old.stats.rows:
        return False
    try:
        number, last = max(enumerate(_lines(folder, source, new)), default=(0, None))
        return list(islice(_lines(folder, source, old), number, number + 1)) == [last]
    except (FileNotFoundError, gzip.BadGzipFile, EOFError):  # An erasure may have deleted the file.
        return False


def _lines(folder: Folder, source: str, load: Load) -> Iterator[bytes]:
    """Those that are not blank."""
    with folder.open(archive_path(source, load.content)) as file:
        lines = gzip.GzipFile(fileobj=file) if load.path.lower().endswith(".gz") else file
        yield from filter(None, (line.strip(b"\r\n\0") for line in lines))
