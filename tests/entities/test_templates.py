import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from uuid import uuid4

import pytest
import sqlalchemy as sa
from sqlalchemy import orm

from kalends import (
    SLOT,
    TENANT,
    Conflict,
    Daily,
    EverySlot,
    InvalidInput,
    Schedule,
    Scheduler,
    StoreError,
)
from kalends.errors import StoreUnavailable
from kalends.testing import sandbox
from tests.entities import books
from tests.entities.books import Bill, create_tables, engine_for
from tests.support.helpers import connect, log_of, sql, story, utc

DAY = timedelta(days=1)


def next_day(app, clock):
    clock.advance(DAY)
    app.settle(raises=True)


def test_a_slot_makes_one_row_with_its_values_and_defaults(app, clock, url, bills):
    sql(url, "INSERT INTO accounts VALUES (7)")
    template = bills.template(
        kind="rent", account_id=7, amount=Decimal("12.50"), slot=SLOT, day=SLOT, org=TENANT
    )
    nightly = Schedule("n", template, Daily("00:30"), zone="Europe/Berlin", tenant="acme")
    app.schedules.put(nightly)
    next_day(app, clock)
    app.settle()

    with orm.Session(engine_for(url)) as session:
        (bill,) = session.scalars(sa.select(Bill))
    assert (bill.kind, bill.account_id, bill.amount) == ("rent", 7, Decimal("12.50"))
    assert bill.slot.replace(tzinfo=bill.slot.tzinfo or UTC) == utc("2027-03-01T23:30")
    assert (bill.day, bill.org, bill.charges) == (date(2027, 3, 2), "acme", 0)
    (entry,) = log_of(app, "n", tenant="acme")
    assert (entry.outcome, entry.row, entry.run_id) == ("produced", bill.id, None)


def test_a_template_is_checked_at_once_and_survives_json(bills):
    for values, complaint in [
        ({"kind": "a", "knd": 1}, "no member 'knd'; did you mean 'kind'"),
        ({}, "needs a value for kind"),
        ({"kind": 5}, "kind=5"),
        ({"kind": None}, "kind=None"),
        ({"kind": "x" * 21}, "holds 20 characters"),
        ({"kind": "a\0"}, "NUL"),
        ({"kind": "a", "charges": "3"}, "charges='3'"),
        ({"kind": "a", "charges": SLOT}, "can hold kalends.SLOT"),
        ({"kind": "a", "account_id": books.Account()}, "not saved yet"),
    ]:
        with pytest.raises(InvalidInput, match=complaint):
            bills.template(**values)
    template = bills.template(kind=TENANT, amount=Decimal("1.10"), day=date(2027, 1, 2), slot=SLOT)
    assert bills.template(**template.arguments) == template
    with pytest.raises(InvalidInput, match="only in a schedule"):
        bills.create(kind="a", slot=SLOT)


def test_each_entry_of_a_batch_names_its_own_row(app, clock, url, bills):
    extras = [{}, {"org": "x"}, {"charges": 3}]
    app.schedules.put_many(
        Schedule(f"s{n}", bills.template(kind=f"s{n}", **extras[n % 3]), Daily("02:00"))
        for n in range(12)
    )
    next_day(app, clock)
    logged = {(entry.row, entry.schedule_key) for entry in app.schedules.history()}
    assert len(logged) == 12
    assert logged == set(sql(url, "SELECT id, kind FROM bills"))


def test_a_dropped_table_is_logged_and_heals(app, clock, url, bills, job, seen):
    app.schedules.put(Schedule("rows", bills.template(kind="a"), Daily("02:00")))
    app.schedules.put(Schedule("runs", job, Daily("02:00")))
    sql(url, "DROP TABLE bills")
    next_day(app, clock)
    assert (app.schedules.get("rows").status, len(seen)) == ("active", 1)
    create_tables(url)
    next_day(app, clock)
    assert story(app, "rows") == [("unknown_target", 1), ("produced", 1)]
    assert sql(url, "SELECT kind FROM bills") == [("a",)]


