import sys
from contextlib import ExitStack

import httpx
import pytest

from tests.contrib import services
from tests.support.helpers import ROOT, eventually
from tests.support.postgres import free_port


@pytest.fixture
def browser(url, tmp_path):
    """Makes clients of the example, served by uvicorn."""
    port = free_port()
    store, rest = url.split(":", 1)
    driver = "sqlite+aiosqlite" if store == "sqlite" else "postgresql+asyncpg"
    command = [sys.executable, "-m", "uvicorn", "main:api", "--port", str(port), "--no-access-log"]
    env = {"DATABASE_URL": f"{driver}:{rest}", "PYTHONPATH": str(ROOT / "examples/fastapi_billing")}
    with services.process(*command, cwd=tmp_path, **env) as server, ExitStack() as stack:
        services.wait_for_port(server, port)
        options = {"base_url": f"http://127.0.0.1:{port}", "timeout": 60, "trust_env": False}
        yield lambda: stack.enter_context(httpx.Client(**options))


def sign_up(client, name, zone):
    return client.post("/tenants", json={"name": name, "zone": zone}).status_code


def test_each_tenant_is_billed_and_reminded_and_sees_only_its_own(browser, live_app):
    acme, globex, stranger = browser(), browser(), browser()
    assert sign_up(acme, "acme", "Asia/Tokyo") == sign_up(globex, "globex", "Europe/Rome") == 201
    assert sign_up(stranger, "acme", "UTC") == 409
    assert sign_up(stranger, "initech", "Middle/Earth") == 422
    zones = {each.tenant: each.definition.zone for each in live_app.schedules.list()}
    assert zones == {"acme": "Asia/Tokyo", "globex": "Europe/Rome"}

    for tenant in zones:
        live_app.schedules.trigger("monthly-bill", tenant=tenant)
    (paid,), (unpaid,) = (eventually(lambda c=c: c.get("/invoices").json()) for c in (acme, globex))
    assert acme.post(f"/invoices/{unpaid['id']}/pay").status_code == 404
    assert acme.post(f"/invoices/{paid['id']}/pay").status_code == 204
    assert live_app.runs.get(f"reminder:{paid['id']}", tenant="acme").state == "cancelled"
    live_app.runs.reschedule(f"reminder:{unpaid['id']}", None, tenant="globex")
    eventually(lambda: globex.get("/invoices").json()[0]["reminded"])

    assert stranger.get("/scheduler/").status_code == 401
    assert acme.get("/scheduler/").status_code == 200
    assert [each["tenant"] for each in acme.get("/scheduler/api/schedules").json()] == ["acme"]
    assert {each["tenant"] for each in acme.get("/scheduler/api/runs").json()} == {"acme"}
    assert acme.post("/scheduler/api/schedules/monthly-bill/pause").status_code == 403
