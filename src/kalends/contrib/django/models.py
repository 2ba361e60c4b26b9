"""The one thing that `django.tasks` asks for and a run does not keep."""

from datetime import datetime
from typing import Any

from django.db import models


class ReturnValue(models.Model):
    run_id: "models.BigIntegerField[int, int]" = models.BigIntegerField(primary_key=True)
    value: "models.JSONField[Any, Any]" = models.JSONField()
    stored_at: "models.DateTimeField[datetime, datetime]" = models.DateTimeField(db_index=True)
