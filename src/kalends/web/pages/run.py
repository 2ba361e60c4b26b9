"""One run: its attempts, and what can be done to it."""

from fastapi import APIRouter, Response

from kalends.model.runs import ENDED
from kalends.web.pages.visit import FROM_OUR_FORM, Visit

router = APIRouter(prefix="/runs/{id}")


@router.get("")
def show(visit: Visit, id: int) -> Response:
    run = visit.acting.runs.get(id)
    return visit.page("run.html", run=run, has_ended=run.state in ENDED)


@router.post("/retry", dependencies=FROM_OUR_FORM)
def retry(visit: Visit, id: int) -> Response:
    visit.acting.runs.retry(id)
    return visit.done("The run is due now.", f"/runs/{id}")


@router.post("/cancel", dependencies=FROM_OUR_FORM)
def cancel(visit: Visit, id: int) -> Response:
    visit.acting.runs.cancel(id)
    return visit.done("The run is cancelled.", f"/runs/{id}")


@router.post("/interrupt", dependencies=FROM_OUR_FORM)
def interrupt(visit: Visit, id: int) -> Response:
    visit.acting.runs.interrupt(id)
    return visit.done("Its handler has been asked to stop.", f"/runs/{id}")


@router.post("/delete", dependencies=FROM_OUR_FORM)
def delete(visit: Visit, id: int) -> Response:
    visit.acting.runs.delete(id)
    return visit.done(f"Run #{id} is deleted.", "/runs")
