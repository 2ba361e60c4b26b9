import json
import os
import pty
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import click
import pytest

from kalends import Daily, Schedule, Scheduler, Target
from kalends.cli import main
from tests.support.helpers import sql

HOSTILE = "[bold red]x[/]\x1b[2J\x1b]0;t\x07\x9b31m\r\u202e"
SPELLED = r"[bold red]x[/]\x1b[2J\x1b]0;t\x07\x9b31m\r\u202e"

APP = """
from kalends import Scheduler
app = Scheduler({})
@app.task
def send(account: int): ...
"""


def leaves(group=main, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from leaves(command, (*path, name))
        else:
            yield " ".join((*path, name))


@pytest.fixture
def module(tmp_path):
    """Writes the application's module, and forgets that it was imported."""
    yield lambda source: (tmp_path / "shop.py").write_text(source)
    sys.modules.pop("shop", None)


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"}
    process = subprocess.Popen(
        [sys.executable, "-m", "kalends", *arguments],
        stdout=theirs,
        stderr=theirs,
        env=environment | {"TERM": "xterm", "COLUMNS": "250"},
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            shown += chunk
    assert process.wait() == 0, shown
    return shown.decode()


def test_version(bare):
    assert bare.text("--version") == f"kalends {version('kalends')}\n"


def test_every_command_has_an_example_and_json(bare):
    for command in leaves():
        text = bare.text(f"{command} --help")
        assert "Example" in text and "--json" in text, command


@pytest.mark.parametrize("arguments", [["--help"], ["next", "@daily"]])
def test_help_and_next_import_no_web_or_database_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "kalends", *arguments]
    trace = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.splitlines()}
    assert "click" in imported
    heavy = {"sqlite3", "psycopg", "sqlalchemy", "django", "fastapi", "uvicorn", "pydantic"}
    assert not imported & heavy


def test_a_mistyped_command_gets_a_suggestion(bare):
    assert "did you mean 'schedules'?" in bare.error("shedules list")
    assert "did you mean 'retry'?" in bare.error("runs retyr 1")


@pytest.mark.parametrize(
    "line",
    [
        "schedules list",
        "schedules export",
        "schedules pause x",
        "runs get 1",
        "holidays list",
        "why x now",
        "health",
    ],
)
def test_only_a_command_that_adds_something_makes_a_database(bare, module, line):
    module(APP.format(""))
    assert "there is no database at" in bare.error(line, code=5)
    assert not Path("kalends.db").exists()


def test_a_database_with_no_tables_is_refused_and_left_so(bare, url):
    sql(url, "CREATE TABLE theirs (id integer)")
    assert "has no Kalends tables" in bare.error("schedules list --url", url, code=5)
    assert bare.json("migrate --url", url)["from_version"] == 0


@pytest.mark.parametrize(
    ("sink", "encoding", "cause"),
    [("/dev/full", "utf-8", "No space left"), (os.devnull, "latin-1", "can't encode")],
)
def test_output_that_cannot_be_written_gets_a_sentence(sqlite_url, bare, sink, encoding, cause):
    bare("runs add job --key 請求 --url", sqlite_url)
    command = [sys.executable, "-m", "kalends", "runs", "list", "--url", sqlite_url]
    env = os.environ | {"PYTHONIOENCODING": encoding}
    with open(sink, "w") as out:
        done = subprocess.run(command, env=env, stdout=out, stderr=subprocess.PIPE, text=True)
    assert done.returncode and cause in done.stderr and "Traceback" not in done.stderr


def test_check_warns_of_a_missing_file_and_does_not_make_it(bare, module):
    module(APP.format(""))
    assert "has no Kalends tables" in bare("check shop:app --strict", code=1).stdout
    assert not Path("kalends.db").exists()


def test_the_database_is_named_anywhere_on_the_line_or_in_the_environment(bare, url, monkeypatch):
    assert "not checked" in bare("runs add send --url", url).stderr
    assert bare.text(f"--url {url} runs count") == "1\n"
    assert bare.text(f"runs --url {url} count") == "1\n"
    monkeypatch.setenv("KALENDS_URL", url)
    assert json.loads(bare.text("--json runs count")) == {"count": 1}


