"""Forms in a real browser, over a real `serve`, when a response is lost or the run moves on."""

import pytest
from playwright.sync_api import expect

from support.app import App
from support.referee import Referee, call
from support.repos import make_repo
from support.scenario import FILES, give_up, replies, spec

expect.set_options(timeout=60_000)
LOST = "No connection. Try again."
REPLAYED = "That had already arrived, so it was not sent again."


@pytest.fixture
def app(phone, tmp_path):
    questions = ["Use tabs?", "Keep the logs?", "Delete the backups?"]
    script = replies(*(call("ask", question=one, options=["Yes", "No"]) for one in questions), give_up())
    with Referee(script) as api, (app := App(tmp_path, api.url)).serve() as server:
        app.url, app.repo = server.url, make_repo(tmp_path / "repo", FILES)
        phone.goto(server.link)
        yield app
        phone.close()
        assert "Traceback" not in app.logs()


def open_run(phone, app, **options):
    run = app.json("queue", "-", "--repo", app.repo, input=spec(**options))["id"]
    phone.goto(f"{app.url}/runs/{run}")
    return run


def lose_the_response(phone, button):
    """The request reaches the server, and the browser hears nothing back."""

    def lose(route):
        assert route.fetch().ok
        route.abort()

    phone.route("**/reply", lose, times=1)
    with phone.expect_event("requestfailed", lambda request: request.method == "POST"):
        button.tap()


def test_a_second_yes_does_not_answer_the_next_question(phone, app):
    run = open_run(phone, app)
    question, box, send = phone.locator("#question"), phone.get_by_label("Reply"), phone.locator("#reply button")
    expect(question).to_contain_text("Use tabs?")
    box.fill("Yes")
    lose_the_response(phone, send)
    expect(phone.locator("#toast")).to_have_text(LOST)
    expect(question).to_contain_text("Keep the logs?")
    send.tap()
    expect(phone.locator("#toast")).to_have_text(REPLAYED)
    expect(box).to_have_value("")

    lose_the_response(phone, yes := question.get_by_role("button", name="Yes"))
    expect(question).to_contain_text("Delete the backups?")
    with phone.expect_response("**/reply"):
        yes.tap()
    assert app.json("show", run)["question"] == "Delete the backups?"
    expect(phone.locator("#timeline .yours")).to_have_count(2)

    phone.get_by_label("Your answer").fill("Only the old ones")
    app.cli("cancel", run)
    expect(box).to_have_value("Only the old ones")
    send.tap()
    expect(phone.locator("#reply")).to_contain_text("That question is no longer open")
    expect(box).to_have_value("Only the old ones")
    assert app.json("show", run)["status"] == "cancelled"
    send.tap()  # now that the page has said what it does
    app.wait_for(run, "blocked")


def test_more_budget_is_given_once(phone, app):
    run = open_run(phone, app, max_usd=0.0001, price="90000/90000")
    amount, go_on = phone.get_by_label("More budget"), phone.get_by_role("button", name="Continue", exact=True)
    amount.fill("5")
    lose_the_response(phone, go_on)
    expect(phone.locator("#more")).to_contain_text("of $5.00")  # too little at this price, so it has ended again
    amount.fill("5")
    go_on.tap()
    expect(phone.locator("#toast")).to_have_text(REPLAYED)
    assert app.json("show", run)["limits"]["usd"] == 5.0001


def test_enter_in_a_field_starts_no_run(phone, app):
    (weekly,) = app.json("repeat", "-", "--repo", app.repo, "--cron", "0 2 * * mon", input=spec())
    phone.goto(f"{app.url}/specs/new")
    phone.get_by_label("Task").fill("Fix the answer.")
    phone.get_by_text("a time, a chain").tap()
    for keys in ("Enter", "Control+Enter"):
        phone.get_by_label("Finish by").press(keys)
    expect(phone.locator("form.spec")).to_contain_text("A run spends up to $15.00")
    phone.goto(f"{app.url}/specs/{weekly['id']}")
    phone.get_by_label("Repeat").select_option("Never")
    phone.get_by_label("Finish by").press("Enter")
    expect(phone.get_by_text("Saved.")).to_be_visible()
    assert (app.json("repeat"), app.json("list")) == ([], [])


def test_a_task_is_queued_once_when_the_user_goes_back_and_sends_it_again(phone, app):
    app.json("repeat", "-", "--repo", app.repo, "--cron", "0 2 * * mon", input=spec())  # makes the project

    def queue():
        phone.goto(f"{app.url}/specs/new")
        phone.get_by_label("Task").fill("Fix the answer.")
        phone.get_by_role("button", name="Queue").tap()

    def lose(route):
        if route.request.method != "POST":
            return route.continue_()
        assert route.fetch(max_redirects=0).status == 302
        return route.abort()

    phone.route("**/specs/new", lose)
    with phone.expect_event("framenavigated", lambda frame: frame.url.startswith("chrome-error")):
        queue()
    phone.unroute("**/specs/new")
    for run in (1, 2):  # the second is meant, since the first has been answered
        queue()
        expect(phone).to_have_url(f"{app.url}/runs/{run}")
