"""Acceptance: the one path of immediate and scheduled sends, for any number at a time."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kalends.db.session import Session
from kalends.model.runs import NewRun
from kalends.model.targets import Target
from kalends.notify.channels import Inbox
from kalends.notify.notification import Notification
from kalends.notify.preferences import objection, rules_of
from kalends.notify.records import Receipt
from kalends.operations.adding import request_for
from kalends.store import deliveries, notifications, runs
from kalends.store.deliveries import NewDelivery

HAND_OVER_TASK = "kalends.notify"


class Offer(NamedTuple):
    tenant: str
    key: str
    notification: Notification


def delivery_task(channel: str) -> str:
    return f"{HAND_OVER_TASK}.{channel}"


def accept(
    session: Session, offers: Sequence[Offer], channels: Sequence[str], trace: str | None = None
) -> list[Receipt]:
    """Within a transaction: remember the new keys, fill inboxes, and add a run for the rest."""
    first: dict[tuple[str, str], Offer] = {}
    for offer in offers:
        first.setdefault(offer[:2], offer)
    ids = notifications.insert(
        session, [(tenant, key, note.content_text()) for tenant, key, note in first.values()]
    )
    accepted = [(ids[name], offer) for name, offer in first.items() if name in ids]
    planned = list(_deliveries(session, accepted, channels))
    deliveries.insert(session, _with_runs(session, planned, trace))
    return [Receipt(key, ids.pop((tenant, key), None) is None, tenant) for tenant, key, _ in offers]


def _deliveries(
    session: Session, accepted: list[tuple[int, Offer]], channels: Sequence[str]
) -> Iterator[NewDelivery]:
    people = {(tenant, each) for _, (tenant, _, note) in accepted for each in note.recipients}
    rules = rules_of(session, people)
    for id, (tenant, _, note) in accepted:
        for recipient in note.recipients:
            own = rules.get((tenant, recipient))
            for channel in note.channels or channels:
                if own and (cause := objection(own, note.category, channel)):
                    yield NewDelivery(id, tenant, recipient, channel, "suppressed", cause=cause)
                elif channel == Inbox.name:
                    yield NewDelivery(id, tenant, recipient, channel, "delivered", attempts=1)
                else:
                    yield NewDelivery(id, tenant, recipient, channel, "pending")


def _with_runs(
    session: Session, planned: list[NewDelivery], trace: str | None
) -> list[NewDelivery]:
    requests = [request_for(_run_for(each), trace) for each in planned if each.state == "pending"]
    if not requests:
        return planned
    added = iter(runs.insert(session, requests))
    return [
        each._replace(run_id=next(added)[0]) if each.state == "pending" else each
        for each in planned
    ]


def _run_for(delivery: NewDelivery) -> NewRun:
    arguments = {"notification": delivery.notification_id, "recipient": delivery.recipient}
    target = Target(delivery_task(delivery.channel), json.dumps(arguments))
    return NewRun(target, tenant=delivery.tenant)