def test_an_app_checks_arguments_and_takes_the_url(bare, module, monkeypatch):
    module(APP.format(""))
    monkeypatch.setenv("KALENDS_APP", "shop:app")
    added = bare("runs add send --arg account=7 --url sqlite:///other.db")
    assert "not checked" not in added.stderr
    assert Path("other.db").exists() and not Path("kalends.db").exists()
    assert "KALENDS_URL" not in os.environ
    assert "did you mean 'account'?" in bare.error("runs add send --arg acount=7")
    assert "did you mean 'send'?" in bare.error("runs add sned")


def test_a_url_that_the_app_would_ignore_is_refused(bare, module):
    module(APP.format("'sqlite:///own.db'"))
    assert "names its own database" in bare.error("runs count --app shop --url sqlite:///b.db")


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        ("shopp:app", "did you mean 'shop'?"),
        ("shop:scheduler", "does not exist; did you mean shop:app?"),
        ("shop.py:send", "is a Task, not a Scheduler"),
        (".shop:app", "is not module:app"),
        ("", "name the application as module:app"),
    ],
)
def test_a_wrong_reference_gets_a_sentence(bare, module, reference, words):
    module(APP.format(""))
    assert words in bare.error("worker", reference)


def test_a_module_that_fails_to_import_shows_its_own_frames_only(bare, module):
    module("import not_installed_here\n")
    error = bare.error("check shop:app")
    assert 'shop.py", line 1' in error and "not_installed_here" in error
    assert error.count("File ") == 1


def test_errors_are_json_with_json(kalends):
    missing = json.loads(kalends.error("runs get 9 --json", code=3))
    assert missing == {"error": "NotFound", "message": "no run has the id or key 9"}
    assert json.loads(kalends.error("runs get --json"))["error"] == "UsageError"


def test_a_database_that_is_down_gets_a_sentence_without_the_password(bare):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"postgresql://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/shop"
        error = bare.error("health --url", url, code=5)
    assert "127.0.0.1" in error and "hunter2" not in error


def test_markup_and_escapes_stay_text(kalends, app):
    @app.task(attempts=1)
    def fail(text: str):
        raise ValueError(text)

    app.schedules.put(Schedule(HOSTILE, fail.bind(text=HOSTILE), Daily("02:00"), name=HOSTILE))
    app.holidays.add("days", "2027-12-24", HOSTILE)
    outputs = [
        kalends.text("schedules trigger", HOSTILE),
        kalends.text("schedules pause", HOSTILE, "--reason", HOSTILE),
    ]
    app.settle()
    for line in ("list", "history"):
        outputs.append(kalends.text(f"schedules {line}"))
    for line in ("get", "changes"):
        outputs.append(kalends.text(f"schedules {line}", HOSTILE))
    outputs += map(kalends.text, ("runs list", "runs get 1", "holidays dates days"))
    outputs.append(kalends.text("why", HOSTILE, "tomorrow"))

    assert all(SPELLED in output for output in outputs)
    outputs += map(
        kalends.text, ("schedules export", "schedules export --json", "runs list --json")
    )
    assert not set("".join(outputs)) & set("\x1b\x07\x9b\r\u202e")


def test_a_terminal_gets_a_table_and_colour_but_not_the_keys_escapes(sqlite_url, bare):
    app = Scheduler(sqlite_url)
    app.schedules.put(Schedule(HOSTILE, Target("send"), Daily("02:00")))
    app.close()

    shown = on_a_terminal("schedules", "list", "--url", sqlite_url)

    assert "─" in shown and "\x1b[32mactive" in shown
    assert SPELLED in shown and "\x1b[2J" not in shown
    assert "─" not in bare.text("schedules list --url", sqlite_url)
    assert "Exporting" in on_a_terminal("schedules", "export", "--url", sqlite_url)
