"""Places in a list, as a link can carry them."""

from datetime import UTC, datetime

from kalends.limits import check_key, check_tenant
from kalends.model.records import ScheduleInfo, Status


def schedules_after(key: str | None, tenant: str | None) -> ScheduleInfo | str | None:
    """Stands in for the last schedule of a page, which may have been deleted since."""
    if key is None or tenant is None:
        return key  # A key alone is a place in the caller's own tenant.
    key, tenant = check_key(key, "after"), check_tenant(tenant)
    never = datetime.min.replace(tzinfo=UTC)
    return ScheduleInfo(0, key, tenant, None, Status.RETIRED, None, None, 0, None, never, False)
