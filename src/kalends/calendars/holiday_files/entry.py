"""What each file format yields."""

from datetime import date
from typing import NamedTuple


class Entry(NamedTuple):
    """A holiday of one day or more."""

    first: date
    days: int
    label: str
