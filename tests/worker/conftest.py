import pytest

from tests.worker.subject import Notes


@pytest.fixture
def notes(tmp_path):
    return Notes(tmp_path)


@pytest.fixture
def start(spawn, tmp_path):
    """Starts a worker process on the tasks of subject.py."""
    return lambda *options, lease=30: spawn(
        "tests.worker.subject:app", *options, NOTES=tmp_path, LEASE=lease
    )
