"""A blank report for the start and the end of each weekday's shift: ten rows a week, and no code.

Create the table below in Kalends' database, call `open_site("north", "Europe/Oslo")` for each
site, and run `kalends worker examples.shift_reports:app`.
"""

from kalends import SLOT, TENANT, Schedule, Scheduler, Weekly

TABLE = """CREATE TABLE shift_reports (
    site text NOT NULL,
    due_at timestamptz NOT NULL,
    remarks text NOT NULL DEFAULT '',
    PRIMARY KEY (site, due_at)
)"""

app = Scheduler()
reports = app.entity("ShiftReport", table="shift_reports")


def open_site(site: str, zone: str) -> None:
    report = reports.template(site=TENANT, due_at=SLOT)
    shifts = Weekly(["mon", "tue", "wed", "thu", "fri"], ["09:00", "17:00"])
    app.schedules.put(Schedule("shift-report", report, shifts, zone=zone, tenant=site))
