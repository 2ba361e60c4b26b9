"""`kalends web` and `kalends demo`, as real processes."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from itertools import takewhile

import httpx
import pytest
from click.testing import CliRunner

from kalends import Daily, Schedule
from kalends.cli import main
from kalends.web.standalone import Standalone
from tests.support.helpers import eventually
from tests.web.support import on_sqlite


@pytest.fixture
def start(tmp_path):
    """Gives the process, what it printed, and a client that has no token yet."""

    def start(*arguments, **env):
        command = [sys.executable, "-m", "kalends", *arguments, "--port", "0", "--json"]
        process = subprocess.Popen(
            command, cwd=tmp_path, env=os.environ | env, stdout=subprocess.PIPE
        )
        stack.enter_context(process)
        stack.callback(process.kill)
        lines = iter(process.stdout.readline, b"}\n")
        printed = json.loads(b"".join(takewhile(bool, lines)) + b"}")
        base = printed["url"].partition("?")[0]
        client = httpx.Client(base_url=base, follow_redirects=True, trust_env=False, timeout=60)
        return process, printed, stack.enter_context(client)

    with ExitStack() as stack:
        yield start


@on_sqlite
def test_web_needs_its_token_and_only_reads(url, app, job, start):
    app.schedules.put(Schedule("a", job, Daily("02:00")))
    _, printed, client = start("web", "--url", url)
    assert printed["url"].startswith("http://127.0.0.1:")
    for path in ("/", "/?token=guess", "/api/schedules", "/openapi.json"):
        refused = client.get(path)
        assert (refused.status_code, refused.headers["cache-control"]) == (401, "no-store")
    assert client.get("/", headers={"authorization": "Bearer å".encode()}).status_code == 401

    assert "token" not in str(client.get(printed["url"]).url)
    assert client.get("/api/schedules/a").json()["status"] == "active"
    assert client.post("/api/schedules/a/pause").status_code == 403
    assert client.get(printed["url"], headers={"host": "rebound.test"}).status_code == 400


@on_sqlite
def test_web_allows_changes_when_told(url, app, job, start, tmp_path):
    app.schedules.put(Schedule("a", job, Daily("02:00")))
    (tmp_path / "jobs.py").write_text("import kalends\napp = kalends.Scheduler()\n")
    token = "a-token-of-our-own"
    *_, client = start(
        "web", "jobs:app", "--allow-changes", KALENDS_URL=url, KALENDS_WEB_TOKEN=token
    )
    client.post("/api/schedules/a/pause", headers={"authorization": f"Bearer {token}"})
    assert app.schedules.get("a").status == "paused"


@on_sqlite
def test_web_refuses_a_taken_port_and_a_weak_token(url, app):
    app.now()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        arguments = ["web", "--url", url, "--port", str(taken.getsockname()[1])]
        assert "cannot listen on port" in CliRunner().invoke(main, arguments).output
        weak = CliRunner(env={"KALENDS_WEB_TOKEN": ""}).invoke(main, arguments)
        assert "at least 16 characters" in weak.output


@on_sqlite
def test_an_answers_body_is_not_held_back_for_an_acknowledgement(app):
    server = Standalone(app, port=0, who="tests", allow_changes=False)
    with (
        server._socket as listener,
        socket.create_connection(listener.getsockname()),
        listener.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


@on_sqlite
def test_a_stalled_request_does_not_keep_web_from_stopping(url, app, start):
    app.runs.count()
    process, printed, client = start("web", "--url", url)
    client.get(printed["url"])
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as stalled:
        stalled.sendall(b"POST /api/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n")
        client.get("/api/runs").raise_for_status()
        process.terminate()
        assert process.wait(60) == 0


def test_the_demo_leaves_nothing_when_its_terminal_closes_as_it_starts(tmp_path):
    command = [sys.executable, "-m", "kalends", "demo", "--port", "0"]
    heeds_hangups = partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=env, preexec_fn=heeds_hangups) as process:
        eventually(lambda: list(tmp_path.glob("*/demo.db")))
        process.send_signal(signal.SIGHUP)
    assert list(tmp_path.iterdir()) == []


def test_the_demo_has_a_past_and_a_present_and_leaves_nothing(start, tmp_path):
    process, printed, client = start("demo", TMPDIR=str(tmp_path))
    assert "Overview" in client.get(printed["url"]).text

    def listed(path):
        return client.get(f"/api/{path}").json()

    for outcome in ("produced", "skipped", "deferred", "halted"):
        assert listed(f"history?outcome={outcome}")
    assert listed("runs?state=failed")
    assert {each["state"] for each in listed("deliveries")} >= {"delivered", "failed", "suppressed"}
    for each in listed("schedules"):
        assert client.get("/schedule", params={"key": each["key"]}).status_code == 200
    run = client.post("/api/schedules/heartbeat/trigger").json()
    eventually(lambda: listed(f"runs/{run['id']}")["state"] == "succeeded")

    process.send_signal(signal.SIGTERM)
    assert process.wait(60) == 0
    assert list(tmp_path.iterdir()) == []
