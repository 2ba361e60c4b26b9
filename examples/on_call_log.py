"""Whoever is on call may ask which slots were skipped since yesterday, and why. No one else may.

Run it with `kalends worker examples.on_call_log:app`.
"""

from dataclasses import dataclass
from datetime import timedelta

from kalends import Every, Occurrence, Retention, Schedule, Scheduler


@dataclass
class Operator:
    email: str
    is_on_call: bool = False


app = Scheduler(retention=Retention(log=timedelta(days=90)))
app.access.allow("log", "read", when=lambda operator: operator.is_on_call)


@app.task("digest.send")
def send_digest() -> None:
    print("The digest is on its way.")


app.declare(Schedule("digest", send_digest, Every(hours=6)))


def skipped_since_yesterday(operator: Operator) -> list[Occurrence]:
    """Raises `Denied` for an operator who is not on call."""
    yesterday = app.now() - timedelta(days=1)
    return app.acting_as(operator).schedules.history(since=yesterday, outcome="skipped")
