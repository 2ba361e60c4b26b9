import json
import subprocess
import sys

from tests.contrib import services
from tests.support.helpers import ROOT, eventually, sql

MANAGE = [sys.executable, str(ROOT / "examples/django_shop/manage.py")]


def manage(folder, *arguments):
    ended = subprocess.run([*MANAGE, *arguments], cwd=folder, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended


def test_its_own_tests_pass(tmp_path):
    assert "Ran 3 tests" in manage(tmp_path, "test", "shop").stderr
    assert list(tmp_path.iterdir()) == []


def test_a_worker_bills_a_customer_who_signed_up(tmp_path):
    manage(tmp_path, "migrate")
    sign_up = """from django.test import Client
Client(SERVER_NAME="localhost").post("/sign-up", {"email": "a@example.org", "zone": "UTC"})"""
    manage(tmp_path, "shell", "-c", sign_up)
    manage(tmp_path, "kalends", "schedules", "trigger", "bill:1")
    url = f"sqlite:///{tmp_path}/shop.db"
    with services.process(*MANAGE, "kalends", "worker", cwd=tmp_path):
        eventually(lambda: sql(url, "SELECT customer_id FROM shop_invoice") == [(1,)], 90)
    listed = json.loads(manage(tmp_path, "kalends", "schedules", "list", "--json").stdout)
    assert {each["key"] for each in listed} == {"bill:1", "weekly-report"}
