"""Offers input far past each limit, in a process whose memory and processor time are capped."""

import asyncio
import json
import os
import resource
import sys
from datetime import date
from functools import reduce
from pathlib import Path
from typing import Any

import httpx

from kalends import Cron, Daily, Exclusion, InvalidInput, Provider, RRule, Schedule, Scheduler
from kalends.notify import Hub, Inbox, Notification
from kalends.web import create_app

HEADROOM_BYTES = 200 * 2**20
PROCESSOR_SECONDS = 10

folder = Path(sys.argv[1])
app = Scheduler(f"sqlite:///{folder}/kalends.db")
hub = Hub(app, channels=[Inbox()])
web = create_app(app, user=lambda request: "someone")


@app.task
def job(value: Any = None): ...


text = "1" * 50_000_000
deep = reduce(lambda inner, _: [inner], range(100_000), [])
# Thirty small lists, which stand for a thousand million strings.
doubling = reduce(lambda inner, _: [inner, inner], range(30), ["x"])
endless = []
endless.append(endless)
with open(folder / "holidays.csv", "wb") as file:
    file.truncate(2**33)


def notify(**fields):
    usual = {"scope": ("user", "1"), "category": "news", "title": "News", "recipients": ["1"]}
    hub.send(Notification(**usual | {"body": ""} | fields))


def post_without_end():
    async def chunks():
        while True:
            yield b" " * 65_536

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(web)) as client:
            headers = {"content-type": "application/json"}
            return await client.post("http://localhost/api/runs", content=chunks(), headers=headers)

    raise InvalidInput(asyncio.run(post()).text)


day = date(2030, 1, 1)
OFFERS = {
    "a run's key": lambda: app.runs.add(job.bind(), key=text),
    "a schedule's key": lambda: Schedule(text, job, Daily("09:00")),
    "long arguments": lambda: job.bind(value=text),
    "repeated arguments": lambda: job.bind(value=[text] * 1_000),
    "doubling arguments": lambda: job.bind(value=doubling),
    "deep arguments": lambda: job.bind(value=deep),
    "circular arguments": lambda: job.bind(value=endless),
    "a long notification": lambda: notify(body=text),
    "a doubling notification": lambda: notify(data={"value": doubling}),
    "a deep notification": lambda: notify(data={"value": deep}),
    "a provider's config": lambda: Provider("key", text),
    "a cron line": lambda: Cron(text),
    "a recurrence rule": lambda: RRule(text),
    "rules": lambda: Schedule("key", job, [Daily("09:00")] * 1_000_000),
    "exclusions": lambda: Schedule(
        "key", job, Daily("09:00"), exclude=[Exclusion(day, day)] * 10**6
    ),
    "a holiday file": lambda: app.holidays.load("company", folder / "holidays.csv"),
    "an HTTP body": post_without_end,
}

used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + HEADROOM_BYTES,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(os.times()[:2])) + PROCESSOR_SECONDS,) * 2)
for name, offer in OFFERS.items():
    try:
        offer()
        answer = "accepted"
    except Exception as error:
        answer = f"{type(error).__name__}: {error}"
    print(json.dumps([name, answer]), flush=True)
