"""The django.tasks backend, run by Django's own test runner."""

from datetime import timedelta

from django.db import transaction
from django.tasks import TaskResultStatus, signals
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist
from django.test import TestCase

from kalends import Daily, Schedule
from kalends.contrib.django import app
from kalends.contrib.django.backend import target
from kalends.contrib.django.models import ReturnValue
from kalends.contrib.django.testing import use_clock
from probe.models import Note
from probe.queued import Jam, add, introduce, jam, second_time, stranger
from probe.tasks import tick


class Backend(TestCase):
    def setUp(self):
        self.clock = self.enterContext(use_clock("2027-03-01T12:00Z"))
        self.heard = []
        for name in ("enqueued", "started", "finished"):

            def hear(task_result, name=name, **_):
                self.heard.append((name, task_result.status))

            signal = getattr(signals, f"task_{name}")
            signal.connect(hear)
            self.addCleanup(signal.disconnect, hear)

    def test_a_result_from_start_to_end(self):
        result = add.enqueue(1, b=2)
        self.assertEqual((result.status, result.attempts), (TaskResultStatus.READY, 0))
        app.settle(raises=True)
        result.refresh()
        self.assertEqual((result.return_value, result.attempts), ({"sum": 3}, 1))
        self.assertEqual((result.args, result.kwargs), ([1], {"b": 2}))
        self.assertEqual(result.finished_at, self.clock.now())
        expected = [("enqueued", "READY"), ("started", "RUNNING"), ("finished", "SUCCESSFUL")]
        self.assertEqual(self.heard, expected)

    def test_a_failure_is_final_and_names_its_class(self):
        result = jam.enqueue()
        with self.assertLogs("kalends"), self.assertLogs("django.tasks", "ERROR"):
            app.settle()
        result.refresh()
        self.assertEqual(result.status, TaskResultStatus.FAILED)
        self.assertEqual([error.exception_class for error in result.errors], [Jam])
        self.assertEqual(self.heard[-1], ("finished", "FAILED"))

    def test_attempts_are_an_option(self):
        result = second_time.enqueue()
        with self.assertLogs("kalends"):
            app.settle()
        result.refresh()
        self.assertEqual((result.return_value, result.attempts), (1, 2))
        self.assertIs(result.errors[0].exception_class, ZeroDivisionError)
        self.assertNotIn(("finished", "FAILED"), self.heard)

    async def test_an_async_task_with_its_context(self):
        await Note.objects.acreate(text="a")
        result = await introduce.aenqueue()
        await app.aio.settle(raises=True)
        result = await introduce.aget_result(result.id)
        self.assertEqual(result.return_value, [result.id, 1, 1])

    def test_run_after(self):
        result = add.using(run_after=self.clock.now() + timedelta(hours=1)).enqueue(1, 2)
        self.clock.play(app, timedelta(minutes=59))
        self.assertFalse(add.get_result(result.id).is_finished)
        self.clock.play(app, timedelta(minutes=1))
        self.assertTrue(add.get_result(result.id).is_finished)

    def test_a_rollback_takes_the_task_with_it(self):
        with self.assertRaises(KeyError), transaction.atomic():
            result = add.enqueue(1, 2)
            raise KeyError
        with self.assertRaises(TaskResultDoesNotExist):
            result.refresh()

    def test_other_ids_are_no_results(self):
        for result_id in ("abc", "-1", "9" * 30, str(app.runs.add(tick).id)):
            with self.assertRaises(TaskResultDoesNotExist):
                add.get_result(result_id)

    def test_queues(self):
        result = add.using(queue_name="mail").enqueue(1, 2)
        self.assertEqual(add.get_result(result.id).task.queue_name, "mail")
        with self.assertRaisesMessage(InvalidTask, "QUEUES"):
            second_time.using(queue_name="unheard-of")

    def test_a_task_that_workers_would_lack_is_refused(self):
        with self.assertRaisesMessage(InvalidTask, "@task(backend='default')"):
            stranger.using(backend="default").enqueue()

    def test_a_task_on_a_calendar_and_its_value_pruned_with_its_run(self):
        app.schedules.put(Schedule("sum", target(add, 2, b=3), Daily("13:00"), max_runs=1))
        self.clock.play(app, timedelta(hours=1), raises=True)
        (run,) = app.runs.list(schedule="sum")
        self.assertEqual(add.get_result(str(run.id)).return_value, {"sum": 5})
        self.clock.advance(timedelta(days=31))
        app.settle()
        self.assertEqual(ReturnValue.objects.count(), 0)