def test_a_refused_row_fails_only_its_own_schedule(app, clock, url, bills):
    for kind in ("a", "refused", "z"):
        app.schedules.put(Schedule(kind, bills.template(kind=kind), Daily("02:00")))
    next_day(app, clock)
    assert sorted(sql(url, "SELECT kind FROM bills")) == [("a",), ("z",)]
    clock.play(app, timedelta(minutes=5))
    info = app.schedules.get("refused")
    assert info.status == "failed"
    assert "constraint" in info.note


@pytest.mark.parametrize("kind", ["model", "django"], indirect=True)
def test_a_model_that_is_ahead_of_its_table_holds_up_no_other(app, clock, url, bills, job, seen):
    app.schedules.put(Schedule("rows", bills.template(kind="a", org="x"), Daily("02:00")))
    app.schedules.put(Schedule("runs", job, Daily("02:00")))
    sql(url, "ALTER TABLE bills DROP COLUMN org")
    next_day(app, clock)
    assert len(seen) == 1
    assert "1 of 5" in app.schedules.get("rows").note


@pytest.mark.parametrize("kind", ["plain"], indirect=True)
def test_a_lost_member_is_left_out_and_named(app, clock, url, bills):
    app.schedules.put(Schedule("n", bills.template(kind="a", org=TENANT), Daily("02:00")))
    sql(url, "ALTER TABLE bills DROP COLUMN org")
    next_day(app, clock)
    (entry,) = log_of(app, "n")
    assert entry.outcome == "produced"
    assert entry.note.endswith("no longer has them: org.")
    sql(url, "ALTER TABLE bills ADD COLUMN memo text")
    assert bills.template(kind="a", memo="new").arguments["memo"] == "new"


@pytest.mark.parametrize("kind", ["model"], indirect=True)
def test_a_worker_without_the_entity_leaves_the_slot_for_an_hour(app, make_app, clock, url, bills):
    app.schedules.put(Schedule("n", bills.template(kind="a"), Daily("02:00"), misfire=EverySlot()))
    lacking = make_app()
    next_day(lacking, clock)
    assert story(app, "n") == []
    clock.advance(timedelta(minutes=61))
    lacking.settle()
    assert story(app, "n") == [("unknown_target", 1)]
    next_day(app, clock)
    assert story(app, "n") == [("unknown_target", 1), ("produced", 1)]


def test_manual_rows_join_the_callers_transaction(app, url, kind, bills):
    app.schedules.put(Schedule("n", bills.template(kind="a"), Daily("02:00")))
    if kind == "django":
        from django.db import connection, transaction

        with transaction.atomic():
            app.schedules.trigger("n", tx=connection)
            bills.create(kind="b")
            transaction.set_rollback(True)
    else:
        with connect(url) as tx:
            app.schedules.trigger("n", tx=tx)
            assert bills.create(kind="b", tx=tx).charges == 0
            with pytest.raises(StoreError, match="constraint"):
                bills.create(kind="refused", tx=tx)
            assert tx.execute("SELECT count(*) FROM bills").fetchone() == (2,)
            tx.rollback()
    assert (sql(url, "SELECT id FROM bills"), story(app, "n")) == ([], [])
    assert [(app.schedules.trigger("n").row,)] == sql(url, "SELECT id FROM bills")


def test_an_entity_in_another_database_is_refused(app, kind, tmp_path):
    elsewhere = f"sqlite:///{tmp_path}/other.db"
    create_tables(elsewhere)
    bills = books.register(app, kind, elsewhere)
    with pytest.raises(InvalidInput, match="another database"):
        bills.create(kind="a")
    with pytest.raises(InvalidInput, match="another database"):
        app.schedules.put(Schedule("n", bills.template(kind="a"), Daily("02:00")))


@pytest.mark.parametrize("kind", ["model", "django"], indirect=True)
def test_an_instance_is_kept_as_its_key(app, clock, url, kind, bills):
    if kind == "django":
        acme = books.django_on(url).Account.objects.create(id=7)
    else:
        with orm.Session(engine_for(url)) as session, session.begin():
            session.add(acme := books.Account(id=7))
    template = bills.template(kind="a", account=acme)
    assert template.arguments == {"kind": "a", "account": 7}
    with pytest.raises(InvalidInput, match="Account"):
        bills.template(kind="a", account=bills.create(kind="b"))
    with pytest.raises(InvalidInput, match="one column"):
        bills.template(kind="a", account=acme, account_id=7)
    app.schedules.put(Schedule("n", template, Daily("02:00")))
    next_day(app, clock)
    assert sql(url, "SELECT account_id FROM bills WHERE kind = 'a'") == [(7,)]


