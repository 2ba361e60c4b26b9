"""A `beat_schedule` as schedules."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from celery import Celery, schedules
from celery.beat import ScheduleEntry

from kalends.contrib.celery.calendars import RELATIVE_START, calendar_for
from kalends.contrib.celery.clusters import load_tasks
from kalends.contrib.celery.handover import shared_backend
from kalends.contrib.celery.targets import WAIT, unchecked_target
from kalends.errors import InvalidInput, did_you_mean
from kalends.model.policies import Skip
from kalends.model.schedule import Schedule

_CLEANUP = "celery.backend_cleanup"


def from_beat(
    celery_app: Celery,
    *,
    without: Collection[str] = (),
    wait: timedelta | float | None = WAIT,
    **options: Any,
) -> list[Schedule]:
    """A schedule for each entry, under its name, for `app.declare(*from_beat(celery_app))`.

    `without` names entries to leave out. `wait` is as for `target`, and `options` go to every
    `Schedule`. If any entry cannot be expressed, all of those are named and none is returned.
    """
    entries = _entries(celery_app)
    for name in [without] if isinstance(without, str) else without:
        if entries.pop(name, None) is None:
            raise InvalidInput(f"beat_schedule has no entry {name!r}{did_you_mean(name, entries)}")
    options = {"zone": _zone(celery_app), **options}
    made, refusals = [], []
    for name, entry in entries.items():
        try:
            made.append(_schedule(celery_app, name, entry, wait, options))
        except InvalidInput as error:
            refusals.append(f"{name!r}: {error}")
    if refusals:
        raise InvalidInput(
            "these entries of beat_schedule cannot become schedules; change them, or leave them "
            "out with without=\n" + "\n".join(refusals)
        )
    return made


def _entries(celery_app: Celery) -> dict[str, dict[str, Any]]:
    load_tasks(celery_app)
    entries = dict(celery_app.conf.beat_schedule)
    backend = shared_backend(celery_app)
    # Beat adds this entry by itself, and without it such a backend grows for ever.
    if backend and not backend.supports_autoexpire and celery_app.conf.result_expires:
        cleanup = {"task": _CLEANUP, "schedule": schedules.crontab("0", "4")}
        entries.setdefault(_CLEANUP, cleanup | {"options": {"expires": 12 * 3600}})
    return entries


def _zone(celery_app: Celery) -> str:
    conf = celery_app.conf
    if not conf.timezone and not conf.enable_utc:
        raise InvalidInput(
            "with enable_utc off and no timezone, beat follows each host's own zone: "
            "set Celery's timezone"
        )
    return str(conf.timezone or "UTC")


def _schedule(
    celery_app: Celery,
    name: str,
    written: dict[str, Any],
    wait: timedelta | float | None,
    options: dict[str, Any],
) -> Schedule:
    try:
        entry = ScheduleEntry(**{**written, "name": name, "app": celery_app})
    except (TypeError, AttributeError) as error:
        raise InvalidInput(f"beat could not read it either: {error}") from error
    when = calendar_for(entry.schedule, options["zone"])
    defaults: dict[str, Any] = {}
    deadline = celery_app.conf.get("beat_cron_starting_deadline")
    if isinstance(entry.schedule, schedules.crontab) and deadline is not None:
        defaults["misfire"] = Skip(timedelta(seconds=deadline))
    if getattr(entry.schedule, "relative", False):
        defaults["start"] = RELATIVE_START
    sends = unchecked_target(
        celery_app, entry.task or "", entry.args or (), entry.kwargs, entry.options or {}, wait
    )
    return Schedule(name, sends, when, **defaults | options)
