"""Generated requests, valid and not, against every operation of the OpenAPI spec."""

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from kalends import Daily, Schedule
from kalends.notify import Hub
from kalends.web import create_app
from tests.web.support import allow_everything, on_sqlite


@on_sqlite
def test_no_request_gets_a_server_error(app, job):
    allow_everything(app)
    Hub(app)
    web = create_app(app, user=lambda request: "ada")
    operations = [
        each.ok()
        for each in schemathesis.openapi.from_asgi("/openapi.json", web).get_all_operations()
    ]
    assert len(operations) > 30

    for operation in operations:
        # The simplest values that are generated, so that some requests find their mark.
        app.schedules.put(Schedule("0", job, Daily("02:00")))
        app.runs.add(job)
        negative = operation.as_strategy(generation_mode=schemathesis.GenerationMode.NEGATIVE)

        @given(operation.as_strategy() | negative)
        @settings(
            max_examples=5,
            derandomize=True,
            database=None,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        def check(case):
            case.call_and_validate(checks=[not_a_server_error, response_schema_conformance])

        check()
