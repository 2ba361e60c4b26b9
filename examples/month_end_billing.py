"""An invoice for each account at every month's end. A change freeze delays December's.

Make the tables with `Base.metadata.create_all(engine)`, call `sign_up` for each customer, and run
`kalends worker examples.month_end_billing:app`.
"""

from datetime import date, timedelta

from sqlalchemy import ForeignKey
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

from kalends import SLOT, EverySlot, Exclusion, Goto, Monthly, Schedule, Scheduler

FREEZE = Exclusion(date(2027, 12, 20), date(2028, 1, 2), reason="Change freeze", defer=True)


class Base(DeclarativeBase):
    pass


class Account(Base):
    __tablename__ = "accounts"
    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str]
    monthly_cents: Mapped[int]
    owed_cents: Mapped[int] = mapped_column(default=0)


class Invoice(Base):
    __tablename__ = "invoices"
    id: Mapped[int] = mapped_column(primary_key=True)
    account_id: Mapped[int] = mapped_column(ForeignKey("accounts.id"))
    account: Mapped[Account] = relationship()
    period_end: Mapped[date]
    state: Mapped[str]


app = Scheduler()
invoices = app.entity("Invoice", Invoice)
flow = app.workflow(
    "invoice", tracks=invoices, field="state", initial="issued", success="paid", failure="overdue"
)


@flow.state("issued")
def charge(item: Invoice) -> Goto:
    # Added in SQL, since another invoice of this account may be at work too.
    item.account.owed_cents = Account.owed_cents + item.account.monthly_cents
    return Goto("overdue", after=timedelta(days=14))


def sign_up(session: Session, name: str, monthly_cents: int) -> Account:
    """The account and its schedule commit together, with the session."""
    session.add(account := Account(name=name, monthly_cents=monthly_cents))
    session.flush()
    invoice = invoices.template(account=account, period_end=SLOT)
    month_end = Monthly(-1, "23:00")
    app.schedules.put(
        Schedule(
            f"invoice:{account.id}", invoice, month_end, exclude=[FREEZE], misfire=EverySlot()
        ),
        tx=session,
    )
    return account


def record_payment(session: Session, invoice: Invoice) -> None:
    flow.advance(invoice, "paid", tx=session)
    invoice.account.owed_cents = Account.owed_cents - invoice.account.monthly_cents
