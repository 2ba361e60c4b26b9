import pytest
from celery import Celery

from kalends.contrib.celery import clusters
from kalends.operations import core


@pytest.fixture(autouse=True)
def _keep_celery_from_other_tests(monkeypatch):
    monkeypatch.setattr(core, "_extensions", list(core._extensions))
    monkeypatch.setattr(clusters, "_clusters", {})


@pytest.fixture
def make_celery():
    made = []

    def make(name="shop", broker="memory://", backend=None, **settings):
        made.append(Celery(name, broker=broker, backend=backend, set_as_current=False))
        made[-1].conf.update(settings)
        return made[-1]

    yield make
    for each in made:
        each.close()
