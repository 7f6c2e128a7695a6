from axe_playwright_python.sync_playwright import Axe

from runs.execution import trials
from runs.models import Project, Trial
from support.app import App
from support.referee import Referee, call
from support.repos import git, make_repo
from support.scenario import replies

UNITTEST = "python3 -m unittest discover -s tests"
FILES = {
    "tests/test_sums.py": "import unittest\nclass Sums(unittest.TestCase):\n"
    "    def test_one(self): open('built').close()\n"
}


def offline(app):
    app.env["PIP_NO_INDEX"] = "1"
    return app


def look(page, tmp_path, name):
    found = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
    assert not [one for one in found if one["impact"] in ("serious", "critical")], name
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.screenshot(path=tmp_path / f"{name}-{width}.png", full_page=True)


def test_a_project_is_added_repaired_accepted_edited_and_removed(phone, tmp_path):
    repo = make_repo(tmp_path / "repo", FILES)
    script = replies(call("propose_setup", setup="touch built", checks=[UNITTEST]).but(delay_s=4))
    api = Referee(script, role_of=lambda body: "main")
    with api, offline(app := App(tmp_path, api.url)).serve() as server:
        phone.goto(server.link)
        phone.goto(f"{server.url}/projects")
        phone.get_by_text("at most $0.50").wait_for()
        phone.get_by_label("Path or git URL").fill(str(repo))
        phone.get_by_role("button", name="Add project").click()
        phone.get_by_text("An agent now tries").wait_for()
        look(phone, tmp_path, "progress")
        phone.get_by_text("1 test passes in").wait_for()
        look(phone, tmp_path, "result")
        assert app.json("project", "--repo", repo)["checks"] == []
        phone.get_by_role("button", name="Accept and write a task").click()
        phone.get_by_label("Task").wait_for()

        phone.goto(f"{server.url}/projects/1")
        phone.get_by_label("PATH", exact=True).fill("/usr/bin:/bin")
        phone.get_by_role("button", name="Save", exact=True).click()
        phone.get_by_text("Saved.").wait_for()
        look(phone, tmp_path, "project")
        saved = app.json("project", "--repo", repo)
        assert (saved["checks"], saved["path"]) == ([UNITTEST], "/usr/bin:/bin")

        phone.get_by_label("Delete its runs").check()
        phone.get_by_role("button", name="Remove project").click()
        phone.get_by_text("Add a project").wait_for()
        assert not list(app.home.glob("projects/*")) and not git(repo, "status", "--short") and not phone.errors


def test_only_the_trial_that_a_page_showed_is_accepted_and_a_dead_one_can_be_tried_again(user, project):
    url = f"/projects/{project.pk}/trial"
    old = Trial.objects.create(project=project, stage=Trial.Stage.TAKEN)
    assert "interrupted" in user.get(url).text and not trials.pending()
    user.post(url), user.post(url)
    (new,) = trials.pending()
    Trial.objects.update(stage=Trial.Stage.DONE, found={"checks": ["make test"]})
    user.post(url, {"trial": old.pk})
    assert Project.objects.get().checks == []
    user.post(url, {"trial": new.pk})
    assert Project.objects.get().checks == ["make test"]
