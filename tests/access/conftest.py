from dataclasses import dataclass

import pytest

from kalends.access import Access, Acting


@dataclass
class User:
    id: str
    org: str | None
    accounts: tuple[int, ...] = (1,)
    password: str = "hunter2"


@pytest.fixture
def ann():
    return User("ann", "acme")


@pytest.fixture
def access(app):
    return Access(app.core)


@pytest.fixture
def acting_as(app, access):
    return lambda user: Acting(app.core, access, user)


@pytest.fixture
def me(acting_as, ann):
    return acting_as(ann)


@pytest.fixture
def report(app):
    @app.task("reports.send", aliases=["reports.old"], attempts=1)
    def report(account: int = 1):
        if account == 13:
            raise RuntimeError("the secret is 42")

    return report


@pytest.fixture
def wipe(app):
    @app.task("admin.wipe")
    def wipe():
        pass

    return wipe


@pytest.fixture
def customers(access, report):
    """Each person may do anything with their own tenant's reports, for their own accounts."""
    own = {"tenant": lambda user: user.org}
    everything = ("read", "create", "update", "delete")

    def owns(user, target):
        return target.arguments.get("account", 1) in user.accounts

    for resource in ("schedules", "runs"):
        access.allow(resource, *everything, targets=[report], check=owns, **own)
    access.allow("holidays", *everything, **own)
    access.allow("log", "read", **own)
    access.allow("inbox", "read", "update", **own)
