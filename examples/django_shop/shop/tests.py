from datetime import timedelta

from django.core import mail
from django.test import TestCase

from kalends.contrib.django import app
from kalends.contrib.django.testing import use_clock
from shop.models import Customer, Invoice


class SignUp(TestCase):
    def setUp(self):
        self.clock = self.enterContext(use_clock("2027-01-10T12:00Z"))

    def sign_up(self, zone="Asia/Tokyo"):
        return self.client.post("/sign-up", {"email": "ada@example.org", "zone": zone})

    def test_the_welcome_comes_after_three_days(self):
        self.sign_up()
        self.clock.play(app, timedelta(days=2), raises=True)
        self.assertEqual(mail.outbox, [])
        self.clock.play(app, timedelta(days=1), raises=True)
        self.assertEqual([message.to for message in mail.outbox], [["ada@example.org"]])

    def test_a_long_outage_loses_no_invoice(self):
        self.sign_up()
        self.clock.set("2027-04-02T12:00Z")
        app.settle(raises=True)
        days = [str(invoice.day) for invoice in Invoice.objects.order_by("day")]
        self.assertEqual(days, ["2027-01-31", "2027-02-28", "2027-03-31"])

    def test_a_bad_zone_leaves_nothing_behind(self):
        self.assertEqual(self.sign_up(zone="Middle/Earth").status_code, 400)
        self.assertEqual((Customer.objects.count(), app.runs.count()), (0, 0))
