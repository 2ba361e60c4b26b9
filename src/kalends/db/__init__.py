"""Connections and dialects: SQLite, PostgreSQL, and a caller's borrowed connection."""
