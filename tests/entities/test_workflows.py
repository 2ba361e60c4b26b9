import asyncio
import enum
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import pytest
import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

from kalends import (
    SLOT,
    Context,
    Daily,
    Goto,
    InvalidInput,
    NotFound,
    Schedule,
    Scheduler,
    StateError,
)
from tests.entities import books
from tests.entities.books import Bill, engine_for
from tests.support.helpers import sql, story, utc

DAY = timedelta(days=1)


def only(*kinds):
    return pytest.mark.parametrize("kind", kinds, indirect=True)


def billing(app, bills, answer="done", **options):
    """A workflow whose first body charges the bill and returns `answer`."""
    flow = app.workflow(
        "bill",
        tracks=bills,
        field="state",
        initial="new",
        success="done",
        failure="void",
        **options,
    )

    @flow.state("new")
    def new(item):
        item.charges += 1
        return answer

    return flow


def stored(url):
    return sql(url, "SELECT state, charges FROM bills ORDER BY id")


def path(flow, row):
    return [move.to_state for move in flow.trail(row)]


def test_a_scheduled_row_goes_through_its_states_once(app, clock, url, bills):
    flow, contexts = billing(app, bills, "sending"), []

    @flow.state("sending", backoff=1)
    def sending(ctx: Context, item):
        contexts.append(ctx)
        item.charges += 10
        if ctx.attempt == 1:
            raise OSError("the mail server is down")
        return "done"

    app.schedules.put(Schedule("n", bills.template(kind="a"), Daily("02:00"), tenant="acme"))
    clock.advance(DAY)
    app.settle()
    assert stored(url) == [("sending", 1)]
    clock.play(app, timedelta(minutes=1))
    assert stored(url) == [("done", 11)]

    assert (contexts[1].slot, contexts[1].tenant) == (utc("2027-03-02T02:00"), "acme")
    (entry,) = app.schedules.history("n", tenant="acme")
    moves = [(move.from_state, move.to_state, move.run_id) for move in flow.trail(entry.row)]
    second = contexts[0].run_id
    assert moves == [
        (None, "new", None),
        ("new", "sending", entry.run_id),
        ("sending", "done", second),
    ]


def test_a_waiting_row_is_advanced_once(app, url, bills):
    flow = billing(app, bills, None)
    bill = bills.create(kind="a")
    with pytest.raises(StateError, match="not waiting"):
        flow.advance(bill, "done")
    app.settle(raises=True)
    assert (stored(url), app.runs.list()[0].state) == ([("new", 1)], "waiting")
    with pytest.raises(InvalidInput, match="no state 'dome'"):
        flow.advance(bill, "dome")
    with pytest.raises(NotFound):
        flow.advance(99, "done")

    flow.advance(bill, "done")
    assert (bill.state, stored(url), path(flow, bill)) == ("done", [("done", 1)], ["new", "done"])
    assert app.runs.list()[0].state == "succeeded"
    with pytest.raises(StateError, match="has ended"):
        flow.advance(bill.id, "void")


@only("model", "plain")
def test_of_racing_advances_one_wins(app, url, bills):
    flow = billing(app, bills, None)
    key = bills.create(kind="a").id
    app.settle(raises=True)
    with ThreadPoolExecutor(6) as pool:
        calls = [pool.submit(flow.advance, key, state) for state in ["done", "void"] * 3]
    assert (
        sorted(type(call.exception()).__name__ for call in calls)
        == ["NoneType"] + ["StateError"] * 5
    )
    assert path(flow, key) == ["new", stored(url)[0][0]]


def test_a_timed_move_waits_and_gives_way(app, clock, url, bills):
    flow = billing(app, bills, Goto("void", after=30 * DAY))
    _, paid, changed, deleted = (bills.create(kind="a") for _ in range(4))
    app.settle(raises=True)
    flow.advance(paid, "done")
    sql(url, f"UPDATE bills SET state = 'done' WHERE id = {changed.id}")
    sql(url, f"DELETE FROM bills WHERE id = {deleted.id}")
    clock.advance(29 * DAY)
    app.settle(raises=True)
    assert stored(url) == [("new", 1), ("done", 1), ("done", 1)]
    clock.advance(DAY)
    app.settle(raises=True)
    assert stored(url) == [("void", 1), ("done", 1), ("done", 1)]
    assert path(flow, changed) == ["new", "done"]
    assert app.runs.count(state="scheduled") == 0


