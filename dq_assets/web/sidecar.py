"""The console beside `dq dev`, whose process becomes Dagster's. It ends when that process does."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from datetime import datetime
from threading import Thread

from dq_assets.core.errors import DqError
from dq_assets.project.project import Project
from dq_assets.web.listening import LOOPBACK, listen, url_of
from dq_assets.web.sign_in import NoSignIn, chosen_sign_in

LAST_PORT = 65535


def start_beside(project: Project, host: str, ui_port: int, now: datetime | None) -> str:
    """Returns its address: on the port after the UI's if that is free, and on loopback unless it has a token."""
    with_tokens = dict(os.environ)
    sign_in = chosen_sign_in(project.settings.name)
    host = LOOPBACK if isinstance(sign_in, NoSignIn) else host
    try:
        listener = listen(host, ui_port + 1 if ui_port < LAST_PORT else 0, sign_in)
    except DqError:
        listener = listen(host, 0, sign_in)
    with listener:
        arguments = [project.folder, host, listener.fileno(), os.getpid(), now.isoformat() if now else ""]
        command = [sys.executable, "-P", "-m", __name__, *map(str, arguments)]
        subprocess.Popen(command, env=with_tokens, pass_fds=[listener.fileno()])
        return url_of(listener)


def _serve(folder: str, host: str, descriptor: str, parent: str, now: str) -> None:
    from dq_assets.web.server import server

    project = Project.load(folder)
    console = server(project, chosen_sign_in(project.settings.name), host, project.parse_time(now))

    def end_with_the_parent() -> None:
        while os.getppid() == int(parent):
            time.sleep(0.5)
        console.should_exit = True

    Thread(target=end_with_the_parent, daemon=True).start()
    with suppress(KeyboardInterrupt):
        console.run([socket.socket(fileno=int(descriptor))])


if __name__ == "__main__":
    _serve(*sys.argv[1:])
