"""Sending one run's Celery task, and following it to its end."""

import json
import logging
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from celery import Celery, states
from celery.app.backends import by_url
from celery.backends.base import DisabledBackend
from celery.backends.rpc import RPCBackend
from kombu.utils.json import loads

from kalends.tasks.context import Context
from kalends.tasks.signals import Fail, Wait

log = logging.getLogger("kalends.celery")

_TASK_IDS = uuid.UUID("6f1b0c52-58a4-4c0b-9a53-0d7c3c1f7e21")
_SOONEST, _LATEST = timedelta(seconds=0.25), timedelta(seconds=15)


def task_id_for(ctx: Context, task: str) -> str:
    """The same whenever this work is sent."""
    # A run's key can come back while the backend still holds the earlier result.
    occasion = ctx.run_id if ctx.slot is None else ctx.slot.isoformat()
    return str(uuid.uuid5(_TASK_IDS, json.dumps([task, ctx.idempotency_key, occasion])))


def shared_backend(celery_app: Celery) -> Any:
    """The class of the app's result backend, if any process can read results from it."""
    url = celery_app.backend_cls or celery_app.conf.result_backend
    backend = by_url(url, celery_app.loader)[0]  # type: ignore[index]
    return None if issubclass(backend, DisabledBackend | RPCBackend) else backend


@dataclass(frozen=True)
class Handover:
    celery_app: Celery
    task: str
    task_id: str
    wait: float | None

    def send(
        self, args: list[Any], kwargs: dict[str, Any], options: dict[str, Any], *, may_be_sent: bool
    ) -> None:
        """`may_be_sent` says that a worker died with this run, perhaps just after sending it."""
        args, kwargs, options = loads(json.dumps([args, kwargs, options]))
        app = self.celery_app
        signature = app.signature(self.task, args, kwargs, options)
        if app.conf.task_always_eager and self.task in app.tasks:
            result = signature.apply_async(task_id=self.task_id)
            self._conclude(result.state, result.result, result.traceback)
        elif not self._leaves_result(options):
            signature.apply_async(task_id=self.task_id)
        else:
            is_known = app.backend.get_task_meta(self.task_id, False)["status"] != states.PENDING
            if is_known and not may_be_sent:  # From before a retry by hand, or another database.
                app.backend.forget(self.task_id)
            if not (is_known and may_be_sent):
                signature.apply_async(task_id=self.task_id, ignore_result=False)
            raise Wait(recheck=_SOONEST)

    def look_in(self, waited: timedelta) -> None:
        """End the run as its task ended, or go on waiting. Never sends."""
        try:
            meta = self.celery_app.backend.get_task_meta(self.task_id, cache=False)
        except Exception as error:
            # The backend's outage says nothing about the task, so it spends no attempt.
            log.warning("Cannot read the result of Celery task %s: %r", self.task_id, error)
            meta = {"status": f"unreadable ({type(error).__name__})"}
        if meta["status"] in states.READY_STATES:
            self._conclude(meta["status"], meta.get("result"), meta.get("traceback"))
        elif self.wait is not None and waited.total_seconds() >= self.wait:
            raise Fail(
                f"{self} is still {meta['status']} after {timedelta(seconds=self.wait)}: it was "
                "lost, its result was ignored or has expired, or it needs a longer wait="
            )
        else:
            raise Wait(recheck=min(max(waited / 10, _SOONEST), _LATEST))

    def _leaves_result(self, options: dict[str, Any]) -> bool:
        app = self.celery_app
        known = app.tasks.get(self.task)
        by_default = known.ignore_result if known else app.conf.task_ignore_result
        is_ignored = options.get("ignore_result", by_default)
        return self.wait is not None and not is_ignored and shared_backend(app) is not None

    def _conclude(self, state: str, result: object, traceback: object) -> None:
        if state != states.SUCCESS:
            failure = Fail(f"{self} ended {state}: {result!r:.500}")
            if traceback:
                failure.add_note(str(traceback))
            raise failure

    def __str__(self) -> str:
        return f"Celery task {self.task}[{self.task_id}]"
