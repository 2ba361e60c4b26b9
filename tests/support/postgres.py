"""A throw-away PostgreSQL server, started from the installed binaries."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def binaries():
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda p: float(p.parent.name))
    found = shutil.which(
        "pg_ctl", path=os.pathsep.join([*map(str, debian[::-1]), os.environ["PATH"]])
    )
    if not found:
        raise RuntimeError("install PostgreSQL, or set KALENDS_TEST_POSTGRES to a server's URL")
    return Path(found).resolve().parent


class Server:
    """PostgreSQL refuses to run as root, so root runs it as the `postgres` user."""

    def __init__(self, *settings, env=None):
        self.folder = Path(tempfile.mkdtemp(prefix="kalends-pg-"))
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self.env = env or {}
        self._options = [f"-p {self.port}", f"-k {self.folder}", *(f"-c {s}" for s in settings)]

    def __enter__(self):
        if IS_ROOT:
            shutil.chown(self.folder, "postgres")
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self._run("pg_ctl", "stop", "-m", "immediate", check=False)
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", "server.log", "-o", " ".join(self._options))

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def _run(self, program, *arguments, check=True):
        subprocess.run(
            [binaries() / program, "-D", "data", *arguments],
            cwd=self.folder,
            user="postgres" if IS_ROOT else None,
            env=os.environ | self.env,
            stdout=subprocess.DEVNULL,
            check=check,
        )


@contextmanager
def scratch_database(server_url):
    """The URL of an empty database that is dropped afterwards."""
    name = f"kalends_{uuid.uuid4().hex}"
    with psycopg.connect(server_url, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
    try:
        yield urlsplit(server_url)._replace(path=f"/{name}").geturl()
    finally:
        with psycopg.connect(server_url, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
