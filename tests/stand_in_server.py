"""A loopback HTTP server for the stand-ins, with faults that tests can queue."""

import json
import threading
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

KEY = "5ec4e7c0ffee5ec4e7c0ffee5ec4e7c0ffee1234"


class Clock:
    """Simulated time, shared by a client and its stand-in: sleeping moves it on."""

    def __init__(self, start=datetime(2024, 6, 12, 3, 7)):
        self.start, self.seconds = start, 0.0

    def now(self):
        return self.start + timedelta(seconds=int(self.seconds))

    def today_in_seoul(self):
        return (self.now() + timedelta(hours=9)).replace(hour=0, minute=0, second=0)

    def monotonic(self):
        return self.seconds

    def sleep(self, seconds):
        self.seconds += seconds


@dataclass
class Request:
    target: str
    path: str
    query: dict
    headers: dict
    second: float


@dataclass
class Answer:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


DROP = Answer(status=0)
"""Close the connection without a word."""


class StandIn:
    """Subclasses define `answer(request)`.

    `faults` maps a request's number, from 0, to the Answer that replaces the usual one. `intercept(request)`
    runs before each answer and may return one.
    """

    def __init__(self, clock):
        self.clock, self.requests, self.faults = clock, [], {}
        self.intercept = lambda request: None
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def use_tls(self, context):
        """Speak HTTPS with this server-side context. Call it before entering."""
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = self.url.replace("http:", "https:")
        return self

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def respond(self, request):
        self.requests.append(request)
        return self.faults.get(len(self.requests) - 1) or self.intercept(request) or self.answer(request)

    def asked(self, path):
        return [request.query for request in self.requests if request.path.endswith(path)]


class _Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        """Killed clients hang up in mid-reply."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        stand_in, url = self.server.stand_in, urlsplit(self.path)
        request = Request(
            self.path, url.path, dict(parse_qsl(url.query)), self.headers, stand_in.clock.seconds
        )
        answer = stand_in.respond(request)
        if answer is DROP:
            self.close_connection = True
            return
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        headers = {"Content-Length": len(body)} | answer.headers
        self.close_connection = headers["Content-Length"] != len(body)
        self.send_response(answer.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
