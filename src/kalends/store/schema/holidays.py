"""Holiday lists."""

TABLES = (
    """CREATE TABLE kalends_holiday_lists (
    tenant {name} NOT NULL,
    name {name} NOT NULL,
    days text NOT NULL,  -- A JSON object from ISO date to label.
    PRIMARY KEY (tenant, name)
)""",
)
