import enum
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel, Field, SecretStr

from kalends import Conflict, Context, InvalidInput, Scheduler, Target


class Plan(enum.Enum):
    BASIC = "basic"


@dataclass
class Line:
    price: Decimal
    on: date


class Invoice(BaseModel):
    lines: list[Line]
    due_on: date = Field(alias="dueOn")


def task_of(annotation, app=None, got=None):
    def handler(value):
        got.append(value)

    handler.__annotations__ = {"value": annotation}
    return (app or Scheduler()).task("t")(handler)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (date, date(2027, 1, 2)),
        (timedelta, timedelta(days=400, microseconds=1)),
        (Decimal, Decimal("0.10")),
        (UUID, UUID(int=7)),
        (Plan, Plan.BASIC),
        (Line, Line(Decimal("1.50"), date(2027, 1, 2))),
        (Invoice, Invoice(lines=[Line(Decimal(1), date(2027, 1, 2))], dueOn=date(2027, 2, 1))),
        (dict[int, tuple[str, bytes]], {1: ("a\0é", b"\xff")}),
        (frozenset[str], frozenset("abc")),
        (int, 2**80),
        (Any, {"a": [1, None, 1.5]}),
    ],
)
def test_values_reach_the_handler_as_their_own_types(app, annotation, value):
    got = []
    app.runs.add(task_of(annotation, app, got).bind(value=value))
    app.settle(raises=True)
    assert (got, type(got[0])) == ([value], type(value))


def test_an_instant_in_a_repeated_hour_survives():
    late = datetime(2027, 10, 31, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    assert task_of(datetime).bind(value=late).arguments == {"value": "2027-10-31T02:30:00+01:00"}


def test_a_types_json_form_is_accepted_and_sets_store_in_order():
    assert task_of(Line).bind(value={"price": "1.50", "on": "2027-01-02"}) == task_of(Line).bind(
        value=Line(Decimal("1.50"), date(2027, 1, 2))
    )
    assert task_of(set[str]).bind(value=set("hgfedcba")).arguments == {"value": list("abcdefgh")}


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("annotation", "value", "cause"),
    [
        (int, "7", "value='7'"),
        (int, True, "value=True"),
        (str, None, "value=None"),
        (date, "soon", "value='soon'"),
        (Line, {"price": "1", "on": "2027-01-02", "tax": 1}, "tax"),
        (Any, date(2027, 1, 2), "annotate"),
        (Any, object(), "JSON"),
        (float, float("nan"), "value"),
        (SecretStr, SecretStr("hunter2"), "survive"),
        (str, "\udc80", "arguments of t"),
        (str, "é" * 140_000, "256 KiB"),
        (list, [[0] * 1000] * 10**6, "256 KiB"),
        (Any, nested(64), "64 levels"),
        (Any, nested(100_000), "64 levels"),
    ],
    ids=lambda each: "" if isinstance(each, list | str) else None,
)
def test_what_does_not_fit_is_refused_at_bind(annotation, value, cause):
    with pytest.raises(InvalidInput, match=cause):
        task_of(annotation).bind(value=value)


def test_the_deepest_allowed_value_is_accepted():
    assert task_of(Any).bind(value=nested(62)).arguments == {"value": nested(62)}


def test_names_are_checked():
    task = task_of(int)
    with pytest.raises(InvalidInput, match="did you mean 'value'"):
        task.bind(valeu=1)
    with pytest.raises(InvalidInput, match="needs a value for value"):
        task.bind()


@pytest.mark.parametrize(
    ("annotation", "payload", "cause"),
    [
        (int, '{"value":"7"}', "value='7'"),
        (int, '{"value":7,"gone":1}', "gone"),
        (int, "{}", "needs a value"),
        (Invoice, '{"value":{"lines":[],"dueOn":"2027-01-02","vat":1}}', "value.vat"),
    ],
)
def test_stored_arguments_that_no_longer_fit_fail_the_attempt(app, annotation, payload, cause):
    got = []
    task_of(annotation, app, got)
    run = app.runs.add(Target("t", payload))
    app.settle()
    assert cause in app.runs.get(run).errors[0].message
    assert got == []


def test_annotations_may_be_strings_that_name_local_classes(app):
    @dataclass
    class Local:
        n: int

    got = []

    @app.task
    def handler(ctx: "Context", item: "Local", name: str = None, **rest):  # noqa: RUF013
        got.append((ctx.attempt, item, name, rest))

    app.runs.add(handler.bind(item=Local(1), name=None, extra=[1]))
    app.settle(raises=True)
    assert got == [(1, Local(1), None, {"extra": [1]})]


def test_a_task_stays_callable_and_its_name_is_its_own():
    app = Scheduler()

    @app.task
    def double(n: int):
        """Doubles."""
        return 2 * n

    assert (double(2), double.name, double.__doc__) == (4, "double", "Doubles.")
    with pytest.raises(Conflict):
        app.task("other", aliases=["double"])(lambda: None)