@only("plain")
@pytest.mark.parametrize(
    ("answer", "waiting_overlaps", "second"),
    [
        (None, False, "produced"),
        (None, True, "overlap"),
        (Goto("done", after=9 * DAY), False, "overlap"),
    ],
)
def test_overlap(app, clock, bills, answer, waiting_overlaps, second):
    flow = billing(app, bills, answer, waiting_overlaps=waiting_overlaps)
    app.schedules.put(Schedule("n", bills.template(kind="a"), Daily("02:00")))
    clock.play(app, 2 * DAY)
    flow.advance(1, "done")
    clock.play(app, DAY)
    assert story(app, "n") == [("produced", 1), (second, 1), ("produced", 1)]


@only("plain")
def test_advancing_releases_a_held_slot(app, clock, url, bills):
    flow = billing(app, bills, None, waiting_overlaps=True)
    app.schedules.put(Schedule("n", bills.template(kind="a"), Daily("02:00"), overlap="wait"))
    for _ in range(2):
        clock.advance(DAY)
        app.settle(raises=True)
    assert len(stored(url)) == 1
    flow.advance(1, "done")
    app.settle(raises=True)
    assert stored(url) == [("done", 1), ("new", 1)]


def test_an_unknown_state_undoes_the_body_and_an_operator_can_move_on(app, url, bills):
    flow = billing(app, bills, "dne")
    bill = bills.create(kind="a")
    app.settle()
    (run,) = app.runs.list()
    assert (run.state, stored(url)) == ("failed", [("new", 0)])
    assert "did you mean 'done'" in run.errors[0].message
    flow.advance(bill, "void")
    app.runs.retry(run.id)
    app.settle(raises=True)
    assert stored(url) == [("void", 0)]


@only("model", "plain")
@pytest.mark.parametrize(("field", "initial"), [("state", "nowhere"), ("stat", "done")])
def test_a_worker_refuses_a_workflow_that_does_not_fit(app, bills, field, initial):
    app.workflow("f", tracks=bills, field=field, initial=initial, success="done")
    with pytest.raises(InvalidInput, match=r"'nowhere'|'stat'"):
        app.settle()


def test_starting_by_hand_starts_once(app, url, bills):
    flow = billing(app, bills, autostart=False)
    bill = bills.create(kind="a")
    app.settle()
    assert (stored(url), flow.trail(bill)) == ([(None, 0)], [])
    assert [flow.start(bill), flow.start(bill.id)] == [True, False]
    app.settle(raises=True)
    assert not flow.start(bill)
    assert stored(url) == [("done", 1)]


@only("model")
def test_sqlalchemy_rows_start_with_their_transaction(app, make_app, url, bills):
    billing(app, bills)
    twin = make_app()
    billing(twin, twin.entity("Bill", Bill))
    with orm.Session(engine_for(url)) as session:
        session.add(Bill(kind="a"))
        session.flush()
        session.rollback()
        assert app.runs.count() == 0
        session.add_all([Bill(kind="a"), Bill(kind="b"), Bill(kind="imported", state="done")])
        session.commit()
        assert app.runs.count() == 2
        app.settle(raises=True)
        assert stored(url) == [("done", 1), ("done", 1), ("done", 0)]
        app.close()
        twin.close()
        session.add(Bill(kind="after closing"))
        session.commit()
    assert app.runs.count() == 2


@only("model")
def test_a_refused_advance_keeps_the_sessions_own_changes(app, url, bills):
    flow = billing(app, bills, None)
    with orm.Session(engine_for(url)) as session, session.begin():
        session.add(bill := Bill(kind="a", charges=5))
        with pytest.raises(StateError):
            flow.advance(bill, "done", tx=session)
    assert stored(url) == [("new", 5)]


@only("model")
def test_async_sessions_start_and_advance(app, url, bills):
    flow = billing(app, bills, None)
    address = url.replace("sqlite:", "sqlite+aiosqlite:").replace("ql:", "ql+asyncpg:")

    async def use():
        async with AsyncSession(create_async_engine(address, poolclass=sa.NullPool)) as session:
            session.add(Bill(kind="a"))
            second = await app.aio.entity(bills).create(kind="b", tx=session)
            await session.commit()
            await app.aio.settle(raises=True)
            await app.aio.workflow(flow).advance(1, "void", tx=session)
            await session.rollback()
            await app.aio.workflow(flow).advance(second, "done", tx=session)
            await session.commit()

    asyncio.run(use())
    assert stored(url) == [("new", 1), ("done", 1)]


