import json
import shlex

import pytest
from click.testing import CliRunner

from kalends.cli import main


class Shell:
    """Runs `kalends` in this process, and expects an exit code."""

    def __init__(self, app=None):
        self._app = app

    def __call__(self, line, *more, code=0, input=None):
        arguments = [*shlex.split(line), *map(str, more)]
        result = CliRunner().invoke(
            main, arguments, obj=self._app, input=input, catch_exceptions=False
        )
        assert result.exit_code == code, result.output
        return result

    def text(self, line, *more):
        return self(line, *more).stdout

    def json(self, line, *more, **options):
        return json.loads(self(line, *more, "--json", **options).stdout)

    def error(self, line, *more, code=2, **options):
        result = self(line, *more, code=code, **options)
        assert result.stdout == ""
        return result.stderr


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("KALENDS_URL", raising=False)
    monkeypatch.delenv("KALENDS_APP", raising=False)
    monkeypatch.setenv("LOGNAME", "olga")


@pytest.fixture
def kalends(app, job):
    """The command, on the test's app and clock."""
    return Shell(app)


@pytest.fixture
def bare():
    """The command as a shell starts it, with no app."""
    return Shell()
