"""The dashboard. A schedule is named in the query, where any key is safe from a browser."""

from fastapi import APIRouter

from kalends.web.pages import editor, lists, overview, run, schedule

router = APIRouter(include_in_schema=False)
for _part in (overview, lists, schedule, editor, run):
    router.include_router(_part.router)
