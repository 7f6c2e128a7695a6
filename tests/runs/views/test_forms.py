import html
import re

import pytest

from runs.models import Project, Run, Spec
from support.scenario import spec


def refusal(response, typed):
    """The one line of a form that came back as it was typed."""
    assert response.status_code == 422
    assert html.escape(typed) in response.text
    (line,) = re.findall(r'role="alert".*?>(.*?)</p>', response.text)
    return html.unescape(re.sub("<.*?>", "", line))


def test_a_new_project_has_no_commands_until_they_are_saved(user, repo):
    assert "Waiting for a worker" in user.post("/projects", {"source": str(repo)}, follow=True).text
    project = Project.objects.get()
    assert (project.checks, project.options) == ([], {})
    typed = {"name": "App", "setup": "make", "checks": "a\r\n\r\nb", "options": "Max USD: $3", "hosts": "example.com"}
    assert user.post(f"/projects/{project.pk}", typed).status_code == 302
    project.refresh_from_db()
    assert (project.checks, project.hosts) == (["a", "b"], ["example.com"])
    assert project.options == {"max_usd": 3, "setup": "make"}
    assert user.post("/projects", {"source": str(repo)}).url == f"/projects/{project.pk}"


def test_saving_settings_keeps_them_and_any_host_learned_meanwhile(user, project):
    options = {"setup": "a\nb", "base": "1.10", "sandbox": "off", "scope": ["*.py", "a, b"], "max_usd": 2.5}
    Project.objects.update(options=options, hosts=["old.example"])
    shown = user.get(f"/projects/{project.pk}").context["form"].initial
    Project.objects.update(hosts=["old.example", "new.example"])
    user.post(f"/projects/{project.pk}", shown | {"hosts": ""})
    project.refresh_from_db()
    assert (project.options, project.hosts) == (options, ["new.example"])


@pytest.mark.parametrize(
    ("form", "words"), [("{}", "not a git repo"), ("{}/x", "no folder"), ("file://{}/x", "Cannot")]
)
def test_a_bad_source_adds_no_project(user, tmp_path, form, words):
    assert words in refusal(user.post("/projects", {"source": form.format(tmp_path)}), form.format(tmp_path))
    assert not Project.objects.exists()


@pytest.mark.parametrize(
    ("field", "typed", "words"),
    [("options", "max_ust: 3", "max_usd"), ("options", "a: [", "YAML"), ("hosts", "http://<b>", "not a host")],
)
def test_bad_settings_are_refused(user, project, field, typed, words):
    assert words in refusal(user.post(f"/projects/{project.pk}", {"name": "App", field: typed}), typed)


def test_credentials_in_a_source_are_never_shown(user, project):
    Project.objects.update(source="https://me:made-up@example.com/a.git")
    for url in ("/projects", f"/projects/{project.pk}"):
        assert "https://example.com/a.git" in user.get(url).text
        assert "made-up" not in user.get(url).text


def test_a_spec_is_saved_edited_and_queued_and_the_run_keeps_its_copy(user, project):
    user.post("/specs/new", {"project": project.pk, "text": "First.", "save": ""})
    url = f"/specs/{Spec.objects.get().pk}"
    assert not Run.objects.exists()
    assert "Queued" in user.post(url, {"text": "Second."}, follow=True).text
    assert "Saved." in user.post(url, {"text": "Third.", "save": ""}, follow=True).text
    assert (Run.objects.get().task.text, Spec.objects.get().text) == ("Second.", "Third.")
    assert "Third" in user.get("/specs").text


@pytest.mark.parametrize(
    ("text", "words"),
    [(spec(base="mian"), "'main'"), (spec(max_turns="many"), "max_turns"), ("  ", "empty"), ("a\0b", "Null")],
)
def test_a_bad_spec_queues_nothing(user, project, text, words):
    assert words in refusal(user.post("/specs/new", {"project": project.pk, "text": text}), text)
    assert not Run.objects.exists()


def test_queuing_needs_a_key(user, project, settings):
    settings.MODEL_BASE_URL = ""
    assert "no API key" in refusal(user.post("/specs/new", {"project": project.pk, "text": "Do it."}), "Do it.")


@pytest.mark.parametrize("headers", [{}, {"HX-Request": "true"}])
def test_a_reply_shows_at_once_and_one_too_long_comes_back(user, run, headers):
    url, long = f"/runs/{run.pk}/reply", "x" * 20_001
    assert "20,000" in refusal(user.post(url, {"text": long}, headers=headers), long)
    user.post(url, {"text": "Use tabs"}, headers=headers)
    assert re.search("not read yet.*Use tabs", user.get(f"/runs/{run.pk}").text)


def test_cancel_ends_a_run_once(transactional_db, user, run):
    assert 'data-status="cancelled"' in user.post(f"/runs/{run.pk}/cancel", follow=True).text
    assert "already ended" in refusal(user.post(f"/runs/{run.pk}/cancel"), "")
