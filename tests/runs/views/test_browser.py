from playwright.sync_api import expect

from support.app import App
from support.referee import Referee, call, say
from support.repos import git, make_repo
from support.scenario import CALC, PYTEST, done, fix_calc, replies, spec

expect.set_options(timeout=60_000)
HOLD = "until [ -e go-on ]; do sleep 0.05; done; rm go-on"


def script():
    return replies(
        call("read_file", path="calc.py").but(text="I will read **the code** first."),
        call("bash", command=HOLD),
        fix_calc().but(text="The sign is wrong."),
        done(summary="`add` now adds."),
        say("Thinking aloud, " * 20).but(breaks="silence"),
    )


def test_from_sign_in_to_a_verified_run_and_its_diff(phone, tmp_path):
    repo = make_repo(tmp_path / "calc", CALC)
    with Referee(script()) as api, (app := App(tmp_path, api.url)).serve() as server:
        phone.goto(server.link)
        phone.get_by_role("link", name="Add a project").click()
        phone.get_by_label("Path or git URL").fill(str(repo))
        phone.get_by_role("button", name="Add project").click()
        phone.get_by_role("link", name="Write my own").click()
        phone.get_by_label("Checks").fill(PYTEST)
        phone.get_by_role("button", name="Save", exact=True).click()
        phone.get_by_text("Saved.").wait_for()
        phone.goto(f"{server.url}/specs/new")
        phone.get_by_label("Task").fill("Make add add.")
        phone.get_by_role("button", name="Queue").dblclick()

        expect(phone.locator(".busy", has_text="go-on")).to_contain_text("running")
        expect(phone.locator(".said strong")).to_have_text("the code")
        phone.locator("summary", has_text="calc.py").click()
        expect(output := phone.get_by_text("return a - b")).to_be_visible()
        phone.get_by_label("Reply").fill("Keep it small")
        phone.get_by_role("button", name="Send").click()
        expect(phone.locator("#unread")).to_contain_text("Keep it small")
        expect(phone.get_by_label("Reply")).to_have_value("")
        phone.get_by_label("Reply").fill("Half a thou")
        (app.home / "runs/1/agent/work/go-on").touch()

        expect(phone.locator("#state .pill")).to_have_text("Verified")
        expect(phone.locator("#state")).to_contain_text("add now adds.")
        expect(phone.locator("#timeline .yours")).to_contain_text("Keep it small")
        expect(phone.get_by_text("The sign is wrong.")).to_have_count(1)
        expect(phone.locator(".busy")).to_have_count(0)
        expect(phone.get_by_label("Reply")).to_have_value("Half a thou")
        expect(output).to_be_visible()
        branch = phone.locator("[data-copy]").inner_text().strip()

        phone.get_by_role("link", name="Read the diff").click()
        expect(phone.locator(".added")).to_contain_text("return a + b")
        assert phone.evaluate("document.documentElement.scrollWidth") == 360
        assert [run["status"] for run in app.json("list")] == ["verified"]

        with phone.expect_response("**/stream?*"):
            phone.get_by_role("link", name="Run #1").click()
        expect(phone.get_by_label("Reply")).to_have_value("Half a thou")
        phone.get_by_label("Reply").clear()  # That text was begun while the run ran, so it would be refused as stale.
        phone.get_by_label("Reply").fill("One more thing")
        phone.get_by_role("button", name="Send").click()
        expect(phone.locator("#draft")).to_contain_text("Thinking aloud")
        phone.once("dialog", lambda dialog: dialog.accept())
        phone.get_by_role("button", name="Cancel").click()
        expect(phone.locator("#state .pill")).to_have_text("Cancelled")
        phone.close()
        assert "Traceback" not in app.logs()
    assert "a + b" in git(repo, "show", f"{branch}:calc.py")
    assert (phone.errors, api.refusals) == ([], [])


def test_questions_sub_agents_and_notes_on_a_phone(phone, tmp_path):
    def script():
        yield call("notes", append="Tests need no network.")
        yield call("ask", question="Tabs or spaces?", assumption="Spaces")
        yield call("delegate", task="Look around", can_edit=True)
        yield call("ask", question="Which sign?", options=["Plus", "Minus"])
        yield fix_calc()
        yield done()

    steps = [call("bash", command=HOLD), say("Nothing odd here.")]

    def aside(role, _):
        return steps.pop(0) if role == "subagent" else say("No findings.")

    (tmp_path / "spec.md").write_text(spec(f"`{PYTEST}`"))
    with Referee(script(), aside=aside) as api, (app := App(tmp_path, api.url)).serve() as server:
        app.json("queue", tmp_path / "spec.md", "--repo", make_repo(tmp_path / "calc", CALC))
        phone.goto(server.link)
        phone.get_by_role("link", name="Fix the answer").click()
        phone.locator("#assumptions summary").click()
        (half := phone.locator("#assumptions textarea")).fill("Half a thou")
        phone.locator("summary", has_text="Look around").click()
        expect(phone.locator(".transcript .busy")).to_contain_text("go-on")
        (app.home / "runs/1/agent/work/go-on").touch()
        expect(phone.locator("#state .pill")).to_have_text("Waiting")
        expect(phone.locator(".transcript .said")).to_have_text("Nothing odd here.")
        phone.get_by_role("button", name="Plus").dblclick()
        expect(phone.locator("#state .pill")).to_have_text("Verified")
        expect(phone.locator("#timeline .yours")).to_have_count(1)
        expect(phone.locator("#question")).to_be_hidden()
        expect(half).to_have_value("Half a thou")
        phone.get_by_role("button", name="Spaces", exact=True).click()
        expect(phone.locator("#assumptions")).to_contain_text("You answered: Spaces")
        phone.get_by_role("button", name="Keep for the project").click()
        expect(phone.get_by_label("Project notes")).to_have_value("Tests need no network.")
        assert phone.evaluate("document.documentElement.scrollWidth") == 360
        assert app.json("show", 1)["status"] == "verified"
        phone.close()
    assert (phone.errors, api.refusals) == ([], [])
