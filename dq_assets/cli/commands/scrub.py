import typer

from dq_assets.cli.options import HERE, NowOption, ProjectOption, opened


def command(project: ProjectOption = HERE, now: NowOption = None) -> None:
    """Delete stored samples, and hide sensitive values in stored messages."""
    from dq_assets.app.commands.scrub import scrub
    from dq_assets.core.phrases import count

    typer.echo(f"{count(scrub(opened(project, now)[0]), 'record')} scrubbed.")
