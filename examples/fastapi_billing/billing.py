"""What Kalends runs, and what a tenant may see of it."""

from datetime import timedelta

from models import URL, Invoice, Session

from kalends import Context, EverySlot, Monthly, Schedule, Scheduler

MONTHLY_CENTS = 4900

scheduler = Scheduler(URL)

for resource in ("schedules", "runs", "log"):
    scheduler.access.allow(resource, "read", tenant=lambda tenant: tenant.name)


def monthly_bill(tenant: str, zone: str) -> Schedule:
    """At the end of each month where the tenant is. An outage delays a bill, and loses none."""
    return Schedule(
        "monthly-bill", bill, Monthly(-1, "23:00"), zone=zone, misfire=EverySlot(), tenant=tenant
    )


def reminder_key(invoice: Invoice) -> str:
    return f"reminder:{invoice.id}"


@scheduler.task("billing.bill", transactional="sqlalchemy")
async def bill(ctx: Context):
    # The invoice, its reminder and this run's success commit together.
    invoice = Invoice(tenant=ctx.tenant, day=ctx.local_slot.date(), cents=MONTHLY_CENTS)
    ctx.tx.add(invoice)
    await ctx.tx.flush()
    await scheduler.aio.runs.add(
        remind.bind(invoice=invoice.id),
        at=timedelta(days=14),
        key=reminder_key(invoice),
        tenant=ctx.tenant,
        tx=ctx.tx,
    )


@scheduler.task("billing.remind")
async def remind(invoice: int):
    # Handlers run on the server's own loop, so they can share its engine.
    async with Session.begin() as session:
        found = await session.get_one(Invoice, invoice)
        if not found.paid:
            print(f"{found.tenant}: the invoice of {found.day} is not paid yet")
            found.reminded = True
