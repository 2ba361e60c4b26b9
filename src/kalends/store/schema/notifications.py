"""Notifications."""

TABLES: tuple[str, ...] = ()
