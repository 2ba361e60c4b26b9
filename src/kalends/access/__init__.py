"""Who may do what: the rules of `app.access`, and the calls of `app.acting_as(user)`."""

from kalends.access.acting import Acting
from kalends.access.rules import Access

__all__ = ["Access", "Acting"]
