"""Putting the routes, the guards and the static files together."""

import inspect
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.middleware import Middleware
from fastapi.staticfiles import StaticFiles

from kalends.access import Acting
from kalends.app.scheduler import Scheduler
from kalends.errors import InvalidInput
from kalends.web import api, pages
from kalends.web.failures import EXPECTED, answer_failure
from kalends.web.guards import Guards
from kalends.web.visitor import Identify


def create_app(app: Scheduler, user: Callable[[Request], object] | None = None) -> FastAPI:
    """The API and the dashboard, to serve or to mount under any prefix.

    `user`, a `def` or an `async def`, says who made a request, or None for nobody. That person
    can do what the rules of `app.access` allow. Without `user`, everyone is refused.
    """
    if user is not None and not callable(user):
        raise InvalidInput(f"user= takes a function of the request, not {user!r:.60}")

    async def identify(request: Request) -> Acting:
        # On a thread, since finding a user often takes a query.
        person = await run_in_threadpool(user, request) if user else None
        if inspect.isawaitable(person):
            person = await person
        if person is None:
            raise HTTPException(401, "you are not signed in")
        return app.acting_as(person)

    return assemble(identify)


def assemble(identify: Identify, *within_guards: Middleware) -> FastAPI:
    web = FastAPI(
        title="Kalends",
        summary="Schedules, runs, and what became of every slot.",
        version=version("kalends"),
        # FastAPI's documentation pages load their scripts from the network.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        middleware=within_guards,
        exception_handlers=dict.fromkeys(EXPECTED, _on_failure),
        generate_unique_id_function=lambda route: route.name,
    )
    web.state.identify = identify
    web.include_router(api.router)
    web.include_router(pages.router)
    web.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    web.add_middleware(Guards)
    return web


async def _on_failure(request: Request, error: Exception) -> Response:
    return answer_failure(request, error)
