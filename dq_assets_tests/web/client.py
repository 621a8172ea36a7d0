"""The console on a loopback port, and a client that follows its links and posts its forms as a browser does."""

import hashlib
import re
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from html import unescape
from http.client import HTTPConnection
from threading import Thread
from urllib.parse import urlencode

from dq_assets.project.project import Project
from dq_assets.web.listening import listen
from dq_assets.web.server import server
from dq_assets.web.sign_in import chosen_sign_in


@dataclass
class Page:
    status: int
    headers: dict
    html: str

    @property
    def text(self):
        body = re.sub(r"<wbr>|</?span[^>]*>", "", self.html.partition("<body>")[2])
        return " ".join(unescape(re.sub(r"<[^>]*>", " ", body)).split())

    def link(self, start):
        return unescape(re.search(rf'href="({re.escape(start)}[^"]*)"', self.html)[1])

    def form(self, ending):
        """The address and the hidden fields of the form that posts there."""
        action, inner = re.search(
            rf'method="post" action="([^"]*{ending})">(.*?)</form>', self.html, re.DOTALL
        ).groups()
        hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', inner)
        return action, {name: unescape(value) for name, value in hidden}


@dataclass(frozen=True)
class Client:
    port: int
    headers: dict = field(default_factory=dict)
    address: str = "127.0.0.1"
    """That it connects from."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def sending(self, **headers):
        return replace(self, headers=self.headers | {name.replace("_", "-"): text for name, text in headers.items()})

    def get(self, path):
        return self.request("GET", path, self.headers.items())

    def post(self, path, fields=(), **more):
        headers = {"Origin": self.url, "Content-Type": "application/x-www-form-urlencoded"} | self.headers
        return self.request("POST", path, headers.items(), urlencode(dict(fields) | more).encode())

    def preview(self, path):
        """Without waiting for the trial."""
        return self.get(f"{path}&impatient=1")

    def settled(self, path):
        """Once the page no longer says that it is waiting for something."""
        while re.search(r'http-equiv="refresh" content="[12]"', (page := self.get(path)).html):
            time.sleep(0.2)
        return page

    def request(self, method, path, headers, body=b""):
        headers = [(name, value) for name, value in headers if value is not None]
        with closing(HTTPConnection("127.0.0.1", self.port, source_address=(self.address, 0))) as connection:
            connection.putrequest(method, path, skip_host="Host" in dict(headers))
            for name, value in [*headers, ("Content-Length", len(body))]:
                connection.putheader(name, value)
            connection.endheaders(body)
            answer = connection.getresponse()
            return Page(answer.status, dict(answer.getheaders()), answer.read().decode())


@contextmanager
def serving(story, now, **options):
    project = Project.load(story.folder)
    sign_in = chosen_sign_in(project.settings.name, **options)
    with listen("127.0.0.1", 0, sign_in) as listener:
        console = server(project, sign_in, "127.0.0.1", project.parse_time(now))
        port, thread = listener.getsockname()[1], Thread(target=console.run, args=([listener],))
        thread.start()
        try:
            yield Client(port)
        finally:
            console.should_exit = console.force_exit = True
            thread.join()


@contextmanager
def dq_serve(folder, *options):
    """The command itself. Gives its address."""
    command = [sys.executable, "-m", "dq_assets", "serve", "--project", folder, *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://[\d.]+:\d+", process.stdout.readline())[0]
        finally:
            process.terminate()


def every_file(story):
    files = (path for path in story.folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def decisions(story, now="2025-06-04T12:00"):
    return [(d["kind"], d["who"], d["reason"]) for d in story.dq("report", "--json", "--now", now).json["decisions"]]
