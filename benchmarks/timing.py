"""What the benchmarks of single features share."""

import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager

from kalends import Scheduler
from tests.support.postgres import Server, scratch_database


@contextmanager
def postgres_server():
    """The server named on the command line, else a throw-away one with durable commits."""
    with ExitStack() as stack:
        given = [each for each in sys.argv[1:] if "://" in each]
        yield given[0] if given else stack.enter_context(Server("max_connections=200")).url


@contextmanager
def scratch_url(server):
    """An empty database on a PostgreSQL server or, with None, in SQLite."""
    if server:
        with scratch_database(server) as url:
            yield url
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/bench.db"


@contextmanager
def scratch_app(server, **options):
    with scratch_url(server) as url, closing(Scheduler(url, **options)) as app:
        app.runs.count()
        yield app


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def wait_until(condition, pause=0.005):
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            sys.exit("the work never finished")
        time.sleep(pause)


def run_cases(cases):
    """Run each case (those named on the command line, if any are) on both stores."""
    named = [each for each in sys.argv[1:] if "://" not in each]
    with postgres_server() as server:
        for case in cases:
            if not named or case.__name__ in named:
                for store, where in (("SQLite", None), ("PostgreSQL", server)):
                    for label, value in case(where):
                        print(f"{store:<11}{label:<66}{value}", flush=True)
