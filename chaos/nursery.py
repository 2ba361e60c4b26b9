"""Starting Python programs by forking a process that has already done their imports.

A trial kills hundreds of workers, and would otherwise spend most of its time importing.
"""

import json
import os
import queue
import runpy
import select
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module

_IMPORTS = (
    "kalends.cli.worker",
    "kalends.db.postgres",
    "kalends.db.sqlite",
)


class Child:
    """As much of a Popen as a trial needs. It leads a process group."""

    def __init__(self, pid):
        self.pid = pid
        self.returncode = None
        self.has_ended = threading.Event()

    def poll(self):
        return self.returncode

    def wait(self):
        self.has_ended.wait()

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class Nursery:
    def __init__(self, **options):
        """The options are Popen's, and hold for every child."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 1, "text": True}
        self._process = subprocess.Popen([sys.executable, "-m", __name__], **pipes, **options)
        self._born = queue.SimpleQueue()
        self._lock = threading.Lock()
        threading.Thread(target=self._follow, daemon=True).start()

    def start(self, arguments, env):
        """As `python -m` with these arguments, and these additions to the environment."""
        with self._lock:
            print(json.dumps([arguments, env]), file=self._process.stdin)
            return self._born.get(timeout=300)

    def close(self):
        self._process.stdin.close()
        self._process.wait()

    def _follow(self):
        children = {}
        with self._process.stdout as lines:
            for pid, code in map(json.loads, lines):
                if code is None:
                    self._born.put(children.setdefault(pid, Child(pid)))
                else:
                    children[pid].returncode = code
                    children.pop(pid).has_ended.set()


def _serve():
    """Returns a request, in the child that is to carry it out."""
    children = set()
    while True:
        if select.select([sys.stdin], [], [], 0.02)[0]:
            if not (request := sys.stdin.readline()):  # The trial is over, or was killed.
                for pid in children:
                    os.killpg(pid, signal.SIGKILL)
                sys.exit()
            if (pid := os.fork()) == 0:
                os.setpgid(0, 0)
                return json.loads(request)
            os.setpgid(pid, pid)
            children.add(pid)
            print(json.dumps([pid, None]), flush=True)
        while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            children.remove(ended[0])
            print(json.dumps([ended[0], os.waitstatus_to_exitcode(ended[1])]), flush=True)


if __name__ == "__main__":
    for name in _IMPORTS:
        import_module(name)
    import_module("pydantic").create_model("Warm", number=(int, 0))
    sys.argv, env = _serve()
    os.environ.update(env)
    os.dup2(2, 1)
    runpy.run_module(sys.argv[0], run_name="__main__")
