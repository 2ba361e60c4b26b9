"""What installing the app does."""

from typing import Any

from django.apps import AppConfig
from django.db.models.signals import post_migrate
from django.utils.module_loading import autodiscover_modules

from kalends.contrib.django.connections import is_under_test
from kalends.contrib.django.scheduler import project_scheduler


class KalendsConfig(AppConfig):
    name = "kalends.contrib.django"
    label = "kalends"
    verbose_name = "Kalends"

    def ready(self) -> None:
        project_scheduler()
        post_migrate.connect(_after_migrating, sender=self)
        autodiscover_modules("tasks")


def _after_migrating(using: str, **details: Any) -> None:
    db = project_scheduler().database
    if using != db.alias:
        return
    db.migrate()
    # A TransactionTestCase ends with a flush, which sends this signal too, but with no plan.
    if "plan" not in details and is_under_test():
        db.flush()
