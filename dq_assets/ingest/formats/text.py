"""The lines of a text file, in the encoding that its source declares."""

import codecs
from collections.abc import Generator

from dq_assets.core.deliveries import SET_THE_ENCODING
from dq_assets.ingest import limits
from dq_assets.ingest.cells import BadDelivery, Delivered


def is_utf8(delivered: Delivered) -> bool:
    return codecs.lookup(delivered.contract.encoding).name in ("utf-8", "utf-8-sig")


def require_its_encoding(delivered: Delivered) -> None:
    """Most encodings accept any bytes, so they would turn the UTF-8 `Forlì` into `ForlÃ¬` without an error."""
    if is_utf8(delivered):
        return
    is_ascii = True
    with delivered.file.open(encoding="utf-8") as file:
        try:
            while block := file.read(1 << 20):
                is_ascii &= block.isascii()
        except UnicodeError:
            return
    if not is_ascii and not codecs.lookup(delivered.contract.encoding).name.startswith(("utf-16", "utf-32")):
        raise delivered.refused(
            f"it is UTF-8 text, which `encoding: {delivered.contract.encoding}` would garble. All files of a source"
            " need one encoding: remove the setting, or have this file saved again."
        )


def lines(delivered: Delivered, longest: int = 0) -> Generator[str]:
    """Each with its line end, whichever kind that is."""
    number, longest = 0, longest or limits.LINE_LENGTH
    with delivered.file.open(encoding=delivered.contract.encoding, newline="") as file:
        try:
            while line := file.readline(longest + 1):
                number += 1
                if len(line) > longest:
                    raise too_long(delivered, number)
                yield line.removeprefix("\ufeff") if number == 1 else line
        except UnicodeError as error:
            # The file is decoded a block at a time, so the fault may be some lines further on.
            ahead = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            raise _not_text(delivered, number + 1 + max(ahead.count(b"\n"), ahead.count(b"\r"))) from error


def too_long(delivered: Delivered, line: int) -> BadDelivery:
    return delivered.refused(f"it is longer than the limit of {limits.LINE_LENGTH:,} characters.", f"line {line}")


def _not_text(delivered: Delivered, line: int) -> BadDelivery:
    return delivered.refused(
        f"it is not {delivered.contract.encoding} text. {SET_THE_ENCODING}",
        f"line {line}",
    )
