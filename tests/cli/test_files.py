from datetime import date, timedelta
from pathlib import Path

import pytest

from kalends import (
    TENANT,
    At,
    BusinessDays,
    CatchUp,
    Cron,
    Daily,
    Every,
    EverySlot,
    Exclusion,
    Holidays,
    Monthly,
    RRule,
    Schedule,
    Skip,
    Target,
    Template,
)
from tests.support.helpers import sql, utc

GOOD = '[[schedules]]\nkey = "good"\ntask = "job"\nwhen = "0 2 * * *"\n'


def write(text, name="s.toml"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def varied():
    odd = '{"a":null,"b c":[1,2.5,{"é":"\\u001b\\u009b\\n\\"\\\\"}],"e":{}}'
    return [
        Schedule("a", Target("job", odd), [Cron("@daily"), Every(hours=7)], misfire=Skip()),
        Schedule("b", Target("job", odd.replace("null", "true")), At(utc("2099-01-01T00:00"))),
        Schedule(
            "c\u202e",
            Template("Bill", '{"account":7}'),
            Monthly(-1, "23:00").shifted(days=-3),
            name="Månad",
            zone="Europe/Stockholm",
            start=date(2027, 4, 1),
            until=utc("2099-01-01T00:00"),
            max_runs=500,
            exclude=[Holidays(dates=["2027-12-24"]), Exclusion("2027-07-01", "2027-07-31")],
            misfire=CatchUp(5, timedelta(days=1), overflow="skip_oldest"),
            overlap="allow",
            jitter=1.5,
            backfill_from=date(2027, 1, 1),
        ),
        Schedule("d", Target("job"), RRule("DTSTART:20270104T090000\nRRULE:FREQ=WEEKLY")),
        Schedule("a", Target("job"), BusinessDays("08:00"), misfire=EverySlot(2), tenant="acme"),
    ]


@pytest.mark.parametrize("name", ["out.toml", "out.json"])
def test_export_and_apply_round_trip(bare, app, url, name):
    app.schedules.put_many(varied())
    bare(f"schedules export {name} --url {url}")
    assert bare.json(f"schedules apply {name} --url {url}")["unchanged"] == 5

    app.schedules.delete_many(tenant="acme")
    for key in ("a", "b", "c\u202e", "d"):
        app.schedules.delete(key)
    assert bare.json(f"schedules apply {name} --url {url}")["created"] == 5
    assert [info.definition for info in app.schedules.list()] == varied()


@pytest.mark.parametrize("option", ["", "--json"])
def test_an_export_can_be_piped_even_if_empty(kalends, app, job, option):
    for expected in (0, 1):
        document = kalends.text(f"schedules export {option}")
        assert kalends.json("schedules apply -", input=document)["unchanged"] == expected
        app.schedules.put(Schedule("s", job, Daily("02:00")))


def test_an_export_does_not_bring_the_retired_back(kalends, app, job):
    app.schedules.put_many(Schedule(key, job, Daily("02:00")) for key in ("gone", "held"))
    app.schedules.retire("gone")
    app.schedules.pause("held")
    result = kalends("schedules export")
    assert "gone" not in result.stdout and "held" in result.stdout
    assert "Left out 1 retired" in result.stderr and "1 not active" in result.stderr
    assert "gone" in kalends.text("schedules export --status retired")


def test_a_file_as_a_person_writes_it(kalends, app, job):
    text = """\ufeff[[schedules]]
    key = "bill"
    task = "job"
    zone = "Asia/Tokyo"
    when = { kind = "daily", at = 23:00:00 }
    start = 2027-04-01T09:00:00
    until = 2027-12-31
    jitter = "5m"
    [schedules.arguments]
    n = 7
    """.replace("\n", "\r\n")
    kalends("schedules apply", write(text))
    assert app.schedules.get("bill").definition == Schedule(
        "bill",
        job.bind(n=7),
        Daily("23:00"),
        zone="Asia/Tokyo",
        start=utc("2027-04-01T00:00"),
        until=date(2027, 12, 31),
        jitter=300,
    )
    assert app.schedules.changes("bill")[0].who == "olga"


def test_a_dry_run_reports_what_the_real_one_does_and_writes_nothing(kalends, app, job):
    app.schedules.put(Schedule("good", job, Cron("0 3 * * *")))
    name = write(GOOD + GOOD.replace("good", "new"))
    before = app.schedules.list(), app.schedules.changes("good")

    rehearsed = kalends.json("schedules apply --dry-run", name)

    assert (app.schedules.list(), app.schedules.changes("good")) == before
    assert [each["action"] for each in rehearsed["schedules"]] == ["edited", "created"]
    assert "03:00" in rehearsed["schedules"][0]["what"]
    assert kalends.json("schedules apply", name) == rehearsed | {"dry_run": False}


def test_a_dry_run_makes_no_database(bare):
    assert "1 created" in bare.text("schedules apply --dry-run", write(GOOD))
    assert not Path("kalends.db").exists()


@pytest.mark.parametrize("option", ["", "--dry-run"])
def test_one_bad_schedule_stops_them_all(kalends, app, job, option):
    app.schedules.put(Schedule("ended", job, Daily("02:00")))
    app.schedules.retire("ended")
    other = GOOD.replace("good", "other")
    for second, code, words in [
        (other + "zoen = 'UTC'", 2, "schedule 2 ('other'): a schedule has no field 'zoen'; did"),
        (other + "arguments = { n = 'x' }", 2, "do not fit"),
        (other + "exclude = { kind = 'holidays', name = 'x' }", 2, "'other': there is no holiday"),
        (other + "start = 'tomorrow'", 2, "not an ISO date"),
        (GOOD, 2, "two of the schedules have the key"),
        (GOOD.replace("good", "ended"), 4, "retired for good"),
    ]:
        assert words in kalends.error(f"schedules apply {option}", write(GOOD + second), code=code)
        assert app.schedules.count() == 1


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("s.toml", b"", "must hold a list of schedules"),
        ("s.toml", b"[[schedule]]\n", "did you mean 'schedules'?"),
        ("s.toml", b"[schedules]\nkey = 'a'", "must hold a list of schedules"),
        ("s.toml", b"\n[[schedules]]\nkey = a", "line 3"),
        ("s.toml", b"\nkey = 'M\xe5nad'", "line 2 is not UTF-8"),
        ("s.json", b'[{"key": "a", "key": "b"}]', "'key' is given twice"),
        ("s.json", b'[{"key": "a",}]', "line 1 column"),
        ("s.json", b"[" * 100_000, "not valid JSON"),
        ("s.json", b'{"schedules": [7]}', "must hold a list of schedules"),
    ],
    ids=range(9),
)
def test_a_malformed_file(bare, name, content, words):
    Path(name).write_bytes(content)
    error = bare.error("schedules apply", name)
    assert words in error and name in error
    assert not Path("kalends.db").exists()


def test_a_template_is_checked_against_its_table(kalends, app, url):
    sql(url, "CREATE TABLE bills (account integer NOT NULL, owner text)")
    bills = app.entity("Bill", table="bills")
    app.schedules.put(Schedule("s", bills.template(account=7, owner=TENANT), Daily("02:00")))
    document = kalends.text("schedules export")
    assert kalends.json("schedules apply -", input=document)["unchanged"] == 1
    assert "acount" in kalends.error("schedules apply -", input=document.replace("acc", "ac"))
    assert "a run needs a task" in kalends.error("runs add Bill --arg account=7")
    assert kalends.text("schedules trigger s") == "Triggered s, which produced a row.\n"


def test_add_many_is_all_or_nothing(kalends, app):
    first = '[[runs]]\ntask = "job"\nkey = "a"\nat = 2027-03-02T09:00:00\nzone = "Asia/Tokyo"\n'
    error = kalends.error("runs add-many", write(first + '[[runs]]\ntask = "job"\nat = 5'))
    assert "run 2: at must be" in error
    assert app.runs.count() == 0
    kalends("runs add-many", write(first))
    assert app.runs.get("a").due_at == utc("2027-03-02T00:00")
