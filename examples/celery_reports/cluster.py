"""An existing Celery project. Nothing here knows of Kalends."""

import os
from pathlib import Path

from celery import Celery
from celery.schedules import crontab

REDIS = os.environ.get("REDIS_URL", "redis://127.0.0.1:6379/0")

celery_app = Celery("reports", broker=REDIS, backend=REDIS)
celery_app.conf.timezone = "Europe/Stockholm"
celery_app.conf.beat_schedule = {
    "pulse": {"task": "reports.write", "schedule": 2, "args": ["pulse"]},
    "first-monday": {
        "task": "reports.write",
        "schedule": crontab(minute=30, hour=7, day_of_week="mon", day_of_month="1-7"),
        "args": ["board"],
    },
}


@celery_app.task(name="reports.write", bind=True)
def write(self, kind):
    # The id is the same if a slot is ever sent twice, so the report is only replaced.
    folder = Path("reports")
    folder.mkdir(exist_ok=True)
    (folder / f"{kind}-{self.request.id}.txt").write_text(f"The {kind} report.\n")
