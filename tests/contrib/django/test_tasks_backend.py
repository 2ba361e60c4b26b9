from tests.support.helpers import eventually, sql


def test_the_backend_under_djangos_test_runner(project):
    assert "\nOK" in project.manage("test", "probe.queued_cases", "--noinput")


def test_a_worker_serves_the_queue_that_a_task_was_sent_to(project, url, live_app):
    project.manage("migrate", "--run-syncdb")
    project.shell("""
from probe.queued import add, introduce
add.enqueue(1, 1), add.using(queue_name="mail").enqueue(2, 2), introduce.enqueue()
""")
    with project.worker("--queues", "mail"):
        eventually(lambda: live_app.runs.count(state="succeeded") == 2, 90)
    assert sql(url, "SELECT text FROM probe_note") == [("2+2",)]
    printed = project.shell("from probe.queued import add; print(add.get_result('2').return_value)")
    assert printed == "{'sum': 4}\n"
