from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.app import App
from support.referee import Referee, call
from support.repos import commit, git, make_repo
from support.scenario import CALC, PYTEST, done, fix_calc, replies, spec

expect.set_options(timeout=60_000)
NOTE = "Say <b>what</b> it does."


def script():
    changes = [{"test": "tests/test_calc.py::test_double", "why": "A larger number says more."}]
    return replies(
        fix_calc(),
        call("edit_file", path="tests/test_calc.py", old_str="double(2) == 4", new_str="double(3) == 6"),
        done(test_changes=changes),
        call("edit_file", path="calc.py", old_str="a + b", new_str="a + b  # the sum"),
        done(test_changes=changes),
    )


def assert_accessible(page):
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        found = Axe().run(page).response["violations"]
        assert not [one for one in found if one["impact"] in ("serious", "critical")]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_judging_the_night_over_coffee(phone, tmp_path):
    repo = make_repo(tmp_path / "calc", CALC)
    with Referee(script()) as api, (app := App(tmp_path, api.url)).serve() as server:
        app.cli("queue", "-", "--repo", repo, input=spec(f"`{PYTEST}`", title="Make add add"))
        phone.goto(server.link)
        app.wait_for(1, "needs_review")
        phone.goto(f"{server.url}/runs/1/diff")
        expect(phone.locator(".file").first).to_contain_text("Changed test")
        expect(phone.locator("details.file").first).to_contain_text("test_calc.py")

        phone.locator(".added code", has_text="a + b").tap()
        phone.get_by_role("textbox", name="Comment").fill(NOTE)
        phone.get_by_role("button", name="Save draft").tap()
        expect(phone.locator(".remarked")).to_have_text(NOTE)
        expect(phone.locator(".comment")).to_have_count(0)
        phone.reload()
        phone.locator(".remarked").tap()
        expect(phone.get_by_role("textbox", name="Comment")).to_have_value(NOTE)
        assert_accessible(phone)
        phone.get_by_role("button", name="Cancel").tap()
        phone.get_by_role("button", name="Send 1 comment").tap()
        phone.wait_for_url("**/runs/1")
        app.wait_for(1, "needs_review")

        commit(repo, {"README.md": "The base moves on.\n"})
        phone.goto(f"{server.url}/runs/1/diff")
        expect(phone.get_by_text("# the sum")).to_be_visible()
        phone.get_by_role("button", name="Merge into main").dblclick()
        expect(phone.locator("#decision")).to_contain_text("The checks passed on the merge.")
        assert "# the sum" in (repo / "calc.py").read_text()
        assert git(repo, "rev-list", "--merges", "--count", "main") == "1"
        assert app.json("show", 1)["approved"]
    assert not phone.errors