@pytest.mark.parametrize("through", ["own", "sqlalchemy", "django"])
def test_names_stay_names(app, url, through):
    table, column = 'od"d :a {now} %s; --', 'x" :b {given} %(c)s ?'
    quoted = [name.replace('"', '""') for name in (table, column)]
    sql(url, 'CREATE TABLE "{}" (id text PRIMARY KEY, "{}" text, state text)'.format(*quoted))
    odd = app.entity("Odd", table=table)
    flow = app.workflow("f", tracks=odd, field="state", initial="new", success="done")

    @flow.state("new")
    def new(item):
        item[column] += "!"
        return "done"

    values = {"id": "'; --", column: "it's :v %s"}
    if through == "sqlalchemy":
        with engine_for(url).begin() as tx:
            odd.create(tx=tx, **values)
    elif through == "django":
        from django.db import connection

        books.django_on(url)
        odd.create(tx=connection, **values)
        books.forget_django_connection()
    else:
        odd.create(**values)
    app.settle(raises=True)
    assert sql(url, f'SELECT * FROM "{quoted[0]}"') == [("'; --", "it's :v %s!", "done")]


def test_what_a_models_own_code_sets_is_set(app, clock, url):
    class Base(orm.MappedAsDataclass, orm.DeclarativeBase):
        pass

    class Owner(Base):
        __tablename__ = "owners"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True)

    class Note(Base):
        __tablename__ = "notes"
        id: orm.Mapped[int] = orm.mapped_column(primary_key=True, init=False)
        owner_id: orm.Mapped[int] = orm.mapped_column(sa.ForeignKey("owners.id"), init=False)
        owner: orm.Mapped[Owner] = orm.relationship()
        at: orm.Mapped[datetime]
        tags: orm.Mapped[list] = orm.mapped_column(sa.JSON, default_factory=lambda: ["new"])
        seal: orm.Mapped[str | None] = orm.mapped_column(default=None)

    sa.event.listen(Note, "before_insert", lambda _, __, note: setattr(note, "seal", "sealed"))
    Base.metadata.create_all(engine := engine_for(url))
    sql(url, "INSERT INTO owners VALUES (3)")
    notes = app.entity("Note", Note)
    app.schedules.put(Schedule("n", notes.template(owner=3, at=SLOT), Daily("02:00")))
    next_day(app, clock)
    with orm.Session(engine) as session:
        note = session.scalars(sa.select(Note)).one()
    assert (note.owner_id, note.tags, note.seal) == (3, ["new"], "sealed")
    assert note.at == datetime(2027, 3, 2, 2)


def test_postgres_types_and_keys_of_a_plain_table(postgres_url):
    sql(postgres_url, "CREATE SCHEMA shop")
    sql(
        postgres_url,
        """CREATE TABLE shop.things (id uuid DEFAULT gen_random_uuid(), n int, data jsonb,
        tags text[], raw bytea, span interval, at timestamptz, PRIMARY KEY (id, n))""",
    )
    app = Scheduler(postgres_url)
    things = app.entity("Thing", table="shop.things")
    values = {"n": 1, "data": {"a": [1]}, "tags": ["x"], "raw": b"\0\xff", "span": DAY}
    thing = things.create(**values)
    assert {name: thing[name] for name in values} == values
    with pytest.raises(InvalidInput, match="naive"):
        things.template(n=1, at=datetime(2027, 1, 1))
    app.close()


def test_registering_connects_to_nothing_and_follows_a_sandbox(tmp_path):
    app = Scheduler(f"sqlite:///{tmp_path}/real.db")
    bills = app.entity("Bill", Bill)
    template = bills.template(kind="a")
    with pytest.raises(Conflict):
        app.entity("Bill", table="bills")
    with pytest.raises(InvalidInput, match="table='its_name'"):
        app.entity("Other", "bills")
    with sandbox(app) as clock:
        scratch = str(app.core.db.address)
        app.schedules.put(Schedule("n", template, Daily("02:00")))
        next_day(app, clock)
        assert sql(scratch, "SELECT kind FROM bills") == [("a",)]
    assert list(tmp_path.iterdir()) == []


