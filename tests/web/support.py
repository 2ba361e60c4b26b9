import re
from html import unescape

import pytest

PREFIX = "/ops/kalends"
MARKUP = "</textarea>\"'><img src=x id=injected>{{7*7}}"

on_sqlite = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


def allow_everything(app, targets=("job", "broken")):
    for resource in ("schedules", "runs"):
        app.access.allow(
            resource,
            *("read", "create", "update", "delete"),
            targets=targets,
            check=lambda user, target: True,
        )
    app.access.allow("holidays", "read", "create", "update", "delete")
    app.access.allow("inbox", "read", "update")
    app.access.allow("log", "read")


def submit(client, path, **fields):
    """Post a form as one of the dashboard's pages would."""
    token = re.search('name="form_token" value="(.+?)"', client.get("/schedules/new").text)[1]
    return client.post(path, data={"form_token": token, **fields})


def next_page(response):
    link = re.search('rel="next" href="(.+?)"', response.text)
    return link and unescape(link[1]).removeprefix(PREFIX)
