import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from agentdesk.harness import events as ev
from agentdesk.harness.errors import UserError
from agentdesk.harness.state.event_store import RunTotals
from runs import actions
from runs.execution.event_store import EventStore
from runs.models import Project, Run
from runs.queue import lease
from runs.queue.dispatch import survey
from runs.report import report, terminal
from runs.report.markdown import as_markdown
from runs.report.questions import FOR_PROJECT, FOR_RUN, NO
from support import registry
from support.referee import call
from support.scenario import done, fix, give_up, spec

HOST = "files.example.test"


def refusal(host=HOST, call="host-1"):
    asked = ev.QuestionAsked(call, f"The sandbox refused {host}. Allow it?", (FOR_RUN, FOR_PROJECT), NO, "host", host)
    return ev.PolicyDecision("host", host, allowed=False), asked


def fresh(run):
    return Run.objects.get(pk=run.pk)


def answer(user, run, choice):
    return user.post(f"/runs/{run.pk}/reply", {"question": "host-1", "text": choice}, headers={"HX-Request": "true"})


def test_a_refused_host_has_three_buttons_until_it_is_answered_and_is_no_assumption(user, run, log):
    log(*refusal())
    for path in ("/", f"/runs/{run.pk}"):
        page = user.get(path).text
        assert all(f'value="{choice}"' in page for choice in (FOR_RUN, FOR_PROJECT, NO)) and "Assum" not in page
    assert answer(user, run, "maybe").status_code == 422
    assert answer(user, run, FOR_RUN).status_code == 204
    assert HOST not in user.get("/").text and not Project.objects.get().hosts
    assert answer(user, run, NO).status_code == 422


@pytest.mark.parametrize(
    ("status", "choice", "after"),
    [
        ("verified", FOR_PROJECT, "verified"),
        ("needs_review", FOR_RUN, "needs_review"),
        ("cancelled", FOR_PROJECT, "cancelled"),
        ("blocked", FOR_RUN, "queued"),
        ("blocked", NO, "blocked"),
    ],
)
@pytest.mark.parametrize("just_before_the_end", [False, True])
def test_an_answer_continues_only_a_run_that_stalled(user, run, status, choice, after, just_before_the_end):
    event_store = EventStore(run, lease.claim(run.pk, lease.due()))
    event_store.append(refusal(), RunTotals())
    steps = [lambda: event_store.append([ev.RunEnded(status, "Over.")], RunTotals()), lambda: answer(user, run, choice)]
    for step in reversed(steps) if just_before_the_end else steps:
        step()
    assert fresh(run).status == after
    assert Project.objects.get().hosts == [HOST] * (choice == FOR_PROJECT)


def test_a_local_host_joins_the_network_option_of_the_project_and_its_queued_runs(run, log, project):
    log(*refusal("127.0.0.1:8123"))
    later = actions.queue(actions.create_run(project, spec()))
    with pytest.raises(CommandError, match="It was refused 127"):
        call_command("allow", run.pk, HOST)
    call_command("allow", run.pk, "127.0.0.1:8123", "--project")
    project.refresh_from_db()
    assert not project.hosts and project.options["network"] == ["127.0.0.1:8123"]
    assert fresh(later).task.options.network == ("127.0.0.1:8123",)


def test_the_allowlist_shows_at_queue_time_and_a_bad_service_is_refused(user, project, tmp_path, capsys):
    Project.objects.update(hosts=[HOST])
    task, shown = spec(network="a.test", services="db=5432"), f"a.test, {HOST}. Services: localhost:5432."
    assert HOST in user.get("/specs/new").text
    assert shown in user.post("/allowlist", {"project": project.pk, "text": task}).text
    (tmp_path / "task.md").write_text(task)
    call_command("queue", str(tmp_path / "task.md"), repo=project.source)
    assert shown in capsys.readouterr().out
    with pytest.raises(UserError, match="not a service"):
        actions.create_run(project, spec(services="db=99999"))


def test_every_form_of_the_report_lists_hosts_and_decisions(user, run, log):
    run.status, run.ended = "blocked", timezone.now()
    protected = ev.PolicyDecision("protected", "<b>deploy.yml", allowed=False)
    log(
        ev.BaselineRan((), ("a.test",)),
        ev.HostsReached(("b.test",)),
        *refusal(),
        protected,
        ev.RunEnded("blocked", "No."),
    )
    found, page = report(fresh(run)), user.get(f"/runs/{run.pk}").text
    hosts = found.as_json()["hosts"]
    assert (hosts["used"], hosts["refused"]) == (["a.test", "b.test"], [HOST])
    assert found.as_json()["policy"][1]["subject"] == protected.subject and "<b>deploy" not in page
    for told in (page, as_markdown(found), terminal.report_text(found)):
        assert all(word in told for word in ("a.test", "b.test", HOST, "Protected path refused", "deploy.yml"))
    assert terminal.event_line(protected) == "Protected path refused: <b>deploy.yml"


def test_runs_that_share_a_service_take_turns(project):
    first, second, other = (
        actions.queue(actions.create_run(project, spec(services=one))) for one in ("db=5432", "localhost:5432", "6379")
    )
    event_store = EventStore(first, lease.claim(first.pk, lease.due()))
    assert survey() == [other.pk] and not lease.claim(second.pk, lease.due())
    assert f"Run {first.pk} is using the service localhost:5432" in fresh(second).why
    event_store.append([ev.RunEnded("blocked", "Over.")], RunTotals())
    assert survey() == [second.pk, other.pk]


def test_allowing_a_host_takes_a_blocked_run_on_to_reach_it(scenario):
    def script(host):
        fetch = call(
            "bash", command=f"no_proxy= python -c \"import urllib.request as r; r.urlopen('http://{host}/greeter')\""
        )
        assert "refused" in (yield fetch).result
        yield give_up()
        yield fetch
        yield fix()
        yield done()

    with registry.serving() as served:
        assert scenario(script(served.host))["hosts"]["refused"] == [served.host] and not served.fetched
        actions.allow(scenario.run, served.host, for_project=False)
        ended = scenario.work()
    assert (ended["status"], ended["hosts"]["used"], served.fetched) == ("verified", ["127.0.0.1"], {"/greeter"})
