"""Questions, budgets, notes and sub-agents, on logs that are written through the real event store."""

import json
import math
import re

import pytest

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.events.usage import Usage
from agentdesk.harness.spec.options import MAX_NOTES
from agentdesk.harness.state.event_store import RunTotals
from runs import actions
from runs.execution import jobs
from runs.execution.event_store import EventStore
from runs.models import Project, Run
from runs.projects import notes
from runs.queue import lease
from runs.report import report, reports, terminal
from runs.views import timeline
from support.referee import call
from support.scenario import done, fix, replies, spec

BLOCKING = ev.QuestionAsked("q", "Which database?", ("SQLite", "Postgres"))
ASSUMING = ev.QuestionAsked("a", "Tabs?", ("Tabs", "Spaces"), "Spaces")
WAIT, END = ev.RunSuspended("waiting", "It asks."), ev.RunEnded("verified", "Done.")
HTMX = {"HX-Request": "true"}


@pytest.fixture
def write(run):
    def append(*events, **totals):
        if any(isinstance(event, ev.RunSuspended | ev.RunEnded) for event in events):
            Run.objects.filter(pk=run.pk).update(status="running")  # Only a running run can stop.
        run.refresh_from_db()
        EventStore(run, lease.Lease(run.pk, run.fence)).append(events, RunTotals(**totals))
        run.refresh_from_db()

    return append


def facts(run):
    run.refresh_from_db()
    return report(run).as_json()


def inbox(run):
    return [message.fields for message in run.inbox.order_by("pk")]


def said(words, usd=0, role="main", agent="main"):
    return ev.ModelResponse(role, "m", [{"type": "text", "text": words}], "end_turn", Usage(), usd, agent=agent)


def test_a_reply_answers_the_open_question_once_and_another_corrects_it(run, write):
    write(BLOCKING, ev.ToolResult("other", "bash", "", ""), WAIT)
    assert (facts(run)["question"], facts(run)["options"]) == ("Which database?", ["SQLite", "Postgres"])
    assert "- Postgres" in terminal.report_text(report(run))
    sent = [actions.reply(run, "SQLite"), actions.reply(run, "SQLite"), actions.reply(run, "SQLite ", "q")]
    assert sent == [True, False, False]
    assert (facts(run)["question"], run.status) == (None, "queued")
    actions.reply(run, "Postgres", "q")
    actions.reply(run, "And hurry")
    assert [message.get("question") for message in inbox(run)] == ["q", "q", None]


@pytest.mark.parametrize("closing", [ev.Message("SQLite", 1, question="q"), ev.ToolResult("q", "ask", "", ""), END])
def test_a_question_that_was_closed_stays_closed(run, write, closing):
    write(BLOCKING, closing)
    actions.reply(run, "Go on")
    assert (facts(run)["question"], inbox(run)) == (None, [{"text": "Go on"}])


def test_only_an_answer_that_differs_from_the_assumption_continues_an_ended_run(run, write):
    write(ASSUMING, END)
    actions.reply(run, "Spaces", "a")
    assert facts(run)["assumptions"] == [{"question": "Tabs?", "assumption": "Spaces", "answer": "Spaces"}]
    assert run.status == "verified"
    actions.reply(run, "Tabs", "a")
    assert facts(run)["status"] == "queued"
    last = run.inbox.latest("pk").pk
    write(ev.Message("Tabs", last, question="a"), END, last_inbox_id=last)
    actions.reply(run, "Spaces", "a")
    assert facts(run)["status"] == "queued"


@pytest.mark.parametrize(("answer", "status"), [("Spaces", "verified"), ("Tabs", "queued")])
def test_an_answer_that_just_misses_the_ending_is_treated_as_one_after_it(run, write, answer, status):
    write(ASSUMING)
    actions.reply(run, answer, "a")
    write(END)
    assert run.status == status


def test_more_budget_is_a_sane_amount_and_is_given_once(user, run, write):
    write(ev.RunEnded("out_of_budget", "Spent."))
    for amount in (math.nan, math.inf, -1):
        with pytest.raises(UserError, match="amount"):
            actions.reply(run, "Go on", usd=amount)
    url = f"/runs/{run.pk}/reply"
    for bad in ({"usd": "nan"}, {"usd": "-1"}, {"question": "never"}):
        refused = user.post(url, {"text": "Go on", **bad}, headers=HTMX)
        assert refused.status_code == 422 and json.loads(refused["HX-Trigger"])["toast"]["text"] != "Sent"
    assert [user.post(url, {"text": "Go on", "usd": "2.5"}, headers=HTMX).status_code for _ in "12"] == [204, 204]
    assert inbox(run) == [{"text": "Go on", "usd": 2.5}]
    write(ev.LimitsSet(17.5, 1000, 60))
    assert facts(run)["limits"] == {"usd": 17.5, "turns": 1000, "minutes": 1, "tokens": None}


def test_a_report_decodes_only_the_last_todo_list(run, write, monkeypatch):
    lists = [event for n in range(300) for event in (ev.TodoUpdated((ev.Item(str(n)),)), ev.NotesUpdated(str(n)))]
    write(
        ev.ChecksRan(True, "full"), *lists, ev.TodoUpdated((), agent="sub-1"), ev.ChecksRan(False, "quick", quick=True)
    )
    write(ev.Alert("loop", "Round and round", "ls, ls"))
    decode, kinds = ev.decode, []
    monkeypatch.setattr(ev, "decode", lambda kind, data: kinds.append(kind) or decode(kind, data))
    [found] = reports(Run.objects.all())
    assert (sorted(kinds), found.gate.text) == (["alerted", "gated", "listed"], "full")
    assert found.as_json()["todo"] == [{"text": "299", "status": "pending"}]
    assert found.as_json()["alerts"] == [{"kind": "loop", "text": "Round and round", "evidence": "ls, ls"}]


