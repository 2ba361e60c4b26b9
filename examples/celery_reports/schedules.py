"""Kalends in place of Celery beat. With Redis running, in this folder:

celery -A cluster worker
kalends worker schedules:app
"""

from cluster import celery_app

from kalends import EverySlot, Monthly, Schedule, Scheduler
from kalends.contrib.celery import from_beat, target

app = Scheduler()

app.declare(*from_beat(celery_app))

# What beat cannot say: the last day of every month, with none lost to an outage.
app.declare(
    Schedule(
        "month-end",
        target(celery_app, "reports.write", ["month-end"]),
        Monthly(-1, "23:00"),
        zone="Europe/Stockholm",
        misfire=EverySlot(),
    )
)
