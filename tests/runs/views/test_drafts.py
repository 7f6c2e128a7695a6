from contextlib import ExitStack

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.utils import timezone
from playwright.sync_api import expect

from runs.execution import drafting
from runs.models import Charge, Draft, Project, Run
from runs.projects import secrets
from support.app import App
from support.referee import Fault, Referee, say
from support.repos import make_repo
from support.scenario import FILES, replies, spec
from support.tasks import claim_next

expect.set_options(timeout=60_000)


@pytest.fixture
def ask(user, project, settings):
    """Asks for a draft, does the background task, and gives what the page then shows."""

    def ask(reply):
        def aside(role, seen):
            ask.heard.append((role, seen.prompt))
            return reply

        settings.MODEL_BASE_URL = stack.enter_context(Referee(replies(), aside=aside)).url
        for _ in range(2):
            assert "Drafting" in user.post("/drafts", {"project": project.pk, "text": "Fix the answer."}).text
        assert not ask.heard
        perform = claim_next("draft")
        assert claim_next("draft") is None
        perform()
        return user.get(f"/drafts/{Draft.objects.get().pk}").text

    ask.heard = []
    with ExitStack() as stack:
        yield ask


def test_a_draft_is_one_paid_request_and_runs_nothing(ask, tmp_path):
    Project.objects.update(checks=["sh check.sh"])
    page = ask(say(f'Sure:\n- `touch {tmp_path}/ran`\n* It is "<b>42\u202e".'))
    ((role, prompt),) = ask.heard
    assert role == "planner" and all(words in prompt for words in ("Fix the answer.", "answer.txt", "sh check.sh"))
    assert "- It is &quot;&lt;b&gt;42&quot;." in page and "Sure" not in page and "Drafted for" in page
    assert 0 < Draft.objects.get().usd == Charge.objects.get().usd <= drafting.MAX_USD
    assert not (tmp_path / "ran").exists() and not Run.objects.exists()


def test_a_draft_asks_for_a_done_means_list_and_sends_no_secret(ask, project):
    secrets.keep(project, "LOGIN", "the answer")
    ask(say("- It is 42."))
    ((_, prompt),) = ask.heard
    assert 'Draft its "Done means"' in prompt and "Markdown list" in prompt and "write the plan" not in prompt
    assert "Fix [masked:LOGIN]." in prompt


@pytest.mark.parametrize(("reply", "words"), [(say("No."), "wrote no list"), (Fault(500), "Scripted fault")])
def test_a_draft_that_fails_says_why(ask, reply, words):
    assert words in ask(reply)


def test_a_draft_that_could_cost_too_much_is_not_sent(ask):
    Project.objects.update(options={"price": [100, 900]})
    assert "could cost over" in ask(say("- Dear.")) and not ask.heard


def test_a_draft_needs_a_key_and_a_task_that_has_no_done_means(user, project, settings, monkeypatch):
    for text, words in (("", "is empty"), (spec(), "already has")):
        assert words in user.post("/drafts", {"project": project.pk, "text": text}).text
    settings.MODEL_BASE_URL = ""
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    assert "There is no API key" in user.post("/drafts", {"project": project.pk, "text": "Do it."}).text
    assert not Draft.objects.exists()


def test_a_draft_that_nobody_made_in_time_is_given_up(user, project):
    draft = drafting.request(project, "Do it.")
    Draft.objects.update(created=timezone.now() - drafting.PATIENCE)
    assert "No draft came" in user.get(f"/drafts/{draft.pk}").text and claim_next("draft") is None


def serious(page):
    found = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found += Axe().run(page).response["violations"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    return [(one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")]


def test_queuing_in_bed(phone, tmp_path):
    def check_pages():
        for path in ("/", "/runs", "/insights"):
            phone.goto(server.url + path)
            assert serious(phone) == []

    draft = say("- `sh check.sh`\n- The answer is 41.")
    with Referee(replies(), aside=lambda *_: draft) as api, (app := App(tmp_path, api.url)).serve() as server:
        phone.goto(server.link)
        check_pages()
        app.cli("pause")
        for name in ("apples", "pears"):
            app.json("queue", "-", "--repo", make_repo(tmp_path / name, FILES), input=spec())
        phone.get_by_role("link", name="New task").tap()
        expect(phone.locator("#id_project option:checked")).to_have_text("pears")
        phone.get_by_label("Task").fill("the answer is off by one")
        for template, kind in (("Add tests", "tests"), ("Fix a bug", "")):
            phone.get_by_role("button", name=template).tap()
            expect(phone.get_by_label("Kind")).to_have_value(kind)
        phone.get_by_role("button", name="Draft it").tap()
        expect(phone.get_by_text("Drafted for")).to_be_visible()
        assert serious(phone) == []
        done = phone.get_by_label("Done means")
        done.fill(done.input_value().replace("41", "42"))
        phone.get_by_role("button", name="Tonight").tap()
        phone.wait_for_url("**/runs/3")
        phone.get_by_role("link", name="Home").first.tap()
        expect(phone.locator("#queued #run-3")).to_contain_text("Fix this bug: the answer is off by one")
        check_pages()
        phone.goto(f"{server.url}/specs/3")
        written = phone.get_by_label("Task").input_value()
        assert written.endswith("fails without the fix.\n- `sh check.sh`\n- The answer is 42.\n")
        assert "New tests" not in written
        phone.close()
    assert (phone.errors, api.refusals) == ([], [])
