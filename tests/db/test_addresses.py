import traceback

import pytest

from kalends import InvalidInput, KalendsError, Scheduler, StoreError
from kalends.db.address import parse_url
from tests.support.postgres import free_port


@pytest.mark.parametrize(
    "scheme", ["postgres", "postgresql+psycopg", "postgresql+asyncpg", "PostgreSQL+psycopg2"]
)
def test_other_spellings_of_postgresql_connect(postgres_url, scheme):
    app = Scheduler(scheme + postgres_url[postgres_url.index(":") :])
    assert app.runs.count() == 0
    app.close()


@pytest.mark.parametrize(
    "spelling",
    ["sqlite:///a b.db", "sqlite:///{}/a b.db", "sqlite+aiosqlite:///./a b.db?timeout=5"],
)
def test_spellings_of_a_file(tmp_path, monkeypatch, spelling):
    monkeypatch.chdir(tmp_path)
    app = Scheduler(spelling.format(tmp_path))
    assert not (tmp_path / "a b.db").exists()
    monkeypatch.chdir("/")
    app.runs.count()
    app.close()
    assert (tmp_path / "a b.db").exists()


def test_the_argument_comes_before_the_environment_and_that_before_the_default(monkeypatch):
    monkeypatch.setenv("KALENDS_URL", "sqlite:////from/environment.db")
    assert parse_url("sqlite:////given.db").location == "/given.db"
    assert parse_url(None).location == "/from/environment.db"
    monkeypatch.delenv("KALENDS_URL")
    assert parse_url(None).location.endswith("/kalends.db")


@pytest.mark.parametrize(
    "text", ["", "kalends.db", "mysql://localhost/db", "sqlite://", "sqlite:///:memory:", 7]
)
def test_what_names_no_database_is_refused(text):
    with pytest.raises(InvalidInput, match="sqlite:///"):
        Scheduler(text)


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:hunter2@127.0.0.1:{}/db",
        "postgresql://me:hun%40ter2@127.0.0.1:{}/db",
        "postgresql://me:hunter2%zz@127.0.0.1:{}/db",
        "postgresql://me:x?hunter2@127.0.0.1:{}/db",
        "postgresql://me:hunter2 x@127.0.0.1:{}/db",
        "postgresql://127.0.0.1:{}/db?password=hunter2",
        "postgresql://127.0.0.1:{}/db?sslpassword=hunter2&password=hunter2%zz",
        "postgresql://127.0.0.1:{}/db?sslpassword=other&password=hunter2%zz",
        "postgresql://me:hunter2@127.0.0.1:{}/db?nonsense=1",
        "postgresql://me@corp:hunter2@127.0.0.1:{}/db?nonsense=1",
        "postgresql://me:hunter2@[127.0.0.1:{}/db",
        "postgresql:/me:hunter2@127.0.0.1:{}/db",
        "mysql://me:hunter2@127.0.0.1:{}/db",
        "host=127.0.0.1 port={} password=hunter2",
    ],
)
def test_an_error_names_the_server_and_never_the_password(form):
    port = free_port()
    text = form.format(port)
    with pytest.raises(KalendsError) as caught:
        Scheduler(text).runs.count()
    assert str(port) in str(caught.value)
    assert "ter2" not in "".join(traceback.format_exception(caught.value))


def test_a_file_that_cannot_be_used_is_named(tmp_path):
    (tmp_path / "notes.txt").write_text("not a database, " * 100)
    for name, cause in (("missing/k.db", "folder exists"), ("notes.txt", "not a database")):
        with pytest.raises(StoreError, match=f"{name}.*{cause}"):
            Scheduler(f"sqlite:///{tmp_path}/{name}").runs.count()
