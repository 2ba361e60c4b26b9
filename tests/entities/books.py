"""One small application's tables, as each kind of entity sees them."""

from datetime import date, datetime
from decimal import Decimal
from functools import cache
from types import SimpleNamespace
from urllib.parse import urlsplit

import sqlalchemy as sa
from sqlalchemy import orm

KINDS = ["model", "table", "django", "plain"]


class Base(orm.DeclarativeBase):
    pass


class Account(Base):
    __tablename__ = "accounts"
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)


class Bill(Base):
    __tablename__ = "bills"
    __table_args__ = (sa.CheckConstraint("kind <> 'refused'"),)
    id: orm.Mapped[int] = orm.mapped_column(primary_key=True)
    kind: orm.Mapped[str] = orm.mapped_column(sa.String(20))
    account_id: orm.Mapped[int | None] = orm.mapped_column(sa.ForeignKey("accounts.id"))
    account: orm.Mapped[Account | None] = orm.relationship()
    amount: orm.Mapped[Decimal | None] = orm.mapped_column(sa.Numeric(10, 2))
    slot: orm.Mapped[datetime | None] = orm.mapped_column(sa.DateTime(timezone=True))
    day: orm.Mapped[date | None]
    org: orm.Mapped[str | None]
    state: orm.Mapped[str | None]
    charges: orm.Mapped[int] = orm.mapped_column(server_default="0")


def engine_for(url, driver="psycopg", **options):
    address = url.replace("postgresql:", f"postgresql+{driver}:")
    return sa.create_engine(address, poolclass=sa.NullPool, **options)


def create_tables(url):
    Base.metadata.create_all(engine_for(url))


def register(app, kind, url):
    """The bills table as an entity of one kind."""
    if kind == "plain":
        return app.entity("Bill", table="bills")
    if kind == "django":
        return app.entity("Bill", django_on(url).Bill)
    return app.entity("Bill", Bill if kind == "model" else Bill.__table__)


def django_on(url):
    """Point this thread's Django connection at a database, and return the models."""
    models = _django_models()
    from django.db import connections

    parts = urlsplit(url)
    settings = {"ENGINE": "django.db.backends.sqlite3", "NAME": url.removeprefix("sqlite:///")}
    if parts.scheme != "sqlite":
        settings = {"ENGINE": "django.db.backends.postgresql", "NAME": parts.path[1:]}
        settings |= {"USER": parts.username, "PASSWORD": parts.password}
        settings |= {"HOST": parts.hostname, "PORT": parts.port}
    connections.settings["default"].update(settings)
    forget_django_connection()
    return models


def forget_django_connection():
    from django.db import connections

    connections["default"].close()
    del connections["default"]


@cache
def _django_models():
    import django
    from django.conf import settings
    from django.db import models

    settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3"}})
    django.setup()

    class Account(models.Model):
        class Meta:
            app_label, db_table = "books", "accounts"

    class Bill(models.Model):
        kind = models.CharField(max_length=20)
        account = models.ForeignKey(Account, models.PROTECT, null=True)
        amount = models.DecimalField(max_digits=10, decimal_places=2, null=True)
        slot = models.DateTimeField(null=True)
        day = models.DateField(null=True)
        org = models.TextField(null=True)
        state = models.TextField(null=True)
        charges = models.IntegerField(default=0)

        class Meta:
            app_label, db_table = "books", "bills"

    return SimpleNamespace(Account=Account, Bill=Bill)
