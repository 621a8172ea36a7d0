import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption

if TYPE_CHECKING:
    from dq_assets.app.drafting.guess import Guess
    from dq_assets.app.drafting.project import Draft

_TOLD = ("key", "load", "latest_by", "event_time", "closed")


def command(
    files: Annotated[list[str], typer.Option("--from", metavar="FILES", help="Data files, folders or patterns.")],
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="Where to write the project.")] = None,
    # A shell turns `--from *.csv` into one option and many arguments.
    more_files: Annotated[list[str] | None, typer.Argument(metavar="FILES", help="More of --from.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="The project's zone. Default: UTC.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Of text files. Default: utf-8.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet to read from workbooks.")] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Draft a project from real files: a source and a first model for each feed."""
    from rich.console import Console
    from rich.text import Text

    from dq_assets.app.drafting.project import draft_project
    from dq_assets.cli.output import print_json

    folder = folder or project
    options = {"timezone": timezone, "encoding": encoding, "sheet": sheet}
    given = {key: value for key, value in options.items() if value is not None}
    with Console(stderr=True).status("Finding files") as status:
        draft = draft_project(folder, [*files, *(more_files or ())], given, lambda doing: status.update(Text(doing)))
    if as_json:
        print_json(_as_json(folder, draft))
    else:
        _print(folder, draft)


def _to_decide(guesses: "Mapping[str, Guess[object]]") -> Iterator[str]:
    return (f"{key}: {guess.evidence}" for key, guess in guesses.items() if guess.undecided)


def _as_json(folder: Path, draft: "Draft") -> dict[str, object]:
    sources = [
        {
            "source": source.name,
            "files": source.files,
            "rows": source.rows,
            "to_decide": [*_to_decide(source.columns), *_to_decide(source.settings)],
        }
        for source in draft.sources
    ]
    return {"project": folder, "sources": sources, "unreadable": draft.unreadable}


def _print(folder: Path, draft: "Draft") -> None:
    from dq_assets.app.drafting.texts import scalar
    from dq_assets.cli.output import plain, print_paragraph
    from dq_assets.core.phrases import count

    for source in draft.sources:
        sizes = ", ".join(
            (count(source.files, "file"), count(source.rows, "row"), count(len(source.columns), "column"))
        )
        typer.secho(f"sources/{source.name}.yaml: {sizes}", bold=True)
        for key, guess in source.settings.items():
            if key in _TOLD and guess.evidence and not guess.undecided:
                print_paragraph(
                    guess.evidence if guess.value is None else f"{key}: {scalar(guess.value)}. {guess.evidence}"
                )
        for key, guess in (*source.columns.items(), *source.settings.items()):
            if guess.undecided:
                print_paragraph(
                    f"To decide, {key}{f': {scalar(guess.value)}' * (guess.value is not None)}. {guess.evidence}"
                )
        typer.echo()
    if draft.unreadable:
        typer.secho(f"Left out: {count(len(draft.unreadable), 'file')} that could not be read", bold=True)
        for cause in draft.unreadable[:5]:
            print_paragraph(cause)
        print_paragraph("One that matches a source's `files` will hold it.\n")
        typer.echo()
    if draft.timezone.undecided:
        print_paragraph("The time zone is UTC, since files do not say. If that is wrong, change it in dq.yaml.", 0)
    typer.echo(plain(f"Next: dq run --project {shlex.quote(str(folder))}"))
