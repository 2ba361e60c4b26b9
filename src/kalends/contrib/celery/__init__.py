"""Kalends in place of Celery beat: it keeps the time, and an existing cluster does the work."""

from kalends.errors import needs_extra

with needs_extra("celery"):
    from kalends.contrib.celery.beat import from_beat
    from kalends.contrib.celery.targets import target

__all__ = ["from_beat", "target"]
