"""Run by Django's own test runner."""

import asyncio
import io
import json
from datetime import timedelta

from asgiref.sync import sync_to_async
from django.core.management import call_command
from django.db import connection, transaction
from django.test import SimpleTestCase, TestCase, TransactionTestCase

from kalends import Daily, Provider, Schedule, StoreError
from kalends.contrib.django import app
from kalends.contrib.django.testing import use_clock
from probe import tasks
from probe.models import Note, Order


def notes():
    return sorted(Note.objects.values_list("text", flat=True))


class Behaviour:
    def setUp(self):
        # Also shows that no other test has left anything behind.
        self.assertEqual((app.runs.count(), app.schedules.count()), (0, 0))
        self.clock = self.enterContext(use_clock("2027-03-01T12:00Z"))

    def test_writes_join_atomic(self):
        with transaction.atomic():
            app.runs.add(tasks.tick, key="kept")
            with self.assertRaises(KeyError), transaction.atomic():
                app.runs.add(tasks.tick, key="undone")
                app.schedules.put(Schedule("undone", tasks.tick, Daily("09:00")))
                raise KeyError
        app.runs.add(tasks.tick, key="explicit", tx=connection)
        self.assertEqual([run.key for run in app.runs.list()], ["kept", "explicit"])
        self.assertEqual(app.schedules.count(), 0)

    def test_declared_schedules_run(self):
        self.clock.play(app, timedelta(days=2), raises=True)
        self.assertEqual(app.runs.count(schedule="nightly", state="succeeded"), 2)

    test_they_run_in_the_next_test_too = test_declared_schedules_run

    def test_a_failure_keeps_its_writes_unless_the_task_is_transactional(self):
        app.runs.add(tasks.write.bind(text="kept", fails=True))
        app.runs.add(tasks.write_once.bind(text="undone", fails=True))
        app.runs.add(tasks.write_once.bind(text="once"))
        with self.assertLogs("kalends"):
            app.settle()
        self.assertEqual(notes(), ["kept", "once"])

    def test_a_failed_statement_fails_only_its_run(self):
        for text in ("same", "same", "other"):
            app.runs.add(tasks.write.bind(text=text))
        with self.assertLogs("kalends"):
            app.settle()
        states = [run.state for run in app.runs.list()]
        self.assertEqual(states, ["succeeded", "failed", "succeeded"])

    def test_async_handlers_and_providers_see_what_the_test_wrote(self):
        Note.objects.create(text="a")
        app.runs.add(tasks.count.bind(label="b"))
        app.settle(raises=True)
        self.assertEqual(notes(), ["a", "b scoped 1"])
        for key in ("notes", "async-notes"):
            info = app.schedules.put(Schedule(key, tasks.tick, Provider(key)))
            self.assertEqual(info.next_at - app.now(), timedelta(hours=2))
        self.clock.play(app, timedelta(hours=4), raises=True)
        self.assertEqual(app.runs.count(task="tick", state="succeeded"), 4)

    async def test_async_callers_do_too(self):
        await Note.objects.acreate(text="a")
        await app.aio.runs.add(tasks.count.bind(label="b"))
        await app.aio.runs.add(tasks.write_once.bind(text="c"))
        await app.aio.settle(raises=True)
        await app.aio.runs.add(tasks.count.bind(label="d"))
        await sync_to_async(app.settle)(raises=True)
        self.assertEqual(await sync_to_async(notes)(), ["a", "b scoped 1", "c", "d scoped 3"])

    def test_a_model_has_a_template_and_a_workflow(self):
        Order.objects.create()
        app.schedules.put(Schedule("orders", tasks.orders.template(), Daily("13:00")))
        self.clock.play(app, timedelta(days=1), raises=True)
        self.assertEqual([order.state for order in Order.objects.all()], ["shipped"] * 2)

    def test_call_command(self):
        app.runs.add(tasks.tick, key="listed")
        call_command("kalends", "runs", "list", "--json", stdout=(out := io.StringIO()))
        self.assertEqual([run["key"] for run in json.loads(out.getvalue())], ["listed"])


class InATransaction(Behaviour, TestCase):
    async def test_calls_awaited_together_take_turns(self):
        puts = (
            app.aio.schedules.put(Schedule(f"s{n}", tasks.tick, Daily("09:00"))) for n in range(8)
        )
        await asyncio.gather(*puts)
        self.assertEqual(await app.aio.schedules.count(), 8)

    def test_a_real_worker_is_refused(self):
        with self.assertRaisesMessage(StoreError, "app.settle()"), app.running():
            pass


class Committing(Behaviour, TransactionTestCase):
    pass


class WithNoDatabase(SimpleTestCase):
    def test_the_real_one_is_out_of_reach(self):
        with self.assertRaisesMessage(StoreError, "not allowed in SimpleTestCase"):
            app.runs.add(tasks.tick)
