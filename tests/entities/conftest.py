import pytest

from tests.entities.books import KINDS, create_tables, forget_django_connection, register


@pytest.fixture(params=KINDS)
def kind(request):
    yield request.param
    if request.param == "django":
        forget_django_connection()


@pytest.fixture
def bills(app, kind, url):
    """The entity, of each kind on each store."""
    create_tables(url)
    return register(app, kind, url)