@only("django")
def test_django_rows_start_with_their_save(app, url, bills, monkeypatch):
    from django.db import transaction

    billing(app, bills)
    model = books.django_on(url).Bill
    with transaction.atomic():
        model.objects.create(kind="a")
        transaction.set_rollback(True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(bills, "after_insert", lambda *_: 1 / 0)
        model.objects.create(kind="a")
    assert (stored(url), app.runs.count()) == ([], 0)

    model.objects.create(kind="a").save()
    app.settle(raises=True)
    assert (stored(url), app.runs.count()) == ([("done", 1)], 1)
    app.close()
    model.objects.create(kind="after closing")
    assert app.runs.count() == 1


@only("django")
def test_what_a_django_body_writes_itself_is_written_once(app, url, bills):
    from django.db.models import F

    @billing(app, bills, "more").state("more")
    def more(item):
        item.charges = F("charges") + 10
        item.save()
        type(item).objects.update(org="by query")
        return "done"

    bills.create(kind="a")
    app.settle(raises=True)
    assert sql(url, "SELECT state, charges, org FROM bills") == [("done", 11, "by query")]


@only("model")
def test_rows_that_a_body_adds_commit_with_it(app, clock, url, bills):
    flow = app.workflow("f", tracks=bills, field="state", initial="new", success="done", backoff=1)

    @flow.state("new")
    def new(item, ctx):
        if item.kind == "first":
            ctx.tx.add(Bill(kind="second"))
            ctx.tx.commit()
            assert ctx.attempt == 2
        return "done"

    bills.create(kind="first")
    app.settle()
    assert (stored(url), app.runs.count()) == ([("new", 0)], 1)
    clock.play(app, timedelta(minutes=1))
    assert stored(url) == [("done", 0), ("done", 0)]


@only("model", "table", "plain")
def test_an_async_body_and_a_final_states_body(app, url, bills, job, seen):
    flow = billing(app, bills)

    @flow.state("done")
    async def done(item, ctx):
        await app.aio.runs.add(job, tx=ctx.tx)
        item.charges += 10

    bills.create(kind="a")
    app.settle(raises=True)
    assert (stored(url), len(seen), app.runs.count(state="waiting")) == ([("done", 11)], 1, 0)


@only("plain")
def test_a_new_row_with_a_deleted_rows_key_starts_afresh(app, url, bills):
    flow = billing(app, bills, Goto("void", after=DAY))
    bills.create(id=1, kind="old")
    app.settle(raises=True)
    sql(url, "DELETE FROM bills")
    bills.create(id=1, kind="new")
    app.settle(raises=True)
    assert (stored(url), path(flow, 1)) == ([("new", 1)], ["new"])
    assert app.runs.count(state="scheduled") == 1


@only("plain")
def test_only_ended_trails_are_pruned(app, clock, bills):
    flow = billing(app, bills, None)
    ended, waiting = bills.create(kind="a"), bills.create(kind="b")
    app.settle(raises=True)
    flow.advance(ended, "done")
    clock.advance(91 * DAY)
    app.settle()
    assert (path(flow, ended), path(flow, waiting)) == ([], ["new"])
    flow.advance(waiting, "done")


def test_states_may_be_an_enums_members(app, url):
    class Stage(enum.Enum):
        OPEN, SHUT = 1, 2

    class Base(orm.DeclarativeBase):
        pass

    class Door(Base):
        __tablename__ = "doors"
        name: orm.Mapped[str] = orm.mapped_column(primary_key=True)
        floor: orm.Mapped[int] = orm.mapped_column(primary_key=True)
        stage: orm.Mapped[Stage]

    Base.metadata.create_all(engine_for(url))
    doors = app.entity("Door", Door)
    flow = app.workflow("f", tracks=doors, field="stage", initial=Stage.OPEN, success=Stage.SHUT)
    flow.state(Stage.OPEN)(lambda item: Stage.SHUT)
    doors.create(name="é", floor=2)
    app.settle(raises=True)
    assert (sql(url, "SELECT stage FROM doors"), path(flow, ("é", 2))) == (
        [("SHUT",)],
        ["OPEN", "SHUT"],
    )


def test_a_key_is_the_same_in_each_of_its_forms(app, clock, url):
    sql(url, "CREATE TABLE nights (n int, at timestamptz, state text, PRIMARY KEY (n, at))")
    nights = app.entity("Night", table="nights")
    flow = app.workflow("f", tracks=nights, field="state", initial="new", success="done")
    flow.state("new")(lambda item: None)
    app.schedules.put(Schedule("n", nights.template(n=1, at=SLOT), Daily("02:00")))
    clock.play(app, DAY, raises=True)
    flow.advance(("1", "2027-03-02T03:00:00+01:00"), "done")
    assert path(flow, app.schedules.history("n")[0].row) == ["new", "done"]


def with_required_state(app, url, kind):
    """An entity whose `kind` and `state` are both NOT NULL, with no default."""
    columns = [sa.Column(name, sa.Text, nullable=False) for name in ("kind", "state")]
    key = sa.Column("id", sa.Integer, primary_key=True)
    table = sa.Table("bills", sa.MetaData(), key, *columns, sa.Column("charges", sa.Integer))
    table.create(engine_for(url))
    if kind == "plain":
        return app.entity("Bill", table="bills")
    if kind == "django":
        books.django_on(url)
        from django.db import models

        fields = {"kind": models.TextField(), "state": models.TextField(), "__module__": __name__}
        fields["charges"] = models.IntegerField(null=True)
        fields["Meta"] = type("Meta", (), {"app_label": "books", "db_table": "bills"})
        return app.entity("Bill", type(f"Bill{uuid4().hex}", (models.Model,), fields))
    if kind == "model":
        orm.registry().map_imperatively(model := type("Bill", (), {}), table)
    return app.entity("Bill", model if kind == "model" else table)


def test_a_template_may_come_before_the_workflow_that_fills_its_state(app, clock, url, kind):
    bills = with_required_state(app, url, kind)
    with pytest.raises(InvalidInput, match=r"needs a value for kind \("):
        bills.template()
    with pytest.raises(InvalidInput, match="needs a value for state"):
        bills.create(kind="a")
    app.schedules.put(Schedule("n", bills.template(kind="a", charges=0), Daily("02:00")))
    clock.advance(DAY)
    app.settle()
    assert stored(url) == []
    assert "state" in app.schedules.get("n").note

    billing(app, bills)
    clock.play(app, timedelta(minutes=1), raises=True)
    assert stored(url) == [("done", 1)]


@only("model", "django")
def test_a_model_may_serve_two_apps_on_two_databases(app, url, kind, bills, tmp_path):
    def save_a_bill():
        if kind == "django":
            books.django_on(elsewhere).Bill.objects.create(kind="a")
        else:
            with orm.Session(engine_for(elsewhere)) as session, session.begin():
                session.add(Bill(kind="a"))

    billing(app, bills)
    books.create_tables(elsewhere := f"sqlite:///{tmp_path}/other.db")
    save_a_bill()
    other = Scheduler(elsewhere)
    billing(other, books.register(other, kind, elsewhere))
    save_a_bill()
    other.settle(raises=True)
    other.close()
    assert (stored(elsewhere), app.runs.count()) == ([(None, 0), ("done", 1)], 0)

    sql(url, "DROP TABLE bills")
    with pytest.raises(InvalidInput, match="another database"):
        save_a_bill()


@only("django")
def test_closing_leaves_no_hook_on_a_django_model(app, url, bills):
    from django.db import models

    flow, model = billing(app, bills, autostart=False), books.django_on(url).Bill
    flow.start(bills.create(kind="a"))
    app.settle(raises=True)
    app.close()
    assert stored(url) == [("done", 1)]
    assert not models.signals.post_save.has_listeners(model)
    assert model.save_base is models.Model.save_base


@only("django")
@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_kalends_first_use_may_be_a_save_in_a_transaction_that_has_read(app, url, bills):
    from django.db import transaction

    sql(url, "PRAGMA journal_mode = WAL")
    billing(app, bills)
    objects = books.django_on(url).Bill.objects
    with transaction.atomic():
        objects.get_or_create(kind="a")
    app.settle(raises=True)
    assert stored(url) == [("done", 1)]
