"""Looking at a database's schema without creating or upgrading it."""

import os
from contextlib import closing

from kalends.db.address import Address
from kalends.db.database import Database
from kalends.db.session import Session
from kalends.store.migrations import Migrations, stored_version


class _AsFound:
    """A schema that is left alone."""

    def is_current(self, session: Session) -> bool:
        return True

    def upgrade(self, session: Session) -> None:
        raise NotImplementedError


def is_missing_file(address: Address) -> bool:
    """Any connection would bring such a database into being."""
    return address.store == "sqlite" and not os.path.exists(address.location)


def version_at(address: Address, *, may_be_older: bool) -> int:
    """0 where there are no tables. A schema that this Kalends cannot use is refused."""
    if is_missing_file(address):
        return 0
    with closing(Database(address, _AsFound())) as db, db.session() as session:
        if version := stored_version(session):
            Migrations(automatic=may_be_older).is_current(session)
        return version
