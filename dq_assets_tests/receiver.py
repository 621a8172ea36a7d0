"""A web server on loopback that keeps what it is sent, and misbehaves on request."""

import json
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

SECRET = "T0KEN-in-the-path"
HANG = "hang"


@dataclass
class Request:
    path: str
    headers: dict
    body: dict | None
    taken: bool


class Receiver:
    def __init__(self):
        self.requests = []
        self.answers = {}
        """By the end of the path: a status, a status with headers, or HANG. Otherwise 200."""
        self.reply = b"ok"
        self.hanging, self._closing = Event(), Event()
        self.port = 0
        self.start()

    def url(self, name):
        return f"http://127.0.0.1:{self.port}/{SECRET}/{name}"

    def taken(self, name=""):
        return [r.body for r in self.requests if r.taken and r.path.endswith(name)]

    def heard(self):
        """The kind and the addressee of each message since the last call."""
        heard = [(body["kind"], body["to"]) for body in self.taken() if body and "kind" in body]
        self.requests.clear()
        return heard

    def text(self, kind):
        """That of the one message of this kind."""
        [text] = [body["text"] for body in self.taken() if body and body.get("kind") == kind]
        return text

    def start(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                receiver._answer(self)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        self._closing.clear()
        self._server = ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        self.port = self._server.server_port
        Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, handler):
        data = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        answer = self.answers.get(handler.path.rpartition("/")[2], 200)
        answer = (answer.pop(0) if answer else 200) if isinstance(answer, list) else answer
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        body = json.loads(data) if data else None
        self.requests.append(Request(handler.path, dict(handler.headers), body, status in (200, 202)))
        if answer == HANG:
            self.hanging.set()
            self._closing.wait(60)
            return
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(self.reply if status == 200 else f"cannot take {handler.path}".encode())
