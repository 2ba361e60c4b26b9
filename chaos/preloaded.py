"""An application for gunicorn, and its settings: built before the fork, a worker in each child."""

import os
from contextlib import ExitStack, suppress

from chaos import journal
from chaos.worker import app
from kalends import StoreError

wsgi_app = "chaos.preloaded:application"
preload_app = True
workers = 2
control_socket_disable = True

_running = ExitStack()


def application(environ, start_response):
    start_response("204 No Content", [])
    return []


def when_ready(server):
    with suppress(StoreError):
        app.now()  # So that there is a connection for the children to inherit.


def post_fork(server, worker):
    _running.enter_context(app.running(grace=1))
    journal.write("sprung", f"gunicorn-{os.getppid()}", os.getpid())


def worker_exit(server, worker):
    _running.close()
