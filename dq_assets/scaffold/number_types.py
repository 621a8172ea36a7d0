"""Tell amounts from counts, measurements and identifiers, and find the marks that a feed writes its numbers with."""

from collections.abc import Mapping

from dq_assets.core import column_names
from dq_assets.core.phrases import count, value
from dq_assets.core.sql import Sql, sql
from dq_assets.ingest import numbers
from dq_assets.ingest.spellings import NUMBER_MARKS
from dq_assets.ingest.values import Typing
from dq_assets.project.contract import Column, Contract
from dq_assets.scaffold.distinct import PLAIN, VALUE, Distinct
from dq_assets.scaffold.guess import Guess

_TEXT, _FLOAT = Column(type="text"), Column(type="float")


def number_marks(
    columns: Mapping[str, Distinct], for_people: bool
) -> tuple[Contract, dict[str, Guess[object]], dict[str, str]]:
    """The marks under which most columns are numbers, as settings too; and why some columns could mean two things."""
    marked = {
        column: values.bare
        for column, values in columns.items()
        if not column_names.LABEL(column) and values.matching(r"\d[^\d]\d") and not values.bare.matching(r"\pL{2}")
    }
    choices = [PLAIN.model_copy(update={"decimal": d, "thousands": t}) for d, t in NUMBER_MARKS]
    read = [
        {column for column, values in marked.items() if not values.first_invalid(_FLOAT, marks)} for marks in choices
    ]
    most = max(map(len, read))
    (marks, numeric), *rivals = [(c, found) for c, found in zip(choices, read, strict=True) if len(found) == most]
    if marks == PLAIN and not for_people:
        return PLAIN, {}, {}
    unclear = {}
    for rival, also in rivals:
        for column in numeric & also:
            if text := marked[column].one_where(sql("{a} <> {b}", a=_plain(marks), b=_plain(rival))):
                unclear[column] = (
                    f'In "{text}" the mark could be for decimals or for thousands. '
                    "Give it a number's type, and set `decimal` and `thousands` as they are meant."
                )
    needing = [
        (column, text) for column in sorted(numeric - set(unclear)) if (text := marked[column].first_invalid(_FLOAT))
    ]
    if not needing:
        return PLAIN, {}, unclear
    evidence = f'As in "{needing[0][1]}", in {needing[0][0]}.'
    settings: dict[str, Guess[object]] = {}
    if marks.decimal != ".":
        settings["decimal"] = Guess(marks.decimal, evidence)
    if marks.thousands:
        settings["thousands"] = Guess(marks.thousands, "" if settings else evidence)
    return marks, settings, unclear


def _plain(marks: Contract) -> Sql:
    return numbers.plain(VALUE, marks.decimal, marks.thousands)


def number_type(column: str, values: Distinct, marks: Contract) -> Guess[Column]:
    if odd := values.bare.first_invalid(_FLOAT, marks):
        return _not_all_numbers(values.bare, marks, odd, column_names.MONEY(column) or column_names.COUNT(column))
    if len(signs := values.currencies) > 1:
        return Guess(_TEXT, f"It has amounts in {' and '.join(signs)}, which cannot be added up.", undecided=True)
    if signs and (column_names.IDENTIFIER(column) or not values.matching(r"[^\w]")):
        return Guess(_TEXT)  # Codes such as USD1 and EUR2.
    values = values.bare
    if padded := values.matching(r"^0\d"):
        return Guess(_TEXT, f'A number would lose the leading zero of "{value(padded)}".')
    if column_names.LABEL(column) or values.matching(r"^\+\d{8,}$"):
        return Guess(_TEXT, "Digits, but a label rather than a quantity.")
    digits, scale, written, exponents = values.measure(
        "max(length(regexp_extract({n}, '[0-9]+'))), max(length(rtrim(regexp_extract({n}, {fraction}, 1), '0'))),"
        " max(length(regexp_extract({n}, {fraction}, 1))), bool_or(regexp_matches(v, '[eE]'))",
        n=_plain(marks),
        fraction=r"\.(\d*)",
    )
    identifier = column_names.IDENTIFIER(column)
    counts = column_names.COUNT(column) and not written and not column_names.PRICE(column)
    money = bool(signs) or (column_names.MONEY(column) and not (identifier or counts or column_names.KIND(column)))
    if exponents and not values.matching(r"[.,]|[eE][+-]"):
        return Guess(_TEXT, f'"{values.matching("[eE]")}" is more likely a code than a number with an exponent.')
    if not money and scale and _has_two_spellings(values, marks):
        return Guess(_TEXT, "As numbers, some different values would be equal, like 4000.1 and 4000.10.")
    if exponents:
        return Guess(_TEXT if identifier else _FLOAT, f'Some have an exponent: "{values.matching("[eE]")}".')
    if digits + scale > 36 or (not scale and digits > 18):
        return Guess(_TEXT, f"Up to {digits + scale} digits, which is too long for a number.")
    if not scale and not money and (written < 2 or identifier):
        example = values.matching(r"[.,]0+$") if written else None
        return Guess(Column(type="integer"), f'Written as "{example}", but always whole.' if example else "")
    if identifier:
        return Guess(_TEXT, "Digits, but named like an identifier.")
    if written == 2 or (scale <= 6 and (money or digits + scale > 15)):
        places = max(scale, 2)
        evidence = f"Up to {count(scale, 'decimal place')}, kept exactly." if scale else "Whole so far, but like money."
        return Guess(Column(type=f"decimal({18 if digits + places <= 15 else 38},{places})"), evidence)
    doubt = " It is named like money: have it rounded, and make it a decimal." if money else ""
    return Guess(_FLOAT, f"Up to {count(scale, 'decimal place')}.{doubt}", undecided=money)


def _has_two_spellings(values: Distinct, marks: Contract) -> bool:
    fractions = sql("filter (regexp_matches({n}, {p}))", n=_plain(marks), p=r"\.\d*[1-9]")
    template = "count(distinct {n}) {fractions} > count(distinct rtrim({n}, '0')) {fractions}"
    return bool(values.measure(template, n=_plain(marks), fractions=fractions)[0])


def _not_all_numbers(values: Distinct, marks: Contract, odd: str, is_a_quantity: bool) -> Guess[Column]:
    number = Typing(VALUE, "VARCHAR", _FLOAT, marks, lenient=False).value
    decorated = r"[-(]?[$€£¥]? ?-?[\d.,]+ ?[%$€£]?\)?"
    numeric, priced, total = values.measure(
        "count({n}), count(*) filter (regexp_full_match(v, {p})), count(*)", n=number, p=decorated
    )
    if priced == total:
        return Guess(_TEXT, f'"{value(odd)}" is more than a plain number. Parse it in a model.', undecided=True)
    if numeric * 2 <= total:
        return Guess(_TEXT)
    return Guess(_TEXT, f'Mostly numbers, but not "{value(odd)}".', undecided=is_a_quantity)
