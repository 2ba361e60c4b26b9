from datetime import timedelta

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

from kalends import Conflict, Daily, Schedule
from kalends.contrib.opentelemetry import instrument


@pytest.fixture
def exporter():
    return InMemorySpanExporter()


@pytest.fixture
def tracer(app, exporter):
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    instrument(app, provider)
    return provider.get_tracer("test")


@pytest.mark.parametrize("is_async", [False, True])
def test_an_attempt_links_to_the_span_that_added_it(app, tracer, exporter, is_async):
    def work():
        tracer.start_span("inside").end()

    async def work_async():
        work()

    task = app.task("work")(work_async if is_async else work)
    with tracer.start_as_current_span("request"):
        run = app.runs.add(task)
        app.settle()
    inside, attempt, request = exporter.get_finished_spans()
    assert (attempt.name, attempt.parent) == ("run work", None)
    assert [link.context.span_id for link in attempt.links] == [request.context.span_id]
    assert inside.parent.span_id == attempt.context.span_id
    assert attempt.attributes["kalends.run_id"] == run.id


def test_each_failed_attempt_of_a_slot_is_an_error_span(app, clock, tracer, exporter):
    @app.task(attempts=2)
    def bill(card: str):
        raise RuntimeError("declined")

    app.schedules.put(Schedule("k", bill.bind(card="4242"), Daily("13:00")))
    clock.play(app, timedelta(hours=3))
    spans = exporter.get_finished_spans()
    assert [span.attributes["kalends.attempt"] for span in spans] == [1, 2]
    for span in spans:
        assert (span.status.status_code, span.links) == (StatusCode.ERROR, ())
        assert span.attributes["kalends.slot"] == "2027-03-01T13:00:00+00:00"
        assert span.events[0].attributes["exception.message"] == "declined"
        assert "4242" not in str(dict(span.attributes))


def test_instrumenting_twice_is_refused(app, tracer):
    with pytest.raises(Conflict):
        instrument(app)
