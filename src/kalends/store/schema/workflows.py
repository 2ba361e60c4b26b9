"""Workflows."""

TABLES: tuple[str, ...] = ()
