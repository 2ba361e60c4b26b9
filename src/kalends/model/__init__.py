"""The values that callers pass in and get back. Nothing here does I/O."""
