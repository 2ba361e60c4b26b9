"""Deliveries, and the caller's inbox."""

from fastapi import APIRouter

from kalends.notify.records import Delivery, DeliveryState, InboxItem
from kalends.web.api.shapes import Body, Count, Limit
from kalends.web.responses import Json
from kalends.web.visitor import Visitor

router = APIRouter(tags=["Notifications"])


class Read(Body):
    ids: list[int] | None = None


@router.get("/deliveries", response_model=list[Delivery])
def list_deliveries(
    acting: Visitor,
    key: str | None = None,
    state: DeliveryState | None = None,
    tenant: str | None = None,
    limit: Limit = 100,
    after: int | None = None,
) -> Json:
    return Json(acting.deliveries(key, state=state, tenant=tenant, limit=limit, after=after))


@router.get("/inbox", response_model=list[InboxItem])
def list_inbox(
    acting: Visitor,
    recipient: str | None = None,
    unread_only: bool = False,
    tenant: str = "",
    limit: Limit = 100,
    after: int | None = None,
) -> Json:
    """The caller's own, unless `recipient` names another."""
    found = acting.inbox.list(
        recipient, tenant=tenant, unread_only=unread_only, limit=limit, after=after
    )
    return Json(found)


@router.get("/inbox/unread", response_model=Count)
def count_unread(acting: Visitor, recipient: str | None = None, tenant: str = "") -> Json:
    return Json(Count(acting.inbox.unread_count(recipient, tenant=tenant)))


@router.post("/inbox/read", response_model=Count)
def mark_read(
    acting: Visitor, body: Read | None = None, recipient: str | None = None, tenant: str = ""
) -> Json:
    """Mark the messages with these ids, or all."""
    return Json(Count(acting.inbox.mark_read(recipient, body.ids if body else None, tenant=tenant)))
