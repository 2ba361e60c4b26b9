"""Each night at 02:00 in Stockholm a row appears, and a workflow totals the ledger into it.

Make the tables with `python -m examples.nightly_reconciliation`, then run
`kalends worker examples.nightly_reconciliation:app`.
"""

import os
from datetime import date, datetime

from sqlalchemy import DateTime, create_engine, func, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from kalends import SLOT, Context, Daily, Schedule, Scheduler


class Base(DeclarativeBase):
    pass


class Posting(Base):
    __tablename__ = "postings"
    id: Mapped[int] = mapped_column(primary_key=True)
    cents: Mapped[int]


class Reconciliation(Base):
    __tablename__ = "reconciliations"
    id: Mapped[int] = mapped_column(primary_key=True)
    day: Mapped[date]
    state: Mapped[str]
    difference: Mapped[int | None]
    finished_at: Mapped[datetime | None] = mapped_column(DateTime(timezone=True))


app = Scheduler()
reconciliations = app.entity("Reconciliation", Reconciliation)
flow = app.workflow(
    "reconcile", tracks=reconciliations, field="state", initial="pending", success=["balanced"]
)


@flow.state("pending")
def add_up(item: Reconciliation, ctx: Context) -> str:
    item.difference = ctx.tx.scalar(select(func.coalesce(func.sum(Posting.cents), 0)))
    item.finished_at = ctx.now
    return "disputed" if item.difference else "balanced"


@flow.state("disputed")
def await_an_accountant(item: Reconciliation) -> None:
    """Waits for `flow.advance(item, "balanced")`. The following nights go ahead meanwhile."""


app.declare(
    Schedule(
        "reconcile", reconciliations.template(day=SLOT), Daily("02:00"), zone="Europe/Stockholm"
    )
)

if __name__ == "__main__":
    Base.metadata.create_all(create_engine(os.environ.get("KALENDS_URL", "sqlite:///kalends.db")))
