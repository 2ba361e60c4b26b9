"""The HTTP API and the dashboard, as one FastAPI app."""

from kalends.errors import needs_extra

with needs_extra("web"):
    from kalends.web.application import create_app

__all__ = ["create_app"]
