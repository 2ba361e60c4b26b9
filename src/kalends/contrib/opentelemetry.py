"""OpenTelemetry: a span for each attempt, linked to the span in which its run was added."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from kalends.errors import Conflict, needs_extra
from kalends.tasks.context import Context
from kalends.tasks.signals import Wait

with needs_extra("opentelemetry"):
    from opentelemetry import context, trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

if TYPE_CHECKING:
    from kalends.app.scheduler import Scheduler

# Always the W3C form, with no baggage: a worker may read it weeks and deploys later.
_W3C = TraceContextTextMapPropagator()


def instrument(app: "Scheduler", tracer_provider: trace.TracerProvider | None = None) -> None:
    """Call it once, in the processes that add runs and in the workers."""
    if app.core.current_trace is _current_trace:
        raise Conflict("this app is already instrumented for OpenTelemetry")
    app.core.current_trace = _current_trace
    tracer = trace.get_tracer("kalends", tracer_provider=tracer_provider)
    app.core.around_handlers.insert(0, partial(_span, tracer))


def _current_trace() -> str | None:
    carrier: dict[str, str] = {}
    _W3C.inject(carrier)
    return carrier.get("traceparent")


@contextmanager
def _span(tracer: trace.Tracer, ctx: Context) -> Iterator[None]:
    # A link and not a parent, or a request's trace would last until its run is due.
    adding = trace.get_current_span(_W3C.extract({"traceparent": ctx.trace or ""}))
    origin = adding.get_span_context()
    with tracer.start_as_current_span(
        f"run {ctx.task}",
        context=context.Context(),
        kind=trace.SpanKind.CONSUMER,
        attributes=_attributes(ctx),
        links=[trace.Link(origin)] if origin.is_valid else [],
        record_exception=False,
        set_status_on_exception=False,
    ) as span:
        try:
            yield
        except Wait:
            raise
        except BaseException as error:
            span.record_exception(error)
            span.set_status(trace.StatusCode.ERROR)
            span.set_attribute("error.type", type(error).__qualname__)
            raise


def _attributes(ctx: Context) -> dict[str, str | int]:
    """Never the arguments, which may be personal."""
    values: dict[str, str | int | None] = {
        "task": ctx.task,
        "run_id": ctx.run_id,
        "attempt": ctx.attempt,
        "tenant": ctx.tenant,
        "schedule": ctx.schedule_key,
        "slot": ctx.slot.isoformat() if ctx.slot else None,
    }
    return {f"kalends.{name}": value for name, value in values.items() if value}
