import sys

from tests.contrib import services
from tests.support.helpers import ROOT, eventually


def test_kalends_replaces_beat(live_app, url, tmp_path):
    kalends = [sys.executable, "-m", "kalends", "worker", "schedules:app"]
    with services.redis(tmp_path) as redis_url:
        env = {"REDIS_URL": redis_url, "PYTHONPATH": str(ROOT / "examples/celery_reports")}
        with (
            services.celery_worker("cluster", cwd=tmp_path, **env),
            services.process(*kalends, cwd=tmp_path, KALENDS_URL=url, **env),
        ):
            eventually(lambda: live_app.runs.count(state="succeeded", schedule="pulse") >= 2, 120)
            live_app.schedules.trigger("month-end")
            eventually(lambda: live_app.runs.count(state="succeeded", schedule="month-end"))
    assert len(list(tmp_path.glob("reports/pulse-*"))) >= 2
    assert len(list(tmp_path.glob("reports/month-end-*"))) == 1
    board = live_app.schedules.get("first-monday").next_at
    assert board.weekday() == 0 and board.day <= 7
