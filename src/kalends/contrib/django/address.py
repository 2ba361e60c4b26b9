"""Where a Django connection leads."""

import os
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

from django.db.backends.base.base import BaseDatabaseWrapper

from kalends.db.address import Address
from kalends.errors import InvalidInput

IN_MEMORY = Address("sqlite", ":memory:")

_FOR_THE_DRIVER = ("autocommit", "context", "cursor_factory", "prepare_threshold", "row_factory")


def address_of(connection: BaseDatabaseWrapper) -> Address:
    wrapper: Any = connection
    if connection.vendor == "sqlite":
        return IN_MEMORY if wrapper.is_in_memory_db() else _file(connection.settings_dict["NAME"])
    if connection.vendor != "postgresql":
        raise InvalidInput(
            f"the database {connection.alias!r} is {connection.display_name}, and Kalends needs "
            'PostgreSQL or SQLite: add one to DATABASES, and name it in KALENDS["DATABASE"]'
        )
    parameters = {
        name: value
        for name, value in wrapper.get_connection_params().items()
        if name not in _FOR_THE_DRIVER and value is not None
    }
    if role := connection.settings_dict["OPTIONS"].get("assume_role"):
        escaped = role.replace("\\", "\\\\").replace(" ", "\\ ")
        parameters["options"] = f"{parameters.get('options', '')} -c role={escaped}"
    name = quote(parameters.pop("dbname", ""), safe="")
    return Address("postgresql", f"postgresql:///{name}?{urlencode(parameters, quote_via=quote)}")


def _file(name: str | os.PathLike[str]) -> Address:
    path = os.fspath(name)
    if path.startswith("file:"):
        path = unquote(urlsplit(path).path)
    return Address("sqlite", os.path.abspath(path))
