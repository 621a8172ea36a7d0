"""What a refusal may quote of a file. Nothing has been loaded yet, so it goes by the contract and the cell itself."""

import re

from dq_assets.core import personal, phrases, variables
from dq_assets.core.quoting import shape
from dq_assets.ingest.spellings import NULL_WORDS, TOTALS_LABEL, date_formats
from dq_assets.project.contract import Contract


def quote(contract: Contract, column: str | None, text: str) -> str:
    """`Aaaa Aaa` for a name. With no `column`, it is not known whose cell this is."""
    return phrases.value(variables.hide(text) if may_quote(contract, column, text) else shape(text))


def may_quote(contract: Contract, column: str | None, text: str) -> bool:
    declared = contract.columns[column].sensitive if column else None
    if text.strip() in NULL_WORDS:
        return True
    if column in (sensitive := _sensitive(contract)) or (declared is None and personal.is_in(text)):
        return False
    undeclared = (name for name, other in contract.columns.items() if other.sensitive is None and other.type == "text")
    if column and not re.match(TOTALS_LABEL, text) and any(personal.names_someone(name, text) for name in undeclared):
        return bool(date_formats(text))
    if not column and not re.match(TOTALS_LABEL, text) and _may_be_a_name(contract, text):
        return False
    if not sensitive or re.match(TOTALS_LABEL, text):
        return True
    # In a row that has slipped, a bad cell is its neighbour's value.
    return bool(column) and (not re.search(r"[^\W\d_]{2}|\d[\d -]{7}", text) or bool(date_formats(text)))


def _may_be_a_name(contract: Contract, text: str) -> bool:
    """A line by itself may be what is left of somebody's row."""
    is_capitalised = " " in text.strip() and (text.istitle() or text.isupper())
    undeclared = (name for name, column in contract.columns.items() if column.sensitive is None)
    return is_capitalised and any(personal.by_name(c, "people") or personal.names_someone(c, text) for c in undeclared)


def _sensitive(contract: Contract) -> set[str]:
    return {
        name
        for name, column in contract.columns.items()
        if column.sensitive or (column.sensitive is None and personal.by_name(name, beside=contract.columns))
    }
