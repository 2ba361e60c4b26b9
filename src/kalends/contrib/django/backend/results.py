"""A run as a `django.tasks` result."""

# Task and TaskResult are generic only in their stubs.
from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.tasks import Task, TaskResult, TaskResultStatus
from django.tasks.base import TaskError
from django.utils import timezone

from kalends.contrib.django.connections import tidy_connections
from kalends.contrib.django.models import ReturnValue
from kalends.contrib.django.scheduler import project_scheduler
from kalends.db.database import Database
from kalends.model.runs import AttemptError, Run, State

_PRUNE_BATCH = 500
_STATUSES = {
    State.SCHEDULED: TaskResultStatus.READY,
    State.RUNNING: TaskResultStatus.RUNNING,
    State.WAITING: TaskResultStatus.RUNNING,
    State.SUCCEEDED: TaskResultStatus.SUCCESSFUL,
}


def result_of(run: Run, task: Task[..., Any]) -> TaskResult[Any, Any]:
    result: TaskResult[..., Any] = TaskResult(
        task=task,
        id=str(run.id),
        status=_STATUSES.get(run.state, TaskResultStatus.FAILED),
        enqueued_at=_for_django(run.created_at),
        started_at=_for_django(run.started_at),
        last_attempted_at=_for_django(run.started_at),
        finished_at=_for_django(run.finished_at),
        args=run.arguments["args"],
        kwargs=run.arguments["kwargs"],
        backend=task.backend,
        errors=[_task_error(error) for error in run.errors],
        # Django counts attempts by this list. A run does not keep which workers made them.
        worker_ids=["kalends"] * run.attempts,
    )
    if run.state is not State.SUCCEEDED:
        return result
    return returning(result, _values().filter(pk=run.id).values_list("value", flat=True).first())


def returning(result: TaskResult[..., Any], value: object) -> TaskResult[..., Any]:
    object.__setattr__(result, "_return_value", value)  # As Django's own backends do.
    return result


def keep(run: Run, value: object) -> None:
    if value is not None:
        stored = {"value": value, "stored_at": _for_django(project_scheduler().now())}
        _values().update_or_create(run_id=run.id, defaults=stored)


def _prune(_: Database) -> Iterator[None]:
    """Return values are kept as long as their runs."""
    app = project_scheduler()
    while (kept_for := app.core.retention.runs) is not None:
        with tidy_connections():
            old = _values().filter(stored_at__lt=_for_django(app.now() - kept_for))
            ids = list(old.values_list("pk", flat=True)[:_PRUNE_BATCH])
            if not ids:
                return
            _values().filter(pk__in=ids).delete()
        yield


def _values() -> QuerySet[ReturnValue]:
    return ReturnValue._default_manager.using(project_scheduler().database.alias)


def _for_django(instant: datetime | None) -> Any:
    return timezone.make_naive(instant) if instant and not settings.USE_TZ else instant


def _task_error(error: AttemptError) -> TaskError:
    # A traceback ends with the class's full name, where the error itself has only the short one.
    names = re.findall(rf"^([\w.<>]+\.{re.escape(error.type)})(?::|$)", error.traceback, re.M)
    name = error.type if hasattr(builtins, error.type) else "Exception"
    return TaskError(
        exception_class_path=names[-1] if names else f"builtins.{name}", traceback=str(error)
    )


project_scheduler().core.chores.append(_prune)
