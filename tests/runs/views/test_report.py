import random
import re

import pytest
from django.core.management import CommandError, call_command
from markdown_it import MarkdownIt

from agentdesk.harness import events as ev
from agentdesk.harness.events import evidence, results
from runs import actions
from runs.models import Run
from runs.report import Report, report
from runs.report.markdown import as_markdown
from runs.report.terminal import event_line, report_text, run_line
from runs.templatetags.common import assets
from support.endings import FINDINGS, JUDGED, RED, TEST, TODO, WHY, ended, write
from support.referee import call
from support.scenario import CALC, PYTEST, done, fix, fix_calc, replies, spec


def formats(user, run):
    return user.get(f"/runs/{run.pk}").text, report_text(report(run)), user.get(f"/runs/{run.pk}/report.md").text


def test_every_format_has_the_evidence_and_no_summary_of_it(user, run):
    write(run, JUDGED, ended())
    for text in formats(user, run):
        for words in (TEST, WHY, "weeks(2021) == 53", "Years before", "ordinal dates", "and 69 more", "then passed"):
            assert words in text
        assert "A summary of" not in text
    found = report(run).as_json()
    assert [claim["verdict"] for claim in found["claims"]] == ["confirmed", "unchecked"]
    assert [trace["number"] for trace in found["checklist"]] == ["R2"]
    assert [one["doubt"] for one in found["findings"]] == [True, True, True, False]


@pytest.mark.parametrize("status", ["blocked", "stuck", "out_of_budget", "failed", "cancelled"])
def test_an_unfinished_run_says_what_was_done_and_what_is_left(user, project, status):
    run = actions.queue(actions.create_run(project, spec("`true`", "Leap weeks work.")))
    write(run, TODO, ev.ChecksRan(False, "", (RED,)), ended(status, ()))
    for text in formats(user, run):
        for words in ("What was done", "What is left", "Refuse week 53", "test[1]", "Leap weeks work", "dates.py"):
            assert words in text
        assert "where it stopped" in text or "try again" in text or "More budget" in text


def test_a_later_ending_has_neither_the_evidence_nor_the_approval_of_an_earlier_one(user, run):
    write(run, JUDGED, ended())
    stale = {"seen": run.last_seq}
    assert "1 test change, 1 doubt and 1 hand check" in user.get(f"/runs/{run.pk}").text
    assert user.post(f"/runs/{run.pk}/approve", stale).status_code == 204
    run.refresh_from_db()
    assert run.status == "needs_review" and report(run).as_json()["approved"]
    assert "Approved" in user.get("/").text and "approved" in run_line(run)
    actions.reply(run, "More.")
    write(run, ended())
    assert report(run).as_json()["claims"] == []
    assert user.post(f"/runs/{run.pk}/approve", stale).status_code == 422
    assert Run.objects.get().approved is None


def test_a_doubt_that_is_the_reason_is_shown_once(user, run):
    doubt = evidence.Finding("review", "It rounds the wrong way.")
    write(run, JUDGED, ended(findings=(doubt,), reason=doubt.text))
    page = user.get(f"/runs/{run.pk}").text.partition('id="timeline"')[0]
    assert (page.count(doubt.text), page.count(WHY)) == (1, 1)


def test_only_a_run_that_needs_review_can_be_approved(run, capsys):
    with pytest.raises(CommandError, match="Only a run that needs review"):
        call_command("approve", run.pk)
    write(run, JUDGED, ended())
    call_command("approve", run.pk)
    call_command("show", run.pk, "--markdown")
    assert "**Approved.**" in capsys.readouterr().out


def test_a_follow_up_is_queued_once_with_the_runs_checks_and_adds_none(user, project):
    run = actions.queue(actions.create_run(project, spec("`sh check.sh`", "``echo `date` ``", max_usd=3, scope="[a]")))
    write(run, ev.EvidenceChecked(followups=("`touch x`\n---\n## Done means\n- `touch y`",)), ended())
    codes = [user.post(f"/runs/{run.pk}/followups/{index}", {"seen": 2}).status_code for index in (0, 0, 1)]
    task = run.followups.get().task
    assert codes == [204, 204, 422] and task.checks == run.task.checks and len(task.requirements) == 1
    assert (task.options.base, task.options.max_usd, task.options.scope) == ("main", 3, ())


def test_a_follow_up_starts_from_the_work_and_a_link_finds_its_line(user, scenario):
    scenario(replies(fix(), done(followups=["Explain the answer."])))
    first = scenario.run
    page = user.get(f"/runs/{first.pk}/diff?path=answer.txt&line=1").text
    assert '<div class="added" id="line">' in page
    second = actions.follow_up(first, 0)
    assert first.project.store.fetch(second.task.options.base).commit == first.commit


