"""A reply does what its page said, or nothing. No limit rises unless the user gives the amount."""

import pytest
from django.core.management import CommandError, call_command

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from runs import actions
from runs.models import Run
from runs.report import checkpoints
from support.referee import call
from support.scenario import done, fix, give_up, replies, spec

BOX = {"HX-Request": "true", "HX-Trigger": "reply"}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up-for-tests")


def test_going_back_withdraws_the_open_question(scenario):
    def script():
        yield fix()
        seen = yield call("ask", question="May I drop the table?")
        assert seen.errors == [True] and "Yes" not in seen.result and "Yes, start over." in seen.prompt
        yield give_up()

    scenario(script())
    (asked,) = scenario.events("asked")
    actions.reply(scenario.run, "Yes, start over.", commit=checkpoints.latest(scenario.run)[0].commit)
    assert scenario.json["question"] is None
    with pytest.raises(UserError, match="no longer open"):
        actions.reply(scenario.run, "Yes", asked.call)
    assert scenario.work()["status"] == "blocked"


def test_an_answer_after_a_cancel_is_refused_and_starts_nothing(scenario):
    scenario(replies(call("ask", question="Well?"), fix(), done()))
    actions.cancel(scenario.run)
    with pytest.raises(UserError, match="no longer open"):
        actions.reply(scenario.run, "Yes", scenario.events("asked")[0].call)
    assert (scenario.run.status, scenario.run.inbox.filter(kind="message").count()) == ("cancelled", 0)


@pytest.mark.parametrize("assumption", ["", "No"])
def test_an_answer_does_not_take_back_a_cancel_that_is_still_unread(run, log, assumption):
    log(ev.QuestionAsked("q", "Well?", (), assumption))
    run.inbox.create(kind="cancel")
    with pytest.raises(UserError, match="no longer open"):
        actions.reply(run, "Yes", "q")


@pytest.mark.parametrize(
    ("events", "status", "shown"),
    [
        ([ev.QuestionAsked("q", "Delete it?")], "waiting", {"question": "", "seen": 0}),
        (
            [ev.QuestionAsked("p", "Tabs?"), ev.Message("No", 1, question="p"), ev.QuestionAsked("q", "Drop?")],
            "waiting",
            {"question": "p"},
        ),
        ([ev.RunEnded("cancelled", "You cancelled it.")], "cancelled", {"question": "", "seen": 0}),
        ([ev.RunEnded("blocked", "One."), ev.RunEnded("blocked", "Two.")], "blocked", {"seen": 1, "usd": 5}),
        ([ev.RunEnded("out_of_budget", "Spent."), ev.Continued()], "running", {"seen": 1, "usd": 5}),
    ],
)
def test_a_reply_from_a_stale_page_is_refused_and_keeps_its_text(user, run, log, events, status, shown):
    run.status = status
    log(*events)
    refused = user.post(f"/runs/{run.pk}/reply", {"text": "My own words", **shown}, headers=BOX)
    assert refused.status_code == 422 and "nothing was sent" in refused.text and "My own words" in refused.text
    assert (Run.objects.get().status, run.inbox.count()) == (status, 0)


@pytest.mark.parametrize(
    ("words", "option"),
    [("$15.00", "usd 15"), ("1,000 turns", "turns 1000"), ("480 minutes", "minutes 480")],
)
@pytest.mark.parametrize("is_old_log", [False, True])
def test_the_page_and_the_command_offer_only_the_limit_that_ran_out(user, run, log, words, option, is_old_log):
    name = option.split()[0]
    run.status, run.reason = "out_of_budget", f"It reached its limit of {words}." if is_old_log else "Any words."
    log(ev.RunEnded(run.status, run.reason, limit=None if is_old_log else name))
    page = user.get(f"/runs/{run.pk}").text
    assert [one for one in ("usd", "turns", "minutes") if f'name="{one}"' in page] == [name]
    assert user.post(f"/runs/{run.pk}/reply", {"text": "Why did you stop?"}).status_code == 422
    with pytest.raises(CommandError, match=f"agentdesk reply {run.pk} TEXT --{option}$"):
        call_command("reply", run.pk, "Why did you stop?")
    assert not run.inbox.exists()
    call_command("reply", run.pk, "Go on.", f"--{name}", "5")
    assert run.inbox.get().fields == {"text": "Go on.", name: 5}


@pytest.mark.parametrize(
    ("reason", "limit"), [("Any words.", "nightly_cap"), ("It reached its limit of the night's dollars.", None)]
)
def test_a_run_that_the_nights_cap_stopped_is_not_told_to_add_budget(user, run, log, reason, limit):
    run.status, run.reason = "out_of_budget", reason
    log(ev.RunEnded(run.status, reason, limit=limit))
    page = user.get(f"/runs/{run.pk}").text
    assert "when the cap has room" in page and "more budget" not in page.lower()
    call_command("reply", run.pk, "Go on.")
    assert run.inbox.get().fields == {"text": "Go on."}


def test_a_reply_that_just_misses_the_ending_raises_no_limit(scenario):
    before = scenario(replies(fix(), give_up(), done()), spec(max_turns=2))
    scenario.run.inbox.create(kind="message", fields={"text": "Go on."})
    Run.objects.update(status="queued", ended=None)
    after = scenario.work()
    assert (after["status"], after["limits"], after["turns"]) == ("out_of_budget", before["limits"], 2)
