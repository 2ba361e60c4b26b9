"""The processes of a trial. Workers that die are started again, as a supervisor would."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

from chaos.nursery import Nursery
from tests.support.helpers import ROOT

WORKER = ("kalends", "worker", "chaos.worker:app", "--grace", "1")


class Fleet:
    def __init__(self, folder, urls, env):
        """Workers take turns over `urls`, the ways to reach the database."""
        self.workers = []
        self.release = 1
        self.crashes = 0
        """Workers that ended with a traceback, which no fault asks for."""
        self._folder = folder
        self._urls = urls
        self._env = os.environ | {"CHAOS_FOLDER": str(folder)} | env
        self._log = (folder / "processes.log").open("a")
        self._nursery = Nursery(cwd=ROOT, env=self._env, stderr=self._log)
        self._next_env = {}
        self._stopped = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def start(self, size):
        self.workers = [self._worker(place) for place in range(size)]
        self._supervisor.start()

    def stop(self):
        self._stopped.set()
        if self._supervisor.is_alive():
            self._supervisor.join()
        for worker in self.workers:
            worker.kill()
            worker.wait()
        self._nursery.close()
        self._log.close()

    def replace(self, place, **env):
        """Stop a worker gracefully, and start the next in its place with this environment."""
        worker, self._next_env[place] = self.workers[place], env
        worker.terminate()
        worker.wait()

    def signal(self, pid, number):
        for worker in self.workers:
            if worker.pid == pid:
                worker.send_signal(number)

    @contextmanager
    def helper(self, *arguments, **env):
        """Another program beside the workers. It is killed at the end, with all its children."""
        process = self._start(arguments, self._urls[0], env)
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _supervise(self):
        while not self._stopped.wait(0.05):
            for place, worker in enumerate(self.workers):
                if worker.poll() is not None:
                    self.crashes += worker.returncode == 1
                    self.workers[place] = self._worker(place)

    def _worker(self, place):
        env = {"CHAOS_TRAPS": str(self._folder / "traps"), **self._next_env.pop(place, {})}
        return self._start(WORKER, self._urls[place % len(self._urls)], env)

    def _start(self, arguments, url, env):
        arguments = list(map(str, arguments))
        env = env | {"KALENDS_URL": url, "CHAOS_RELEASE": str(self.release)}
        if "LD_PRELOAD" not in env:
            return self._nursery.start(arguments, env)
        return subprocess.Popen(
            [sys.executable, "-m", *arguments],
            cwd=ROOT,
            env=self._env | env,
            stderr=self._log,
            process_group=0,
        )
