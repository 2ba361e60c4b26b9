"""Creating and editing a schedule, with a preview as one types."""

from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256

from fastapi import APIRouter, Response

from kalends.access import Acting
from kalends.calendars import zone_names
from kalends.errors import (
    Conflict,
    Denied,
    InvalidInput,
    KalendsError,
    MissingExtra,
    NotFound,
    ProviderError,
    StateError,
)
from kalends.model.documents import schedule_from_json, schedule_to_json
from kalends.model.records import ScheduleInfo, Slot
from kalends.model.schedule import Schedule
from kalends.model.targets import Target, Template, canonical
from kalends.web.failures import status_of
from kalends.web.pages.fields import CALENDAR_FIELDS, MISFIRE_FIELDS, Document, Fields
from kalends.web.pages.visit import Form, Visit

router = APIRouter()
_MISTAKES = (InvalidInput, MissingExtra, Denied, NotFound, Conflict, StateError, ProviderError)
"""What is shown beside the form, which keeps all that was typed."""


@dataclass
class _Preview:
    sentence: str = ""
    zone: str = "UTC"
    slots: list[Slot] = field(default_factory=list)
    fault: str | None = None


@router.get("/schedules/new")
def new(visit: Visit) -> Response:
    if not visit.acting.can("schedules", "create"):
        raise Denied("no rule lets you create schedules")
    return _editor(visit, Fields.blank(), None)


@router.post("/schedules/new")
def create(visit: Visit, form: Form) -> Response:
    acting, fields = visit.acting, Fields.submitted(form)
    try:
        named = {"key": fields["key"], "tenant": fields["tenant"]}
        schedule = _schedule(acting, fields, named, None)
        with suppress(NotFound, Denied):
            acting.schedules.get(schedule.key, tenant=schedule.tenant)
            raise Conflict(f"a schedule already has the key {schedule.key!r}: choose another")
        info = acting.schedules.put(schedule)
    except _MISTAKES as error:
        return _editor(visit, fields, None, error)
    return visit.done("The schedule is created.", "/schedule", key=info.key, tenant=info.tenant)


@router.get("/schedule/edit")
def edit(visit: Visit, key: str, tenant: str = "") -> Response:
    info = _editable(visit.acting, key, tenant)
    fields = (
        Fields.showing(schedule_to_json(info.definition)) if info.definition else Fields.blank()
    )
    fields.texts["based_on"] = _digest(info)
    return _editor(visit, fields, info)


@router.post("/schedule/edit")
def save(visit: Visit, form: Form, key: str, tenant: str = "") -> Response:
    acting, fields = visit.acting, Fields.submitted(form)
    info = _editable(acting, key, tenant)
    try:
        if fields["based_on"] != _digest(info):
            fields.texts["based_on"] = _digest(info)
            raise Conflict(
                "someone else changed this schedule meanwhile: save again to overwrite their "
                "change, or cancel to see it"
            )
        named = {"key": key, "tenant": info.tenant}
        acting.schedules.put(_schedule(acting, fields, named, info.definition))
    except _MISTAKES as error:
        return _editor(visit, fields, info, error)
    return visit.done("The changes are saved.", "/schedule", key=key, tenant=info.tenant)


@router.post("/schedules/preview")
def preview(visit: Visit, form: Form, tenant: str = "") -> Response:
    fields = Fields.submitted(form)
    return visit.page("preview.html", preview=_preview(visit.acting, fields, tenant))


def _editable(acting: Acting, key: str, tenant: str) -> ScheduleInfo:
    info = acting.schedules.get(key, tenant=tenant)
    for part in ("rules", "exclusions"):
        if not acting.can(part, "read", tenant=info.tenant):
            raise Denied(f"no rule lets you read its {part}, which saving would overwrite")
    return info


def _schedule(acting: Acting, fields: Fields, named: Document, old: Schedule | None) -> Schedule:
    name, arguments = fields["target"], fields.arguments()
    if not name:
        raise InvalidInput("choose a target")
    # A target that was left alone stays as it is stored, even if this process lacks its code.
    is_kept = old and old.target == type(old.target)(name, canonical(arguments))
    target = old.target if old and is_kept else acting.target(name, arguments)
    title = fields["name"]
    if old and title == old.name.replace("\r", "").replace("\n", ""):
        title = old.name  # A browser strips line breaks from the field.
    aim = {"entity" if isinstance(target, Template) else "task": name, "name": title}
    return schedule_from_json(fields.timing() | named | aim, lambda *_: target)


def _editor(
    visit: Visit, fields: Fields, info: ScheduleInfo | None, fault: KalendsError | None = None
) -> Response:
    targets = visit.acting.targets()
    # Among several, none is chosen for the person: the first might be the one that bills.
    if fields["target"] not in targets and (fields["target"] or len(targets) != 1):
        targets.insert(0, fields["target"])
    return visit.page(
        "editor.html",
        status_of(fault) if fault else 200,
        fields=fields,
        fault=fault and str(fault),
        named={"key": info.key, "tenant": info.tenant} if info else {},
        declared=info and info.declared,
        preview=_preview(visit.acting, fields, info.tenant if info else ""),
        targets={name: name or "Choose one" for name in targets},
        zones=zone_names(),
        calendars=CALENDAR_FIELDS,
        misfires=MISFIRE_FIELDS,
    )


def _preview(acting: Acting, fields: Fields, tenant: str) -> _Preview:
    try:
        named = {"key": "draft", "task": "draft", "tenant": tenant or fields["tenant"]}
        draft = schedule_from_json(fields.timing() | named, lambda name, _: Target(name))
        return _Preview(str(draft.when), draft.zone, acting.schedules.preview_definition(draft, 8))
    except _MISTAKES as error:
        return _Preview(fault=str(error))


def _digest(info: ScheduleInfo) -> str:
    document = info.definition and schedule_to_json(info.definition)
    return sha256(canonical(document).encode()).hexdigest()
