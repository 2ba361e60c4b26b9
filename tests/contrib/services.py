"""Real servers and workers on loopback, for the length of a block."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

from tests.support.helpers import eventually
from tests.support.postgres import free_port


@contextmanager
def process(*command, cwd=None, **env):
    started = subprocess.Popen(command, cwd=cwd, env=os.environ | env)
    try:
        yield started
    finally:
        started.kill()
        started.wait()


def wait_for_port(server, port):
    def is_listening():
        assert server.poll() is None, "the server exited"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    eventually(is_listening, 90)


@contextmanager
def redis(folder, port=None):
    port = port or free_port()
    options = ["--bind", "127.0.0.1", "--port", str(port), "--save", "", "--loglevel", "warning"]
    with process("redis-server", *options, cwd=folder) as server:
        wait_for_port(server, port)
        yield f"redis://127.0.0.1:{port}/0"


def celery_worker(module, *options, cwd, **env):
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    command = ["-m", "celery", "-A", module, "worker", "--pool", "threads", "-c", "8", *quiet]
    return process(sys.executable, *command, *options, cwd=cwd, **env)
