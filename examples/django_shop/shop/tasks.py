"""Kalends imports each app's tasks.py by itself."""

from django.core.mail import mail_admins, send_mail

from kalends import Context, Schedule, Weekly
from kalends.contrib.django import app
from shop.models import Customer, Invoice


@app.task("shop.welcome")
def welcome(customer: int):
    address = Customer.objects.get(pk=customer).email
    send_mail("Welcome", "How is it going?", "shop@example.org", [address])


@app.task("shop.bill", transactional=True)
def bill(ctx: Context, customer: int):
    # The invoice commits together with the run's success, so there is exactly one.
    Invoice.objects.create(customer_id=customer, day=ctx.local_slot.date())


@app.task("shop.report")
def report():
    mail_admins("This week", f"{Customer.objects.count()} customers")


app.declare(Schedule("weekly-report", report, Weekly("mon", "08:00"), zone="Europe/Stockholm"))
