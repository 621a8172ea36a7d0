import gc
from contextlib import suppress
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, NowOption, ProjectOption, opened


def command(
    host: Annotated[str, typer.Option(help="The address to listen on. Any but loopback needs sign-in.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 3001,
    proxy: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="A proxy that signs people in. May be repeated.")
    ] = None,
    identity_header: Annotated[str, typer.Option(metavar="NAME", help="The header in which it names them.")] = "",
    operator: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Who may see rows and act; * stands for any text. Others get the report."),
    ] = None,
    project: ProjectOption = HERE,
    now: NowOption = None,
) -> None:
    """Serve the on-call console. To sign people in with a token, set DQ_CONSOLE_TOKEN."""
    from dq_assets.web.listening import listen, url_of
    from dq_assets.web.server import server
    from dq_assets.web.sign_in import chosen_sign_in

    loaded, at = opened(project, now)
    sign_in = chosen_sign_in(loaded.settings.name, proxy or (), identity_header, operator or ())
    with listen(host, port, sign_in) as listener, suppress(KeyboardInterrupt):
        console = server(loaded, sign_in, host, at)
        gc.freeze()  # Or, now and then, a page waits while the whole project is searched for cycles.
        gc.set_threshold(20_000)
        print(f"The console is at {url_of(listener)}. Ctrl-C stops it.", flush=True)
        console.run([listener])
