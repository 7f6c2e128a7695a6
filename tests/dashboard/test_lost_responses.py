"""Forms in a real browser, over a real `serve`, when a response is lost or the run moves on."""

import pytest
from playwright.sync_api import expect

from desk import Desk
from night import FILES, give_up, replies, spec
from referee import Referee, call
from repos import make_repo

expect.set_options(timeout=60_000)
LOST = "No connection. Try again."
REPLAYED = "That had already arrived, so it was not sent again."


@pytest.fixture
def desk(phone, tmp_path):
    questions = ["Use tabs?", "Keep the logs?", "Delete the backups?"]
    script = replies(*(call("ask", question=one, options=["Yes", "No"]) for one in questions), give_up())
    with Referee(script) as api, (desk := Desk(tmp_path, api.url)).serve() as server:
        desk.url, desk.repo = server.url, make_repo(tmp_path / "repo", FILES)
        phone.goto(server.link)
        yield desk
        phone.close()
        assert "Traceback" not in desk.logs()


def open_run(phone, desk, **options):
    run = desk.json("queue", "-", "--repo", desk.repo, input=spec(**options))["id"]
    phone.goto(f"{desk.url}/runs/{run}")
    return run


def lose_the_response(phone, button):
    """The request reaches the server, and the browser hears nothing back."""

    def lose(route):
        assert route.fetch().ok
        route.abort()

    phone.route("**/reply", lose, times=1)
    with phone.expect_event("requestfailed", lambda request: request.method == "POST"):
        button.tap()


def test_a_second_yes_does_not_answer_the_next_question(phone, desk):
    run = open_run(phone, desk)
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
    assert desk.json("show", run)["question"] == "Delete the backups?"
    expect(phone.locator("#timeline .yours")).to_have_count(2)

    phone.get_by_label("Your answer").fill("Only the old ones")
    desk.cli("cancel", run)
    expect(box).to_have_value("Only the old ones")
    send.tap()
    expect(phone.locator("#reply")).to_contain_text("That question is no longer open")
    expect(box).to_have_value("Only the old ones")
    assert desk.json("show", run)["status"] == "cancelled"
    send.tap()  # now that the page has said what it does
    desk.wait_for(run, "blocked")


def test_more_budget_is_given_once(phone, desk):
    run = open_run(phone, desk, max_usd=0.0001, price="90000/90000")
    amount, go_on = phone.get_by_label("More budget"), phone.get_by_role("button", name="Continue", exact=True)
    amount.fill("5")
    lose_the_response(phone, go_on)
    expect(phone.locator("#more")).to_contain_text("of $5.00")  # too little at this price, so it has ended again
    amount.fill("5")
    go_on.tap()
    expect(phone.locator("#toast")).to_have_text(REPLAYED)
    assert desk.json("show", run)["limits"]["usd"] == 5.0001


def test_enter_in_a_field_starts_no_run(phone, desk):
    (weekly,) = desk.json("repeat", "-", "--repo", desk.repo, "--cron", "0 2 * * mon", input=spec())
    phone.goto(f"{desk.url}/specs/new")
    phone.get_by_label("Task").fill("Fix the answer.")
    phone.get_by_text("a time, a chain").tap()
    for keys in ("Enter", "Control+Enter"):
        phone.get_by_label("Finish by").press(keys)
    expect(phone.locator("form.spec")).to_contain_text("A run spends up to $15.00")
    phone.goto(f"{desk.url}/specs/{weekly['id']}")
    phone.get_by_label("Repeat").fill("")
    phone.get_by_label("Repeat").press("Enter")
    expect(phone.get_by_text("Saved.")).to_be_visible()
    assert (desk.json("repeat"), desk.json("list")) == ([], [])


def test_a_task_is_queued_once_when_the_user_goes_back_and_sends_it_again(phone, desk):
    desk.json("repeat", "-", "--repo", desk.repo, "--cron", "0 2 * * mon", input=spec())  # makes the project

    def queue():
        phone.goto(f"{desk.url}/specs/new")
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
        expect(phone).to_have_url(f"{desk.url}/runs/{run}")
