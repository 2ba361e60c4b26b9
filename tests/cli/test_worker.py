import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from kalends import Scheduler, Target
from tests.support.helpers import eventually

APP = """
import pathlib, time
from kalends import Context, Scheduler

app = Scheduler(lease=20)

@app.task
def held(ctx: Context):
    while not pathlib.Path("go").exists():
        if ctx.cancelled:
            raise RuntimeError("told to stop")
        time.sleep(0.02)

@app.task(attempts=1)
def fail():
    raise ValueError("one\\n2027 INFO forged \\x1b[2J")
"""

KALENDS = ("-m", "kalends", "worker", "shop:app")
EMBEDDED = ("-c", "import shop, kalends.cli; kalends.cli.main.main(obj=shop.app)", "worker")


@pytest.fixture
def client(sqlite_url):
    app = Scheduler(sqlite_url)
    yield app
    app.close()


@pytest.fixture
def start(sqlite_url):
    """Starts a worker in a process group of its own, with its log in the file `log`."""
    Path("shop.py").write_text(APP)
    started = []

    def start(*options, command=KALENDS):
        with open("log", "w") as log:
            started.append(
                subprocess.Popen(
                    [sys.executable, *command, *options],
                    env=os.environ | {"KALENDS_URL": sqlite_url},
                    stderr=log,
                    start_new_session=True,
                )
            )
        return started[-1]

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def log():
    return Path("log").read_text()


def pids(client, count):
    eventually(lambda: len(client.workers()) == count and log().count("Worker started") == count)
    return [worker.pid for worker in client.workers()]


def is_gone(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] in (b"", b"Z")


def hold_a_run(client):
    run = client.runs.add(Target("held"))
    eventually(lambda: client.runs.get(run).state == "running")
    return run


@pytest.mark.parametrize("as_json", [False, True])
def test_the_log_holds_a_traceback_as_text(start, client, as_json):
    client.runs.add(Target("fail"))
    worker = start("--log-level", "warning", *["--json"] * as_json)
    eventually(lambda: "forged" in log())
    worker.terminate()

    assert worker.wait() == 0
    assert "\x1b" not in log() and "\n2027 INFO" not in log() and "Worker started" not in log()
    if as_json:
        [entry] = map(json.loads, log().splitlines())
        assert (entry["level"], entry["pid"]) == ("error", worker.pid)
        assert entry["traceback"].endswith("forged \x1b[2J")


@pytest.mark.parametrize("command", [KALENDS, EMBEDDED], ids=["command", "embedded"])
def test_a_dead_child_is_replaced(start, client, command):
    parent = start("--processes", "2", command=command)
    victim, _ = pids(client, 2)
    os.kill(victim, signal.SIGKILL)
    children = pids(client, 3)
    assert f"Worker process {victim} was killed by signal 9" in log()

    parent.terminate()
    assert parent.wait() == 0
    assert all(map(is_gone, children))


def test_a_signal_to_the_whole_group_leaves_handlers_their_grace(start, client):
    parent = start("--processes", "2", "--grace", "2m")
    pids(client, 2)
    run = hold_a_run(client)
    os.killpg(parent.pid, signal.SIGTERM)
    eventually(lambda: "Worker stopped" in log())
    with pytest.raises(subprocess.TimeoutExpired):
        parent.wait(timeout=1)
    Path("go").touch()

    assert parent.wait() == 0
    assert client.runs.get(run).state == "succeeded"


def test_a_second_signal_hands_runs_back(start, client):
    parent = start("--processes", "2", "--grace", "10m")
    pids(client, 2)
    run = hold_a_run(client)
    parent.terminate()
    eventually(lambda: "Worker stopped" in log())
    parent.send_signal(signal.SIGINT)

    assert parent.wait(timeout=60) == 0
    handed_back = client.runs.get(run)
    assert (handed_back.state, handed_back.errors) == ("scheduled", [])


def test_children_stop_when_the_parent_is_killed(start, client):
    parent = start("--processes", "2")
    children = pids(client, 2)
    parent.kill()
    eventually(lambda: all(map(is_gone, children)))
    assert log().count("Worker stopped") == 2


def test_a_mistake_is_told_once_and_ends_the_command(start):
    assert start("--processes", "3", "--queues", "defualt").wait() == 2
    assert log() == "Error: no task is in the queue 'defualt'; did you mean 'default'?\n"
