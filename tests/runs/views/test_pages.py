import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from agentdesk.harness import events as ev
from agentdesk.harness.events.results import Check
from agentdesk.harness.events.usage import Usage
from runs.models import Run
from runs.report import hunks
from runs.report.highlight import highlight
from runs.review import reading
from runs.views import diff, timeline
from support.repos import commit

MARKUP = '"><u>x</u> ![a](http://example.com/a.png) [b](javascript:c)\n\n| a |\n|--:|\n| b |'


def said(text):
    return ev.ModelResponse("main", "m", [{"type": "text", "text": text}], "end_turn", Usage(), 0)


def tool_call(name):
    return ev.ToolCall(name, "bash", f"echo {name}"), ev.ToolResult(name, "bash", f"echo {name}", f"output of {name}")


def queries(user, url):
    with CaptureQueriesContext(connection) as made:
        assert user.get(url).status_code == 200
    return len(made)


def plain(markup):
    return html.unescape(re.sub("<.*?>", "", markup))


@pytest.fixture
def change(run, repo):
    def commit_files(files):
        run.base = run.project.store.fetch().commit
        commit(repo, files)
        run.commit = run.project.store.fetch().commit
        run.save()
        return f"/runs/{run.pk}/diff"

    return commit_files


def test_no_text_of_a_model_or_a_repo_is_markup(user, run, log):
    check = Check(MARKUP, 1, 1, MARKUP)
    log(
        *(ev.BaseResolved("a" * 40, MARKUP, 1e18, (MARKUP,)), ev.SetupRan(check), ev.BaselineRan((check,), (MARKUP,))),
        *(said(MARKUP), ev.ToolCall(MARKUP, MARKUP, MARKUP), ev.ToolResult("b", MARKUP, MARKUP, MARKUP)),
        *(ev.ToolResult("c", "edit_file", "a.txt", "", diff=f"@@ -1 +1 @@\n+{MARKUP}"), ev.Message(MARKUP)),
        *(ev.ChecksRan(False, MARKUP, (check,)), ev.RequestFailed("lost", MARKUP), ev.RunSuspended("paused", MARKUP)),
        ev.RunEnded("stuck", MARKUP, MARKUP, (ev.Finding("x", MARKUP, MARKUP),), MARKUP),
    )
    Run.objects.update(status="stuck", title=MARKUP, reason=MARKUP, branch=MARKUP)
    for url in ["/", f"/runs/{run.pk}", *(f"/runs/{run.pk}/events/{row.seq}" for row in run.events.all())]:
        text = user.get(url).text
        assert "&lt;u&gt;" in text
        assert not re.search(r'<u>|<img src="http|href="javascript| style=', text)


def test_each_template_is_for_a_kind_and_a_kind_without_one_shows_nothing(user, run, log):
    assert timeline.shown_kinds() <= set(ev.KINDS)
    log(ev.SandboxStarted(1, 1), said(""))
    assert "<li" not in user.get(f"/runs/{run.pk}").context["timeline"].rows


def test_a_call_runs_until_its_result_replaces_it_and_output_comes_on_demand(user, run, log):
    called, returned = tool_call("a")
    log(called)
    assert 'id="call-main-a"' in user.get(f"/runs/{run.pk}").text
    log(returned)
    page = user.get(f"/runs/{run.pk}").text
    assert (page.count("echo a"), 'id="call-main-a"' in page, "output of a" in page) == (1, False, False)
    assert "output of a" in user.get(f"/runs/{run.pk}/events/2").text


def test_paging_back_shows_each_call_once_and_a_long_log_costs_no_more_queries(user, run, log):
    url = f"/runs/{run.pk}"
    log(said("It has begun"))
    few = queries(user, url)
    log(*(event for n in range(300) for event in tool_call(str(n))), said("Odd one out"))
    assert queries(user, url) == few
    pages = [user.get(url).text]
    while earlier := re.search(r'hx-get="([^"]*before=\d+)"', pages[0]):
        pages.insert(0, user.get(earlier[1]).text)
    assert len(pages) > 2
    assert re.findall(r"echo (\d+)", "".join(pages)) == [str(n) for n in range(300)]


def test_odd_positions_and_missing_things_are_no_crash(user, run):
    for url in ("/?before=²", "/specs?page=x", f"/runs/{run.pk}/events?before={'9' * 30}", f"/runs/{run.pk}/diff"):
        assert user.get(url).status_code == 200
    for url in (f"/runs/{'9' * 30}", f"/runs/{run.pk}/events/9", f"/runs/{run.pk}/diff/--x/0", "/specs/0", "/static/x"):
        assert user.get(url).status_code == 404


def test_the_demo_says_that_its_model_is_a_script(user, settings):
    assert "is a script" not in user.get("/").text
    settings.DEMO = True
    assert "is a script" in user.get("/").text


def test_a_diff_is_highlighted_and_hides_nothing(user, change):
    files = {"a.py": "def f():\n    pass  # \u202e\n", "b.bin": b"\0\1", "<é> *.txt": "-- x\n", "answer.txt": "41\r\n"}
    page = user.get(change(files)).text
    assert '<span class="k">def</span>' in page
    for part in ("‹U+202E›", "A binary file", "<é> *.txt", "-- x", "41‹U+000D›"):
        assert part in plain(page)


def test_a_huge_diff_comes_a_piece_at_a_time(user, run, change):
    files = {"a-huge.txt": "x\n" * (reading.MAX_LINES + 1), "a-long.txt": "".join(f"line {n}\n" for n in range(1200))}
    url = change(files | {f"f{n:03}": "x" for n in range(150)})
    page = user.get(url).text
    assert (page.count("<details"), "line 0" in page) == (diff.FILES_A_PAGE, False)
    assert "f149" in user.get(f"{url}?page=2").text
    assert "Too large" in user.get(f"{url}/{run.commit}/0").text
    pieces = [user.get(f"{url}/{run.commit}/1").text]
    while more := re.search('hx-get="(.*?)"', pieces[-1]):
        pieces.append(user.get(more[1]).text)
    assert len(pieces) == 3
    assert re.findall(r">line (\d+)", "".join(pieces)) == [str(n) for n in range(1200)]


@hypothesis_settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from("+- "), st.text("a\"'#</*>& \t\r\f\x85\u2028\ufeff\\", max_size=8)), max_size=8),
    st.sampled_from(["a.py", "a.js", "a.html", "a.md", "a.c", "a.sh-session"]),
)
def test_highlighting_changes_no_line(rows, path):
    lines = hunks.parse("@@ -1 +1 @@\n" + "".join(f"{sign}{text}\n" for sign, text in rows))
    assert len(lines) == len(rows) + 1
    marked = highlight(lines, path)
    assert [plain(line.text) if hasattr(line.text, "__html__") else line.text for line in marked] == [
        line.text for line in lines
    ]
