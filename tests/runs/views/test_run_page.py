"""A run's page on a phone, over a real `serve`."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from support.app import App
from support.referee import Referee, call, say
from support.repos import make_repo
from support.scenario import CALC, PYTEST, done, fix_calc, spec

expect.set_options(timeout=60_000)
STEPS = 12  # of five events or more each
OFFLINE = ("Failed to load resource: net::ERR_INTERNET_DISCONNECTED", "htmx:afterRequest", "htmx:sendError")


def script():
    yield call("bash", command="until [ -e go-on ]; do sleep 0.05; done; rm go-on")
    for n in range(STEPS):
        yield call("bash", command=f"echo step-{n}-$((6 * 7))")
    yield call("ask", question="Which sign?\n\n" + "There is much to weigh.\n\n" * 40, options=["Plus", "Minus"])
    yield call("ask", question="Anything else?")
    yield fix_calc()
    yield done()


def serious(page):
    found = []
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        found += [one for one in Axe().run(page).response["violations"] if one["impact"] in ("serious", "critical")]
    return found


def go_offline_and_come_back(phone, app):
    expect(phone.locator(".busy")).to_contain_text("go-on")
    phone.get_by_label("Reply").fill("Half a thou")
    phone.context.set_offline(True)
    expect(phone.locator("#toast")).to_have_text("Reconnecting…")
    (app.home / "runs/1/agent/work/go-on").touch()
    app.wait_for(1, "waiting")
    expect(phone.locator("#question")).to_be_hidden()
    phone.context.set_offline(False)
    expect(phone.locator("#timeline .told", has_text="Which sign?")).to_have_count(1)
    expect(phone.locator("#timeline .title", has_text="step-")).to_contain_text([f"step-{n}-" for n in range(STEPS)])
    expect(phone.locator("#timeline .title", has_text="step-")).to_have_count(STEPS)
    expect(phone.locator(".busy")).to_have_count(0)
    expect(phone.get_by_label("Reply")).to_have_value("Half a thou")


def answer_from_a_notification(phone, server):
    phone.goto("about:blank")
    phone.goto(f"{server.url}/runs/1#question")
    expect(option := phone.get_by_role("button", name="Plus")).to_be_in_viewport(ratio=1)
    assert serious(phone) == []
    option.dblclick()
    expect(phone.locator("#question")).to_contain_text("Anything else?")
    expect(phone.locator("#timeline .yours")).to_have_count(1)
    phone.get_by_label("Your answer").fill("Keep it")
    phone.context.set_offline(True)
    phone.get_by_role("button", name="Answer").tap()
    expect(phone.locator("#toast")).to_have_text("No connection. Try again.")
    with phone.expect_response("**/stream?*"):
        phone.context.set_offline(False)
    expect(phone.get_by_label("Your answer")).to_have_value("Keep it")
    phone.get_by_role("button", name="Answer").dblclick()
    expect(phone.locator("#state .pill")).to_have_text("Verified")
    expect(phone.locator("#timeline .yours .verbatim")).to_have_text(["Plus", "Keep it"])


def look_back(phone):
    phone.locator("#chart").scroll_into_view_if_needed()
    expect(phone.get_by_role("img", name="Checks over time")).to_be_visible()
    phone.get_by_label("Search the timeline").fill("STEP-3-42")  # only in the output
    expect(phone.locator("#found")).to_contain_text("1 match,")
    expect(phone.locator("#timeline")).to_be_hidden()
    phone.locator("#found summary").tap()
    expect(phone.locator("#found pre")).to_contain_text("step-3-42")
    assert serious(phone) == []
    assert phone.evaluate("document.documentElement.scrollWidth") == 360
    phone.get_by_label("Search the timeline").fill("")
    expect(phone.locator("#timeline")).to_be_visible()


def test_answering_at_midnight_on_a_connection_that_comes_and_goes(phone, tmp_path):
    (tmp_path / "spec.md").write_text(spec(f"`{PYTEST}`"))
    referee = Referee(script(), aside=lambda *_: say("No findings."))
    with referee as api, (app := App(tmp_path, api.url)).serve() as server:
        app.json("queue", tmp_path / "spec.md", "--repo", make_repo(tmp_path / "calc", CALC))
        phone.goto(server.link)
        phone.goto(f"{server.url}/runs/1")
        go_offline_and_come_back(phone, app)
        answer_from_a_notification(phone, server)
        look_back(phone)
        phone.close()
        assert "Traceback" not in app.logs()
    assert ([error for error in phone.errors if not error.startswith(OFFLINE)], api.refusals) == ([], [])
