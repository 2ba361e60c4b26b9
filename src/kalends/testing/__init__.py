"""Testing an application's schedules without waiting for them."""

from kalends.testing.clock import Clock
from kalends.testing.scratch import sandbox

__all__ = ["Clock", "sandbox"]
