import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from kalends.web import create_app
from tests.web.support import PREFIX, allow_everything


@pytest.fixture
def site(app, job):
    """An application's own site, with the dashboard mounted, and one person who may do anything."""
    allow_everything(app)
    site = FastAPI()
    site.mount(PREFIX, create_app(app, user=lambda request: "ada"))
    return site


@pytest.fixture
def client(site):
    with TestClient(site, base_url=f"http://testserver{PREFIX}") as client:
        yield client
