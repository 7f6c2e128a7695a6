import os
import shutil

import pytest
from django.test import Client
from django.utils import timezone

from agentdesk.harness import events as ev
from runs import actions
from runs.access import pairing
from runs.models import Event
from support.repos import make_repo
from support.scenario import FILES, spec

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
]
CHROMIUMS = ("chromium", "chromium-browser", "google-chrome")
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def stranger(db, settings, tmp_path):
    settings.HOME = tmp_path / "data"
    (settings.HOME / "private").mkdir(parents=True)
    settings.BIND_HOST = "testserver"
    settings.MODEL_BASE_URL = "http://127.0.0.1:0"
    return Client()


@pytest.fixture
def user(stranger):
    client = Client()
    client.get(f"/pair/{pairing.new_token()}")
    return client


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", FILES)


@pytest.fixture
def project(user, repo):
    return actions.find_project(str(repo))


@pytest.fixture
def run(project):
    return actions.queue(actions.create_run(project, spec()))


@pytest.fixture
def log(run):
    """Appends events to the run, as its worker would."""

    def append(*events):
        Event.objects.bulk_create(
            Event(run=run, seq=seq, kind=event.kind, agent=event.agent, at=timezone.now(), data=ev.encode(event))
            for seq, event in enumerate(events, run.last_seq + 1)
        )
        run.last_seq += len(events)
        run.save()

    return append


@pytest.fixture
def browser(tmp_path):
    """The Chromium on PATH, or else the one that `playwright install chromium` fetched."""
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    with sync_playwright() as playwright:
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        chromium = playwright.chromium.launch(executable_path=program, args=QUIET, env=env)
        yield chromium
        chromium.close()


@pytest.fixture
def phone(browser):
    """A page at a phone's size. Its `errors` are the console's, which include the content policy's."""
    page = browser.new_context(**PHONE).new_page()
    page.set_default_timeout(60_000)
    page.errors = []
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    return page