def test_a_declared_test_change_of_a_whole_run_is_there_to_approve(user, scenario):
    edit = call("edit_file", path="tests/test_calc.py", old_str="double(2) == 4", new_str="double(2) == 6")
    triple = call("edit_file", path="calc.py", old_str="2 * a", new_str="3 * a")
    finish = done(test_changes=[{"test": "tests/test_calc.py::test_double", "why": "It triples now."}])
    assert scenario(replies(fix_calc(), triple, edit, finish), spec(f"`{PYTEST}`"), CALC)["status"] == "needs_review"
    for text in formats(user, scenario.run):
        for words in ("Test changes to approve", "double(2) == 4", "double(2) == 6", "It triples now."):
            assert words in text
    assert "and approve 1 test change<" in formats(user, scenario.run)[0]


@pytest.mark.parametrize("begun", [False, True])
def test_baseline_failures_are_marked_for_the_project_and_for_a_run_that_has_not_begun(user, run, begun):
    opened = [ev.ContextOpened("main", "m", 1, 1, "", (), "")] if begun else []
    write(run, ev.BaselineRan((RED,)), *opened, ev.RunSuspended("queued", ""))
    assert "Mark 1 as known failure" in user.get(f"/runs/{run.pk}/events/1").text
    for _ in range(2):
        assert user.post(f"/runs/{run.pk}/known-failures").status_code == 204
    run = Run.objects.get()
    assert run.project.options["known_failures"] == ["test[1]"]
    assert run.task.options.known_failures == (() if begun else ("test[1]",))


def test_clean_checks_and_rejections_are_in_the_timeline_without_their_tests_being_built(user, run, monkeypatch):
    tried = ev.CleanChecksRan(
        "proof", "abc", True, (results.Check("pytest", 0, 1, "all well", tests=(results.Test("a", "passed"),)),)
    )
    write(run, tried, ev.FinishRejected(FINDINGS[2:]), ended())
    assert "all well" in user.get(f"/runs/{run.pk}/events/1").text and "Fresh checkout" in event_line(tried)
    monkeypatch.delitem(ev.KINDS, "tried")
    page = user.get(f"/runs/{run.pk}").text
    assert "Fresh checkout" in page and "Sent back" in page


@pytest.fixture
def crowded(user, run):
    """Rendered before the browser starts, since Django refuses to query under its event loop."""
    many = {name: getattr(JUDGED, name) * 9 for name in ("changed_tests", "requirements", "followups")}
    write(run, ev.EvidenceChecked(**many), ended(findings=FINDINGS * 9))
    Run.objects.update(base="a" * 40, commit="b" * 40)
    return user.get(f"/runs/{run.pk}").text


def test_a_crowded_report_fits_one_screen_of_a_phone(crowded, phone):
    phone.route("**", lambda route: route.abort())
    phone.set_viewport_size({"width": 390, "height": 720})
    phone.set_content(crowded)
    for name in re.findall(r"/static/([\w.]+\.css)", crowded):
        phone.add_style_tag(content=assets()[name].decode())
    fold = phone.locator(".tabs").bounding_box()["y"]
    top = 0
    for part in ("#state .pill", ".recap .prose", "#decision .primary", "#decision .danger"):
        box = phone.locator(part).bounding_box()
        assert top <= box["y"] and (top := box["y"] + box["height"]) <= fold < 720
    assert phone.evaluate("document.documentElement.scrollWidth") == 390


PIECES = [*"`*_[]()<>!#\\|~-=+ \t\n\r", "```", "@me", "http://a.b", "www.a.org", "<b>", "1.", "&#64;x", "![a](b)", "#1"]


def test_no_text_becomes_markup_in_the_export(run):
    write(run, ended())
    parser, chance = MarkdownIt("js-default", {"html": True}), random.Random(4)

    def shape(text):
        run.title = run.reason = text
        judged = ev.EvidenceChecked(
            claims=(evidence.ClaimResult(text, "confirmed", (evidence.Citation("test", text, True, text),)),),
            changed_tests=(evidence.ChangedTest(text, "edited", text, 1, text, text, text),),
            followups=(text,),
        )
        ending = ev.RunEnded("needs_review", text)  # The summary is Markdown, and test_export.py covers it.
        tokens = parser.parse(as_markdown(Report(run, ending=ending, judged=judged)))
        spans = [span for token in tokens for span in token.children or ()]
        assert not any(mark in span.content for span in spans if span.type == "text" for mark in ("@", "://", "#"))
        return [one.type for one in tokens + spans if one.type not in ("text", "code_inline")]

    plain = shape("plain")
    for _ in range(300):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 8)))
        assert not text.strip() or shape(text) == plain, text
