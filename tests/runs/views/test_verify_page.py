from support.app import App
from support.referee import Referee
from support.repos import commit, git, make_repo
from support.scenario import FILES, done, fix, replies


def look(page, tmp_path, name):
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.screenshot(path=tmp_path / f"{name}-{width}.png", full_page=True)


def test_a_branch_is_verified_from_the_project_page_and_handed_to_the_agent(phone, tmp_path):
    repo = make_repo(tmp_path / "repo", FILES)
    git(repo, "switch", "-qc", "theirs")
    head = commit(repo, {"answer.txt": "41\n", "notes.txt": "mine\n"}, "Fix the answer")
    git(repo, "switch", "-q", "main")
    with Referee(replies(fix(), done())) as api, (app := App(tmp_path, api.url)).serve() as server:
        app.json("project", "--repo", str(repo), "--check", "sh check.sh")
        phone.goto(server.link)
        phone.goto(f"{server.url}/projects/1")
        phone.get_by_label("Branch or commit").fill("their")
        phone.get_by_label("Skip the review").check()
        phone.get_by_role("button", name="Verify").click()
        phone.get_by_text("has no branch, tag or commit").wait_for()
        look(phone, tmp_path, "form")
        phone.get_by_label("Branch or commit").fill("theirs")
        phone.get_by_role("button", name="Verify").click()
        hand_over = phone.get_by_role("button", name="Hand to the agent up to $15")
        hand_over.wait_for()
        look(phone, tmp_path, "report")
        assert not api.log
        hand_over.click()
        phone.get_by_text("The checks pass on a fresh checkout").first.wait_for()
    assert git(repo, "rev-parse", "agentdesk/1-fix-the-answer^", "theirs").split() == [head, head]
