"""Agreement with cronsim and dateutil, where the dialects are the same."""

from datetime import UTC, datetime, timedelta
from itertools import islice
from random import Random

from cronsim import CronSim
from dateutil.rrule import rrulestr

from kalends.calendars import Cron, RRule, upcoming
from tests.calendars import samples

START = datetime(2023, 12, 27, 9, 30)


def test_cron_agrees_with_cronsim():
    rng = Random(5)
    fields = [
        ["*", "*/7", "5,35", "10-40/15", "20/25"],
        ["*", "*/5", "0,12", "9-17"],
        ["*", "*/2", "1,15", "L", "LW", "25-29"],
        ["*", "*/3", "feb", "JAN-jun"],
        ["*", "*/2", "mon-fri", "0", "7", "5L", "2#3", "1/2"],
    ]
    for _ in range(300):
        line = " ".join(map(rng.choice, fields))
        after = START.replace(tzinfo=UTC) + timedelta(minutes=rng.randrange(10**6))
        ours = upcoming(Cron(line), after=after)
        assert list(islice(ours, 5)) == list(islice(CronSim(line, after), 5)), line


def test_rrule_agrees_with_dateutil():
    rng = Random(6)
    compared = 0
    while compared < 120:
        parts = samples.rule_parts(rng, ["HOURLY", "DAILY", "WEEKLY", "MONTHLY", "YEARLY"])
        if parts["FREQ"] == "WEEKLY":
            parts.pop("BYSETPOS", None)  # dateutil counts a first week's positions from DTSTART.
        parts.pop("BYWEEKNO", None)  # It also misnumbers some weeks that straddle a new year.
        # It can search for minutes when matches are rare, so keep to rules with some to find.
        if len(samples.rule_walls(parts, START, (START + timedelta(400)).date())) >= 2:
            text = samples.rule_text(parts)
            ours = upcoming(RRule(text, dtstart=START), after=datetime(2000, 1, 1, tzinfo=UTC))
            theirs = rrulestr(text, dtstart=START.replace(tzinfo=UTC))
            assert list(islice(ours, 8)) == list(islice(theirs, 8)), text
            compared += 1
