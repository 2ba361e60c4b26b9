"""Kalends as a Django app: add "kalends.contrib.django" to INSTALLED_APPS, and import `app`."""

from typing import TYPE_CHECKING

from kalends.errors import needs_extra

with needs_extra("django"):
    import django  # noqa: F401

if TYPE_CHECKING:
    from kalends.contrib.django.scheduler import ProjectScheduler

    app: ProjectScheduler
    """The project's Scheduler."""

__all__ = ["app"]


def __getattr__(name: str) -> object:
    # Made on first use, so that settings.py itself may import this package.
    if name != "app":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from kalends.contrib.django.scheduler import project_scheduler

    return project_scheduler()
