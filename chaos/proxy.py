"""A loopback TCP proxy that cuts and stalls connections, and loses the replies to commits."""

import selectors
import socket
import threading
import time
from contextlib import suppress
from urllib.parse import urlsplit

_SILENT_SECONDS = 20


class Proxy:
    def __init__(self, url):
        parts = urlsplit(url)
        self._target = (parts.hostname, parts.port or 5432)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=200)
        user, at, _ = parts.netloc.rpartition("@")
        port = self._listener.getsockname()[1]
        self.url = parts._replace(netloc=f"{user}{at}127.0.0.1:{port}").geturl()
        self.replies_to_lose = 0
        """So many commits will reach the server, and their callers never hear of it."""
        self._clients = set()
        self._silenced = set()
        self._is_open = threading.Event()

    def __enter__(self):
        self._is_open.set()
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()

    def cut(self):
        for client in list(self._clients):
            _hang_up(client)

    def stall(self):
        """Open connections go silent for good, at both ends. New ones wait for `resume`."""
        self._is_open.clear()
        self._silenced.update(list(self._clients))

    def resume(self):
        self._is_open.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        self._is_open.wait()
        self._clients.add(client)
        with suppress(OSError), client, socket.create_connection(self._target) as server:
            self._relay(client, server)
        self._clients.discard(client)
        self._silenced.discard(client)

    def _relay(self, client, server):
        loses_reply = False
        with selectors.DefaultSelector() as ends:
            for source, sink in ((client, server), (server, client)):
                source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ends.register(source, selectors.EVENT_READ, sink)
            while True:
                for end, _ in ends.select():
                    data = end.fileobj.recv(1 << 18)
                    if client in self._silenced:
                        time.sleep(_SILENT_SECONDS)
                        return
                    if not data or (loses_reply and end.fileobj is server):
                        return
                    if self.replies_to_lose > 0 and end.fileobj is client and b"COMMIT\0" in data:
                        self.replies_to_lose -= 1
                        loses_reply = True
                    end.data.sendall(data)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
