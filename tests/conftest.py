import os

import pytest

from kalends import Context, Scheduler
from kalends.testing import Clock
from tests.support.helpers import START, start_worker
from tests.support.postgres import Server, scratch_database


@pytest.fixture(scope="session")
def postgres_server():
    if url := os.environ.get("KALENDS_TEST_POSTGRES"):
        yield url
        return
    with Server("fsync=off", "max_connections=300") as server:
        yield server.url


@pytest.fixture
def postgres_url(postgres_server):
    with scratch_database(postgres_server) as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/kalends.db"


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    """An empty database: a test that uses it runs once on each store."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def clock():
    return Clock(START)


@pytest.fixture
def make_app(url, clock):
    """Makes apps that share the database and, unless told otherwise, the test clock."""
    apps = []

    def make(**options):
        apps.append(Scheduler(url, **{"clock": clock, **options}))
        return apps[-1]

    yield make
    for app in apps:
        app.close()


@pytest.fixture
def app(make_app):
    return make_app()


@pytest.fixture
def live_app(make_app):
    """An app on the real clock."""
    return make_app(clock=None)


@pytest.fixture
def seen():
    """The context of each call of `job`."""
    return []


@pytest.fixture
def job(app, seen):
    @app.task
    def job(ctx: Context, n: int = 0):
        seen.append(ctx)

    return job


@pytest.fixture
def spawn(url):
    """Starts worker processes, and kills them when the test ends."""
    processes = []

    def start(reference, *options, **env):
        processes.append(start_worker(reference, url, *options, **env))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()