def test_a_sandbox_has_the_tables_that_sqlite_can_hold(tmp_path, caplog):
    metadata = sa.MetaData()
    sa.Table("arrays", metadata, sa.Column("tags", sa.ARRAY(sa.Text)))
    notes = sa.Table("notes", metadata, sa.Column("id", sa.Integer, primary_key=True))
    sa.Table("neighbours", metadata, sa.Column("n", sa.Integer))
    app = Scheduler(f"sqlite:///{tmp_path}/real.db")
    entities = [app.entity("Note", notes), app.entity("Plain", table="plain")]
    with sandbox(app, sql="CREATE TABLE plain (id integer PRIMARY KEY)"):
        assert [entity.create().id for entity in entities] == [1, 1]
        assert sql(str(app.core.db.address), "SELECT n FROM neighbours") == []
    assert "lacks the table arrays" in caplog.text


def test_a_refused_commit_leaves_an_autocommit_connection_outside_a_transaction(sqlite_url):
    app = Scheduler(sqlite_url)
    with closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as tx:
        tx.isolation_level = None
        tx.executescript(
            """PRAGMA foreign_keys = ON; CREATE TABLE notes
            (id integer PRIMARY KEY, parent int REFERENCES notes DEFERRABLE INITIALLY DEFERRED)"""
        )
        with pytest.raises(StoreError, match="FOREIGN KEY"):
            app.entity("Note", table="notes").create(parent=9, tx=tx)
        assert not tx.in_transaction
    app.close()


@pytest.mark.parametrize("has_own_code", [False, True])
def test_a_django_row_is_as_its_model_would_save_it(app, clock, url, has_own_code):
    books.django_on(url)
    from django.db import connection, models
    from django.db.models.functions import Upper
    from django.utils import timezone

    fields = {
        "__module__": __name__,
        "Meta": type("Meta", (), {"app_label": "books", "db_table": "odd: notes"}),
        "n": models.IntegerField(db_column="order"),
        "token": models.UUIDField(default=uuid4),
        "tags": models.JSONField(default=list),
        "made": models.DateTimeField(auto_now_add=True),
        "seen": models.DateTimeField(default=timezone.now),
        "price": models.DecimalField(max_digits=5, decimal_places=2, default=Decimal("1.5")),
        "rank": models.IntegerField(db_default=3),
        "memo": models.TextField(blank=True),
        "wait": models.DurationField(null=True),
        "code": models.TextField(
            default=(lambda: Upper(models.Value("a"))) if has_own_code else "A"
        ),
    }
    model = type(f"Note{uuid4().hex}", (models.Model,), fields)
    with connection.schema_editor() as editor:
        editor.create_model(model)
    notes, extras = app.entity("Note", model), [{}, {"rank": 5, "tags": ["x"], "wait": DAY}]
    app.schedules.put_many(
        Schedule(f"{n}", notes.template(n=n, **extras[n % 2]), Daily("02:00")) for n in range(250)
    )
    next_day(app, clock)

    rows = model.objects.in_bulk()
    logged = {entry.row: int(entry.schedule_key) for entry in app.schedules.history(limit=250)}
    assert logged == {key: row.n for key, row in rows.items()}
    assert len({row.token for row in rows.values()}) == 250
    same = ("tags", "price", "rank", "memo", "wait", "code")
    for n, extra in enumerate(extras):
        model.objects.create(n=n, **extra)
        made, saved = model.objects.filter(n=n).values(*same)
        assert made == saved
    books.forget_django_connection()


@pytest.mark.parametrize("url", ["postgres"], indirect=True)
def test_a_connection_lost_while_inserting_counts_as_no_failure(app, clock, url, bills):
    sql(
        url,
        """CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(30); END';
        CREATE TRIGGER hang_up BEFORE INSERT ON bills EXECUTE FUNCTION hang_up()""",
    )
    app.schedules.put(Schedule("n", bills.template(kind="a"), Daily("02:00")))
    with pytest.raises(StoreUnavailable):
        next_day(app, clock)
    assert not app.schedules.get("n").note
    sql(url, "DROP TRIGGER hang_up ON bills")
    clock.play(app, timedelta(minutes=1))
    assert sql(url, "SELECT kind FROM bills") == [("a",)]
