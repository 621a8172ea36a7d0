"""Print what `dq test` found."""

from collections import Counter
from collections.abc import Iterable, Sequence
from zoneinfo import ZoneInfo

import typer

from dq_assets.cli.output import plain, print_json, print_paragraph
from dq_assets.core.phrases import count
from dq_assets.testkit.results import Breach, CaseResult, Grade, ModelResult, PropertyResult
from dq_assets.testkit.values import as_json_row
from dq_assets.testkit.wording import explain_case, explain_model

_COLOURS = {Grade.PASS: "green", Grade.NOTE: "yellow", Grade.SKIP: "yellow"}
_SIGNS = {"  - ": "red", "  + ": "green"}


def as_text(cases: Sequence[CaseResult], models: Sequence[ModelResult], zone: ZoneInfo) -> None:
    for model in models:
        typer.secho(model.model, bold=True)
        for case in cases:
            if case.model == model.model:
                _line(case.verdict, f"case: {case.name}")
        alike: dict[tuple[Grade, str], list[str]] = {}
        for found in model.properties:
            alike.setdefault((found.verdict, found.message if found.verdict.ok else ""), []).append(found.name)
        for (verdict, message), names in alike.items():
            _line(verdict, ": ".join(filter(None, [", ".join(names), message])))
        reached = ", ".join(situation for situation, inputs in model.situations.items() if inputs)
        print_paragraph(f"{count(model.inputs, 'generated input')} reached: {reached or 'nothing awkward'}", 12)
        if missed := [situation for situation, inputs in model.situations.items() if not inputs]:
            print_paragraph(f"ruled out or not reached: {', '.join(missed)}", 12)
        typer.echo()
    for case in cases:
        if not case.verdict.ok:
            _section(f"{case.name} ({case.place})", [*explain_case(case, zone), ""])
    for model in models:
        if not model.ok:
            _section(model.model, explain_model(model, zone))
    properties = [found.verdict for model in models for found in model.properties]
    typer.echo(f"{_tally([case.verdict for case in cases], 'case')}. {_tally(properties, 'property', 'properties')}.")


def _line(verdict: Grade, text: str) -> None:
    typer.echo(f"  {typer.style(verdict.ljust(8), _COLOURS.get(verdict, 'red'))}  {plain(text)}")


def _section(title: str, lines: Iterable[str]) -> None:
    """A case to paste starts at the margin, where it must be in its file."""
    typer.secho(f"── {plain(title)} ".ljust(80, "─"), fg="red", bold=True)
    for line in lines:
        typer.secho(plain(line), fg=_SIGNS.get(line[:4]))


def _tally(verdicts: Sequence[Grade], noun: str, plural: str | None = None) -> str:
    counts = Counter(verdicts)
    parts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Grade if counts[verdict])
    return count(len(verdicts), noun, plural) + (f": {parts}" if parts else "")


def as_json(cases: Sequence[CaseResult], models: Sequence[ModelResult], zone: ZoneInfo) -> None:
    def difference(breaches: Iterable[Breach]) -> list[dict[str, object]]:
        pairs = (mismatch for breach in breaches for mismatch in breach.difference)
        return [{"expected": as_json_row(m.expected, zone), "actual": as_json_row(m.actual, zone)} for m in pairs]

    def of_case(case: CaseResult) -> dict[str, object]:
        message = "\n".join(breach.message for breach in case.breaches)
        about = {"name": case.name, "model": case.model, "place": case.place}
        return {**about, "outcome": case.verdict, "message": message, "difference": difference(case.breaches)}

    def of_property(found: PropertyResult) -> dict[str, object]:
        given = {t: [as_json_row(row, zone) for row in rows.records] for t, rows in (found.given or {}).items()}
        return {
            "property": found.name,
            "outcome": found.verdict,
            "message": found.message,
            "inputs": found.inputs,
            "situations": found.situations,
            "counterexample": given if found.case else None,
            "case": found.case,
        }

    described = [
        {
            "model": m.model,
            "inputs": m.inputs,
            "situations": m.situations,
            "properties": [*map(of_property, m.properties)],
        }
        for m in models
    ]
    print_json({"cases": [*map(of_case, cases)], "models": described})
