"""Real receivers on loopback, which answer as a test tells them to."""

import asyncio
import email
import email.policy
import socket
import threading
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.smtp import SMTP, AuthResult

DROP, HANG, DRIP = "drop", "hang", "drip"
USER, PASSWORD = "mailer", "s3cret/pass word"


class Letter(NamedTuple):
    to: list[str]
    raw: bytes
    peer: tuple
    is_encrypted: bool

    @property
    def parsed(self):
        return email.message_from_bytes(self.raw, policy=email.policy.default)


class Mailbox:
    def __init__(self):
        self.port = None
        self.offered = []
        self.accepted = []
        self.replies = deque()
        """For the next letters: a status line, or DROP."""
        self.unknown = set()
        self.connections = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address in self.unknown:
            return "550 5.1.1 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        is_encrypted = server.transport.get_extra_info("ssl_object") is not None
        letter = Letter(envelope.rcpt_tos, envelope.content, session.peer, is_encrypted)
        self.offered.append(letter)
        if not self.replies:
            self.accepted.append(letter)
            return "250 OK"
        if (reply := self.replies.popleft()) == DROP:
            server.transport.abort()
        return reply


def check_login(server, session, envelope, mechanism, login):
    if (login.login.decode(), login.password.decode()) == (USER, PASSWORD):
        return AuthResult(success=True)
    quoting = f"535 5.7.8 {login.password.decode()} is not the password"
    return AuthResult(success=False, handled=False, message=quoting)


@contextmanager
def smtp_server(implicit_tls=None, **options):
    """Not aiosmtpd's Controller, which cannot be given a port that is already bound."""
    mailbox, ready = Mailbox(), threading.Event()
    listener = socket.create_server(("127.0.0.1", 0))
    mailbox.port = listener.getsockname()[1]
    loop, stop = asyncio.new_event_loop(), asyncio.Event()

    def connection():
        mailbox.connections.append(SMTP(mailbox, hostname="localhost", loop=loop, **options))
        return mailbox.connections[-1]

    async def hang_up():
        for each in mailbox.connections:
            if each.transport:
                each.transport.abort()
        await asyncio.sleep(0.01)

    async def serve():
        server = await loop.create_server(connection, sock=listener, ssl=implicit_tls)
        ready.set()
        await stop.wait()
        server.close()
        await hang_up()

    mailbox.hang_up = lambda: asyncio.run_coroutine_threadsafe(hang_up(), loop).result()
    thread = threading.Thread(target=loop.run_until_complete, args=[serve()], daemon=True)
    thread.start()
    ready.wait()
    try:
        yield mailbox
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
        loop.close()


class Request(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes


class Receiver(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.replies = defaultdict(deque)
        """By path, for the next requests: a status and headers, DROP, HANG or DRIP."""
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.requests.append(Request(self.path, headers, body))
        replies = self.server.replies[self.path]
        reply = replies.popleft() if replies else (200, {})
        if reply == HANG:
            self.server.closing.wait()
        elif reply == DRIP:
            with suppress(OSError):
                self.wfile.write(b"HTTP/1.1 200 OK\r\nx-endless: ")
                while not self.server.closing.wait(0.05):
                    self.wfile.write(b"x")
        elif reply != DROP:
            self.send_response(reply[0])
            for name, value in {"content-length": "0", **reply[1]}.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def http_server(tls=None):
    with Receiver() as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