def test_keeping_notes_adds_the_runs_lines_once_and_spares_the_users_edits(user, run, write):
    before = "Old\n```\na\n```"
    write(ev.NotesUpdated(before, inherited=True), ev.NotesUpdated(f"{before}\nNew\n```\nb\n```"), END)
    url = f"/runs/{run.pk}"
    user.post(url, {"notes": "Mine", "notes_shown": ""})
    assert "Keep for the project" in user.get(url).text
    for _ in range(2):
        user.post(url, {"keep": ""})
    assert Project.objects.get().notes == "Mine\nNew\n```\nb\n```" == jobs.config_for(Run.objects.get()).notes
    user.post(f"/projects/{run.project_id}", {"name": "x", "notes": "Mine too", "notes_shown": "Mine"})
    assert Project.objects.get().notes == "Mine too\nNew\n```\nb\n```"
    Project.objects.update(notes="")
    assert "Keep for the project" not in user.get(url).text
    write(ev.NotesUpdated(f"{before}\nNew\n```\nb\n```\nLater"), END)
    assert notes.of(Run.objects.get()).additions == "Later"


def test_notes_past_the_limit_are_refused_and_nothing_is_lost(user, run, write):
    write(ev.NotesUpdated("New"), END)
    Project.objects.update(notes="x" * MAX_NOTES)
    assert user.post(f"/runs/{run.pk}", {"keep": ""}).status_code == 422
    refused = user.post(f"/projects/{run.project_id}", {"name": "x", "notes": "y" * (MAX_NOTES + 1)})
    assert refused.status_code == 422 and "y" * MAX_NOTES in refused.text
    assert (Project.objects.get().notes, notes.of(Run.objects.get()).additions) == ("x" * MAX_NOTES, "New")


def test_a_sub_agent_folds_under_its_call_with_the_cost_of_its_own_sub_agents(user, run, write):
    write(
        *(ev.ToolCall("d", "delegate", "Look"), ev.AgentStarted("reader", "Look around", "main", "d", agent="sub-1")),
        *(said("One speaks", 0.25, agent="sub-1"), ev.ToolCall("d", "delegate", "Deeper", agent="sub-1")),
        *(ev.AgentStarted("reader", "Dig", "sub-1", "d", agent="sub-2"), said("Two speaks", 0.5, agent="sub-2")),
        *(ev.Stopped("failed", "No.", agent="sub-2"), ev.ToolResult("d", "delegate", "Look", "Seen")),
        *(said("A summary", role="compaction"), ev.AgentStarted("reviewer", "Review it", agent="reviewer")),
    )
    page = user.get(f"/runs/{run.pk}").text
    assert (run.status, "$0.75" in page, "Reviewer" in page) == ("queued", True, True)
    assert not re.search("speaks|Deeper|A summary", page)
    first, second = (user.get(f"/runs/{run.pk}/events/{seq}").text for seq in (8, 4))
    assert (re.findall(r"(\w+) speaks", first), re.findall(r"(\w+) speaks", second)) == (["One"], ["Two"])
    assert re.findall(r'data-for="(.*?)"', timeline.after(run, 0)) == ["story-sub-1", "story-sub-2"]


def test_a_long_transcript_pages_back_within_its_own_agent(user, run, write):
    write(ev.AgentStarted("reviewer", "Review it", agent="r"))
    write(*(event for n in range(timeline.PAGE + 20) for event in (said(f"step {n}", agent="r"), said("step 999"))))
    last = user.get(f"/runs/{run.pk}/events/1").text
    earlier = user.get(re.search(r'hx-get="([^"]*before=\d+)"', last)[1].replace("&amp;", "&")).text
    assert re.findall(r"step (\d+)", earlier + last) == [str(n) for n in range(timeline.PAGE + 20)]


def test_the_text_of_questions_alerts_and_notes_is_never_markup(user, run, write):
    x = '"><u>x</u>'
    write(
        *(
            ev.QuestionAsked(x, x, (x,), x),
            ev.QuestionAsked("q", x, (x,)),
            ev.Alert(x, x, x),
            ev.ContextCompacted(x, x, 1),
        ),
        *(
            ev.AgentStarted(x, x, agent=x),
            ev.TodoUpdated((ev.Item(x),)),
            ev.NotesUpdated(x),
            ev.Message(x, agent=x),
            WAIT,
        ),
    )
    pages = [user.get(f"/runs/{run.pk}{path}").text for path in ("", *(f"/events/{seq}" for seq in range(1, 6)))]
    assert all("&lt;u&gt;" in page and "<u>" not in page for page in [*pages, timeline.after(run, 0)])


def test_notes_that_were_kept_start_the_next_run(scenario):
    scenario(replies(call("notes", append="Use sh."), fix(), done()))
    notes.keep(scenario.run)
    scenario(replies(call("notes", append="Be brief."), fix(), done()))
    assert (scenario.events("noted")[0].text, notes.of(scenario.run).additions) == ("Use sh.", "Be brief.")


def test_an_amount_raises_the_limit_of_a_run_that_ran_out(scenario):
    assert scenario(replies(fix(), done()), spec(max_usd=0.001))["status"] == "out_of_budget"
    result = scenario.reply("Go on", usd=2)
    assert (result["status"], result["limits"]["usd"]) == ("verified", 2.001)
