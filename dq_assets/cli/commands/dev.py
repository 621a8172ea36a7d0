import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from dq_assets.cli.options import HERE, NowOption, ProjectOption, opened

USE_DG_INSTEAD = "Function `dev_command` is superseded"
"""Advice that is meant for whoever types `dagster dev`."""


def command(
    project: ProjectOption = HERE,
    now: NowOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="The UI's port.")] = 3000,
    host: Annotated[str, typer.Option(help="The address to listen on. The UI has no login.")] = "127.0.0.1",
) -> None:
    """Serve the Dagster UI for a project, with its schedule and sensors running, and the console beside it."""
    from dq_assets.orchestration.instance import ADDRESS_VARIABLE, own_home, prepared, workspace_file
    from dq_assets.project.oncall import CONSOLE_VARIABLE
    from dq_assets.web.sidecar import start_beside

    loaded, at = opened(project, now)
    loaded.tables  # noqa: B018 (a fault in the project is better told here than in Dagster's log)
    home = Path(os.environ.get("DAGSTER_HOME") or own_home(loaded)).expanduser().resolve()
    address = f"http://{host}:{port}"
    variables = {"DQ_PROJECT": str(loaded.folder), "DAGSTER_HOME": str(prepared(home)), ADDRESS_VARIABLE: address}
    if at:
        variables["DQ_NOW"] = at.isoformat()
    options = ["--workspace", str(workspace_file(loaded)), "--host", host, "--port", str(port)]
    print(f"Dagster is starting at {address}. Ctrl-C stops it.", flush=True)
    print(f"The tables: {address}/assets?view=flat", flush=True)
    # A shell starts `dq dev &` with SIGINT ignored, and Dagster would then ignore SIGTERM as well.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    variables[CONSOLE_VARIABLE] = start_beside(loaded, host, port, at)
    print(f"The console: {variables[CONSOLE_VARIABLE]}", flush=True)
    os.chdir(loaded.folder)
    python = [sys.executable, "-P", "-W", f"ignore:{USE_DG_INSTEAD}"]
    os.execve(sys.executable, [*python, "-m", "dagster", "dev", *options], os.environ | variables)
