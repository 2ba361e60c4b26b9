"""Django is configured only in subprocesses, as other tests configure it in this one."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.contrib import services

collect_ignore = ["project", *([] if find_spec("django.tasks") else ["test_tasks_backend.py"])]


class Project:
    def __init__(self, folder, url):
        self.folder = folder
        self.database = _database(url)
        self.settings = {
            "DATABASES": {"default": self.database},
            "KALENDS": {"SCOPE": "probe.tasks.scope"},
        }

    def manage(self, *arguments, code=0):
        """Run a command to its end, and return all that it printed."""
        ended = subprocess.run(
            [sys.executable, "-m", "django", *arguments],
            cwd=self.folder,
            env=os.environ | self._environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=150,
        )
        assert ended.returncode == code, ended.stdout
        return ended.stdout

    def shell(self, script):
        return self.manage("shell", "-v", "0", "-c", script)

    def worker(self, *options):
        command = [sys.executable, "-m", "django", "kalends", "worker", *options]
        return services.process(*command, cwd=self.folder, **self._environment())

    def _environment(self):
        return {
            "DJANGO_SETTINGS_MODULE": "settings",
            "PYTHONPATH": str(Path(__file__).parent / "project"),
            "PROBE_SETTINGS": json.dumps(self.settings),
        }


def _database(url):
    if url.startswith("sqlite"):
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": url.removeprefix("sqlite:///")}
    parts = urlsplit(url)
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": parts.path[1:],
        "USER": parts.username,
        "PASSWORD": unquote(parts.password or ""),
        "HOST": parts.hostname,
        "PORT": parts.port,
    }


@pytest.fixture
def project(tmp_path, url):
    return Project(tmp_path, url)
