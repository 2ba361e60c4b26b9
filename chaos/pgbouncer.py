"""A throw-away PgBouncer in transaction mode."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.helpers import eventually
from tests.support.postgres import IS_ROOT, free_port

_SETTINGS = """
[databases]
* = host={server.hostname} port={server_port} user={server.username} {password}

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 10
max_client_conn = 500
server_round_robin = 1
server_login_retry = 0.2
"""


class PgBouncer:
    def __init__(self, url):
        self._server = urlsplit(url)
        self._port = free_port()
        netloc = f"{self._server.username}@127.0.0.1:{self._port}"
        self.url = self._server._replace(netloc=netloc).geturl()

    def __enter__(self):
        server = self._server
        self._folder = Path(tempfile.mkdtemp(prefix="kalends-pgbouncer-"))
        (self._folder / "pgbouncer.ini").write_text(
            _SETTINGS.format(
                server=server,
                server_port=server.port or 5432,
                password=f"password={server.password}" if server.password else "",
                port=self._port,
            )
        )
        if IS_ROOT:
            shutil.chown(self._folder, "postgres")
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder)

    def start(self):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        self._process = subprocess.Popen(
            [program or "pgbouncer", "--quiet", "pgbouncer.ini"],
            cwd=self._folder,
            user="postgres" if IS_ROOT else None,
        )
        eventually(self._is_listening)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
