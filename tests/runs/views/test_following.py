"""Following a running run in a real browser, over a real `serve`."""

import re

import pytest
from playwright.sync_api import expect

from support.app import App, until
from support.referee import Referee, call, say
from support.repos import git, make_repo
from support.scenario import CALC, PYTEST, done, fix_calc, replies, spec
from support.silent_proxy import silent_proxy

expect.set_options(timeout=60_000)
TODO = [{"text": "Read the code", "status": "done"}, {"text": "Fix the sign", "status": "in_progress"}]


def hold(name):
    return call("bash", command=f"until [ -e {name} ]; do sleep 0.05; done; rm {name}")


@pytest.fixture
def app(phone, tmp_path):
    failing = call("bash", command="exit 3"), call("bash", command="sleep 60", timeout=0.2)
    script = replies(call("todo", items=TODO), *failing, hold("first"), hold("second"), fix_calc(), done())
    referee = Referee(script, aside=lambda *_: say("No findings."))
    with referee as api, (app := App(tmp_path, api.url)).serve() as server:
        app.url, app.repo, app.work = server.url, make_repo(tmp_path / "calc", CALC), app.home / "runs/1/agent/work"
        app.json("queue", "-", "--repo", app.repo, input=spec(f"`{PYTEST}`"))
        phone.goto(server.link)
        yield app
        phone.close()
        assert "Traceback" not in app.logs()


def test_the_first_screen_is_current_or_says_that_it_is_not(phone, app):
    phone.set_viewport_size({"width": 390, "height": 720})
    with silent_proxy(app.url) as proxy:
        phone.goto(f"{proxy.url}/runs/1")
        doing, clock = phone.locator("#activity"), phone.locator("#activity [role=timer]")
        expect(doing).to_contain_text("rm first")
        for part in (doing, phone.locator("#progress"), phone.locator(".figures"), phone.locator("#reply")):
            expect(part).to_be_in_viewport(ratio=1)
        expect(phone.locator("#progress")).to_contain_text("1 of 2 done")
        expect(clock).not_to_have_text(clock.inner_text())
        expect(phone.locator("#timeline .bad .failure")).to_have_text(["exit 3", "timed out"])

        proxy.is_silent = True
        (app.work / "first").touch()
        expect(phone.locator("#toast")).to_have_text("Reconnecting…", timeout=8000)
        stood_at = clock.inner_text()
        phone.wait_for_timeout(1500)  # a new attempt has begun, and is lost too
        assert (clock.inner_text(), "rm first" in doing.inner_text()) == (stood_at, True)
        proxy.is_silent = False
        expect(doing).to_contain_text("rm second", timeout=10_000)
        expect(phone.locator("#toast")).to_be_empty()

        phone.get_by_label("Search the timeline").fill("exit 3")
        expect(phone.locator("#found")).to_contain_text("1 match,")
        phone.reload()
        expect(phone.get_by_label("Search the timeline")).to_have_value("exit 3")
        phone.get_by_role("link", name="Show in place").tap()
        expect(phone.locator("#found > :target")).to_be_in_viewport()
        expect(phone.locator("#found")).to_contain_text("sleep 60")
    assert phone.errors == []


def test_keys_move_between_runs_and_merge_but_never_while_typing(phone, app):
    app.json("queue", "-", "--repo", app.repo, "--at", "in 5h", input=spec())
    phone.set_viewport_size({"width": 1440, "height": 900})
    app.wait_for(1, "running")
    phone.goto(f"{app.url}/runs/1")
    for key, run in (("j", 2), ("k", 1)):
        expect(phone.locator("#nearby [aria-current]")).to_be_visible()
        phone.keyboard.press(key)
        expect(phone).to_have_url(re.compile(f"/runs/{run}$"))
    for name in ("first", "second"):
        expect(phone.locator("#activity")).to_contain_text(f"rm {name}")
        (app.work / name).touch()
    expect(phone.locator('[data-key="m"]')).to_be_visible()
    expect(phone.locator("#timeline li", has_text="Reviewer")).to_contain_text("No findings")

    answers, before = [], git(app.repo, "rev-parse", "main")
    phone.on("dialog", lambda dialog: answers.append(dialog) or (dialog.accept if answers[1:] else dialog.dismiss)())
    phone.get_by_label("Reply").press_sequentially("kjm")
    expect(phone.get_by_label("Reply")).to_have_value("kjm")
    phone.get_by_label("Reply").blur()
    phone.keyboard.press("m")
    phone.wait_for_timeout(500)
    assert (len(answers), git(app.repo, "rev-parse", "main")) == (1, before)
    phone.keyboard.press("m")
    until(lambda: phone.title() and git(app.repo, "rev-parse", "main") != before, "the merge")
