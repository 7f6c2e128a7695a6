"""Every POST route carries a form out once, however many copies of it arrive."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings as configured
from django.db import connection
from django.http import HttpResponse
from django.test import Client
from django.urls import get_resolver
from django.utils import timezone

from runs import actions
from runs.access import pairing
from runs.models import Preferences, Run, Submission
from runs.views.guards import PUBLIC
from support.scenario import spec

ROUTES = [one for one in get_resolver().url_patterns if not f"/{one.pattern}".startswith(PUBLIC)]
KEY = {"Idempotency-Key": "one"}
SETTINGS = {"time_zone": "UTC", "night_opens": "22:00", "night_closes": "7:00", "csrfmiddlewaretoken": "page"}


@pytest.fixture
def task(project, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up-for-tests")
    return {"project": project.pk, "text": spec()}


def token_of(client, path):
    return re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(path).text)[1]


def test_every_route_runs_its_view_once_for_two_copies(user, monkeypatch):
    assert len(ROUTES) > 40
    for route in ROUTES:
        calls = []

        def view(request, calls=calls, **_):
            calls.append(request)
            return HttpResponse(f"Call {len(calls)}", headers={"HX-Redirect": "/next"})

        monkeypatch.setattr(route, "callback", view)
        path = "/" + re.sub("<.*?>", "1", str(route.pattern))
        for fields, headers in (({"csrfmiddlewaretoken": "page"}, {}), ({}, KEY)):
            first, second = (user.post(path, {"text": "Yes", **fields}, headers=headers) for _ in "12")
            assert (second.text, second["HX-Redirect"]) == (first.text, "/next"), path
        assert len(calls) == 2, path


def test_every_form_in_the_templates_sends_a_key():
    """The script gives one to each request from htmx. A plain form needs its CSRF token."""
    keyless = {
        path.name
        for path in Path(configured.ASSETS, "templates").rglob("*.html")
        for tag, body in re.findall(r'(<form[^>]*method="post"[^>]*>)(.*?)</form>', path.read_text(), re.DOTALL)
        if "hx-post" not in tag and "csrf_token" not in body and "parts/fields.html" not in body
    }
    assert keyless == {"notice.html", "confirm.html"}  # these use a sign-in link, which works once


def test_a_task_is_queued_once_from_one_page_and_again_from_another(user, task):
    for expected in (1, 2):
        form = task | {"csrfmiddlewaretoken": token_of(user, "/specs/new")}
        assert len({user.post("/specs/new", form)["Location"] for _ in "123"}) == 1
        assert Run.objects.count() == expected


def test_copies_that_arrive_together_are_carried_out_once(transactional_db, user, task):
    together = threading.Barrier(4)

    def send(_):
        client = Client()
        client.cookies = user.cookies
        together.wait()
        try:
            return client.post("/specs/new", task, headers=KEY)["Location"]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(send, range(4))) == {f"/runs/{Run.objects.get().pk}"}


def test_a_refused_form_can_be_sent_again_once_the_cause_is_gone(user, run, task):
    form = task | {"after": run.pk + 1}
    assert user.post("/specs/new", form, headers=KEY).status_code == 422
    user.post("/specs/new", task)
    assert user.post("/specs/new", form, headers=KEY).status_code == 302


def test_a_form_that_broke_halfway_is_not_carried_out_again(user, task, monkeypatch):
    user.raise_request_exception = False
    with monkeypatch.context() as patch:
        patch.setattr(actions.queueing, "announce", lambda *_: 1 / 0)
        assert user.post("/specs/new", task, headers=KEY).status_code == 500
    Submission.objects.update(created=timezone.now() - timedelta(minutes=1))
    assert user.post("/specs/new", task, headers=KEY).status_code == 409
    assert Run.objects.count() == 1


def test_an_old_copy_neither_undoes_a_later_form_nor_says_saved(user):
    statuses = [user.post("/settings", SETTINGS | {"night_usd": cap}).status_code for cap in ("50", "5", "50")]
    assert (statuses, Preferences.load().night_usd) == ([302, 302, 409], 5)


def test_a_response_is_kept_from_other_devices_and_a_sign_in_link_is_not_stored(user, task):
    assert "/pair/" in user.post("/settings/devices", {"pair": ""}, headers=KEY).text
    assert not Submission.objects.exists()
    other = Client()
    other.get(f"/pair/{pairing.new_token()}")
    assert len({client.post("/specs/new", task, headers=KEY)["Location"] for client in (user, other)}) == 2


def test_run_again_leads_to_the_run_that_it_already_queued(user, run, task):
    assert len({user.post(f"/runs/{run.pk}/again")["HX-Redirect"] for _ in "12"}) == 1
    assert Run.objects.count() == 2


@pytest.mark.parametrize("page", ["settings", "spec", "project", "hours"])
def test_a_form_that_edits_what_has_since_changed_is_refused_and_keeps_its_text(user, run, page):
    path, fields, name, newer, older = {
        "settings": ("/settings", SETTINGS, "night_usd", "5", "512.25"),
        "spec": (f"/specs/{run.spec_id}", {"text": spec(), "save": ""}, "cron", "0 3 * * sun", "7 2 * * tue"),
        "project": (f"/projects/{run.project_id}", {"name": "repo"}, "options", "max_usd: 1", "max_usd: 512.25"),
        "hours": ("/settings/notifications", {"quiet_from": "22:00"}, "morning", "06:10", "08:25"),
    }[page]

    def version(response):
        return {"version": re.search(r'name="version" value="(\w+)"', response.text)[1]}

    fields = fields | version(user.get(path))
    assert user.post(path, fields | {name: newer}).status_code == 302
    refused = user.post(path, fields | {name: older})
    assert refused.status_code == 422 and "changed elsewhere" in refused.text and older in refused.text
    assert older not in user.get(path).text
    assert user.post(path, fields | version(refused) | {name: older}).status_code == 302
