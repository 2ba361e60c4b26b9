"""Giving every Scheduler in the process one task for each Celery app."""

import logging
import sys
from functools import partial
from typing import Any
from weakref import WeakSet

from celery import Celery, _state

from kalends.contrib.celery.handover import Handover, task_id_for
from kalends.operations.core import Core, extend_every_core
from kalends.tasks.context import Context
from kalends.tasks.task import Task

log = logging.getLogger("kalends.celery")

_ATTEMPTS = 30
"""Only sending can spend one, so these are for a broker's outage."""

_clusters: dict[str, Celery] = {}
"""By the name of their Kalends task."""
_loaded: WeakSet[Celery] = WeakSet()


def enrol(celery_app: Celery) -> str:
    """Let this process's workers send to a Celery app, and return the task that does so."""
    name = _task_name(celery_app)
    former = _clusters.get(name)
    _clusters[name] = celery_app
    if former is None:
        extend_every_core(partial(_add_task, name))
    elif former.conf.broker_write_url != celery_app.conf.broker_write_url:
        log.warning(
            "Two Celery apps with different brokers are named %r, and the later one now gets "
            "the runs of both: give each a name of its own",
            celery_app.main,
        )
    return name


def load_tasks(celery_app: Celery) -> None:
    """Import the app's task modules, as beat does: they hold routing and periodic tasks."""
    # Under Django this calls django.setup(), which cannot be done while apps are loading.
    django = sys.modules.get("django.apps")
    if celery_app not in _loaded and not (django and django.apps.loading and not django.apps.ready):
        celery_app.loader.import_default_modules()
        _loaded.add(celery_app)
    celery_app.finalize()


def _task_name(celery_app: Celery) -> str:
    # Celery renames an unnamed app as it sees fit.
    is_unnamed = celery_app.main in (None, "__main__")
    return "celery" if is_unnamed else f"celery:{celery_app.main}"


def _add_task(name: str, core: Core) -> None:
    def hand_over(
        ctx: Context,
        task: str,
        args: list[Any],
        kwargs: dict[str, Any],
        options: dict[str, Any],
        wait: float | None,
    ) -> None:
        celery_app = _clusters[name]
        load_tasks(celery_app)
        handover = Handover(celery_app, task, task_id_for(ctx, task), wait)
        if ctx.waiting_since is None:
            handover.send(args, kwargs, options, may_be_sent=ctx.lost_leases > 0)
        else:
            handover.look_in(ctx.now - ctx.waiting_since)

    if name not in core.tasks:
        core.add_task(Task(hand_over, name, attempts=_ATTEMPTS))


def _enrol_the_rest() -> None:
    """A worker may never call `target` itself, and yet be meant to send what others stored."""
    for celery_app in list(_state._get_active_apps()):  # type: ignore[attr-defined]
        # Celery makes an app named "default" by itself, for code that asks while there is none.
        if celery_app.main != "default" and _task_name(celery_app) not in _clusters:
            enrol(celery_app)


def _equip(core: Core) -> None:
    _enrol_the_rest()
    core.on_worker_start.append(_enrol_the_rest)  # For Celery apps that are made later.


extend_every_core(_equip)
