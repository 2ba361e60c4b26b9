"""The one way from a route to the data: the calls of whoever made the request."""

from collections.abc import Awaitable, Callable
from typing import Annotated, TypeAlias

from fastapi import Depends, Request

from kalends.access import Acting

Identify: TypeAlias = Callable[[Request], Awaitable[Acting]]


async def _acting(request: Request) -> Acting:
    identify: Identify = request.app.state.identify
    return await identify(request)


Visitor: TypeAlias = Annotated[Acting, Depends(_acting)]
