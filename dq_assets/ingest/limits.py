"""How far a file may go. Each is well above real use, and docs/formats.md states them."""

LINE_LENGTH = 2_000_000
COLUMNS = 2_000
JSON_DEPTH = 64
ROWS_ABOVE_HEADER = 50
EXPANSION = 200
ALWAYS_EXPANDS_TO = 100_000_000
WORKBOOK_BYTES = 2_000_000_000
SHEET_CELLS = 50_000_000
ZIP_MEMBERS = 1_000
JSON_DOCUMENT_BYTES = 200_000_000


def expanded(size: int) -> int:
    """The most bytes that a compressed file of this size may hold."""
    return max(size * EXPANSION, ALWAYS_EXPANDS_TO)


def rows_to_search(header_line: int | None) -> int:
    return ROWS_ABOVE_HEADER + (header_line or 1)
