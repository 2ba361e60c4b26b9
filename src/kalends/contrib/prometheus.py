"""Prometheus metrics. No label holds a key, a tenant or anything else that data can multiply."""

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from kalends.errors import StoreError, needs_extra
from kalends.model import events
from kalends.model.health import Health
from kalends.operations.core import Core
from kalends.operations.health import health

with needs_extra("prometheus"):
    from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram
    from prometheus_client.core import GaugeMetricFamily, Metric
    from prometheus_client.registry import Collector

if TYPE_CHECKING:
    from kalends.app.scheduler import Scheduler

log = logging.getLogger("kalends.events")

_SECONDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 300, 900, 3_600)
_OUTCOMES = {
    events.RunSucceeded: "succeeded",
    events.RunRetrying: "retrying",
    events.RunFailed: "failed",
    events.RunExpired: "expired",
    events.RunInterrupted: "interrupted",
    events.LeaseLost: "lease_lost",
}
_GAUGES = {
    "ok": ("healthy", "1 if there is no problem"),
    "live_workers": ("live_workers", "Workers that are alive"),
    "progressing_workers": ("progressing_workers", "Live workers that still look for work"),
    "due_runs": ("due_runs", "Runs that are due and not started; capped"),
    "running_runs": ("running_runs", "Runs under way; capped"),
    "stuck_runs": ("stuck_runs", "Runs whose handler is past its timeout"),
    "failed_runs": ("failed_runs", "Failed runs that nobody has retried or deleted; capped"),
}
_STATUSES = ("halted", "failed", "blocked", "orphaned")


def instrument(
    app: "Scheduler", registry: CollectorRegistry = REGISTRY, *, database: bool = True
) -> None:
    """Count what this process's workers do. With `database`, each scrape also reads the health."""
    counters = _Counters(app.core, registry)
    app.on(events.AttemptEnded, counters.attempt)
    app.on(events.SlotLogged, counters.slot)
    app.on(events.ScheduleNotice, counters.notice)
    if database:
        registry.register(DatabaseCollector(app))


class _Counters:
    def __init__(self, core: Core, registry: CollectorRegistry) -> None:
        self._core = core
        self._attempts = Counter(
            "kalends_attempts", "Attempts that ended", ["task", "outcome"], registry=registry
        )
        self._duration, self._lateness = (
            Histogram(
                f"kalends_{name}_seconds", text, ["task"], buckets=_SECONDS, registry=registry
            )
            for name, text in (
                ("attempt_duration", "How long handlers took"),
                ("attempt_lateness", "From due to started"),
            )
        )
        self._slots = Counter(
            "kalends_slots", "Slots that were logged", ["outcome", "reason"], registry=registry
        )
        self._notices = Counter(
            "kalends_schedule_notices", "Notices about schedules", ["kind"], registry=registry
        )

    def attempt(self, event: events.AttemptEnded) -> None:
        # An expired run can bear any name that was ever stored.
        task = known.name if (known := self._core.tasks.get(event.task)) else "(unknown)"
        self._attempts.labels(task, _OUTCOMES.get(type(event), event.state.value)).inc()
        if event.duration:
            self._duration.labels(task).observe(event.duration.total_seconds())
            self._lateness.labels(task).observe(event.lateness.total_seconds())

    def slot(self, event: events.SlotLogged) -> None:
        self._slots.labels(event.outcome, event.reason or "").inc(1 + event.coalesced)

    def notice(self, event: events.ScheduleNotice) -> None:
        self._notices.labels(type(event).__name__).inc()


class DatabaseCollector(Collector):
    """Gauges of the whole deployment, read from the database at each scrape."""

    def __init__(self, app: "Scheduler") -> None:
        self._core = app.core

    def describe(self) -> Iterable[Metric]:
        # Without this, registering would collect, and importing the app would open a connection.
        return [_reachable(0)]

    def collect(self) -> Iterable[Metric]:
        try:
            report = health(self._core)
        except StoreError as error:
            log.warning("The metrics could not be read: %s", error)
            return [_reachable(0), GaugeMetricFamily("kalends_healthy", _GAUGES["ok"][1], 0)]
        return [_reachable(1), *_gauges(report)]


def _reachable(value: int) -> Metric:
    return GaugeMetricFamily("kalends_database_up", "1 if the database answered", value)


def _gauges(report: Health) -> Iterator[Metric]:
    for field, (name, text) in _GAUGES.items():
        yield GaugeMetricFamily(f"kalends_{name}", text, getattr(report, field))
    for kind, age in (("run", report.run_lateness), ("schedule", report.schedule_lateness)):
        text = f"How long the oldest due {kind} has waited"
        yield GaugeMetricFamily(f"kalends_{kind}_lateness_seconds", text, age.total_seconds())
    unknown, lists = sum(report.unknown_tasks.values()), len(report.expiring_lists)
    yield GaugeMetricFamily("kalends_unknown_task_runs", "Due runs that no worker can run", unknown)
    yield GaugeMetricFamily("kalends_expiring_holiday_lists", "Lists that end in 60 days", lists)
    stopped = GaugeMetricFamily("kalends_schedules", "Stopped schedules; capped", labels=["status"])
    for status in _STATUSES:
        stopped.add_metric([status], getattr(report, f"{status}_schedules"))
    yield stopped
