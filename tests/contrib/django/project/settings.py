"""A project for the tests, which run it in processes of its own."""

import json
import os
from importlib.util import find_spec

SECRET_KEY = "test"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
INSTALLED_APPS = ["probe", "kalends.contrib.django"]
if find_spec("django.tasks"):
    TASKS = {
        "default": {
            "BACKEND": "kalends.contrib.django.backend.KalendsBackend",
            "QUEUES": ["default", "mail"],
        },
        "other": {"BACKEND": "django.tasks.backends.dummy.DummyBackend"},
        "patient": {
            "BACKEND": "kalends.contrib.django.backend.KalendsBackend",
            "QUEUES": [],
            "OPTIONS": {"attempts": 3, "backoff": 0},
        },
    }
globals().update(json.loads(os.environ["PROBE_SETTINGS"]))
