"""Every SQL statement, a file per table. Times are microseconds since the Unix epoch."""
