import typer

from dq_assets.cli.options import HERE, JsonOption, NowOption, ProjectOption, opened


def command(project: ProjectOption = HERE, now: NowOption = None, as_json: JsonOption = False) -> None:
    """Make one pass over arrivals, the SLA, the report, escalations, silence and unsent messages."""
    from dq_assets.app.commands.monitor import monitor
    from dq_assets.cli.output import print_json, print_paragraph

    done = monitor(*opened(project, now))
    unsent = [{"id": q.message.id, "kind": q.message.kind, "channel": q.channel, "error": q.error} for q in done.unsent]
    if as_json:
        incidents = [incident.as_json() for incident in done.incidents]
        print_json({"sent": done.sent, "unsent": unsent, "incidents": incidents, "problems": done.problems})
    else:
        print_paragraph(str(done), indent=0)
        for queued in (queued for queued in done.unsent if queued.error):
            print_paragraph(f"{queued.channel}: {queued.error}. It will be tried again.")
    raise typer.Exit(0 if done.ok else 1)
