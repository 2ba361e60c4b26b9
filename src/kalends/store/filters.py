"""Building a WHERE clause from the conditions that a caller gave."""

_LAST_CHARACTER = chr(0x10FFFF)


class Where:
    """Conditions are fixed SQL; a caller's values only ever travel as parameters."""

    def __init__(self, *conditions: str) -> None:
        self._conditions = list(conditions)
        self.values: dict[str, object] = {}

    def add(self, condition: str, **values: object) -> "Where":
        """Add a condition, unless one of its values is None."""
        if None not in values.values():
            self._conditions.append(condition)
            self.values.update(values)
        return self

    def tenant(self, tenant: str | None, *, indexed: bool = True) -> "Where":
        # SQLite uses a partial index only for a query that repeats the index's condition.
        repeated = " AND tenant <> ''" if tenant and indexed else ""
        return self.add(f"tenant = :tenant{repeated}", tenant=tenant)

    def key_prefix(self, prefix: str | None) -> "Where":
        # A range, which an index serves, and in which % and _ are ordinary characters.
        past = prefix and prefix + _LAST_CHARACTER
        return self.add(
            "key >= :prefix AND key < :past_prefix", prefix=prefix, past_prefix=past or None
        )

    def __str__(self) -> str:
        return " AND ".join(self._conditions) or "TRUE"
