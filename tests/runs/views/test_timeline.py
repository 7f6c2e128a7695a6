import html
import random
import re

import pytest

from agentdesk.harness import events as ev
from agentdesk.harness.events.results import Check
from agentdesk.harness.events.usage import Usage
from runs.models import Run
from runs.report import series
from runs.views import search


def replied(tokens=0, usd=0, text="", **more):
    return ev.ModelResponse("main", "m", [{"type": "text", "text": text}], "end_turn", Usage(tokens), usd, **more)


@pytest.fixture
def matches(user, run):
    """The numbers of the events that match, over every page."""

    def follow(**query):
        pages = [user.get(f"/runs/{run.pk}/search", query).text]
        while more := re.search(r'hx-get="([^"]*before=[^"]*)"', pages[-1]):
            pages.append(user.get(html.unescape(more[1])).text)
        return [int(seq) for seq in re.findall(r'id="found-(\d+)"', "".join(pages))]

    return follow


def test_progress_notes_are_shown_as_text_and_found(matches, log, user, run):
    log(replied(notes="The <b>parser</b> is next."))
    assert "The &lt;b&gt;parser&lt;/b&gt; is next." in user.get(f"/runs/{run.pk}").text
    assert matches(q="parser") == [1]


def test_words_match_as_text_and_never_as_a_pattern_or_as_json(matches, log):
    texts = ["100%", "a_b", "axb", 'say "hi"', "C:\\new", "one\ntwo", "ÉCOLE (.*)", "<u>", "nul\0byte", "It’s"]
    log(*map(ev.Message, texts))
    for words in ["%", "A_B", '"', "\\", "n", "école (.*", ".*", "<u>", "\0", "it’S", "kind", "told", "ntwo", "' OR 1"]:
        expected = [seq for seq, text in enumerate(texts, 1) if words.lower() in text.lower()]
        assert matches(q=words) == expected[::-1], words


def test_a_search_reaches_every_match_once_wherever_its_requests_stop(matches, log, monkeypatch):
    rng = random.Random(1)
    texts = rng.choices(["a text", "other", "other"], k=250)
    log(*(ev.Message(text, agent=rng.choice(["main", "sub-1"])) for text in texts))
    for span, candidates in [(1000, 1000), (50, 1000), (1000, 30), (31, 30)]:
        monkeypatch.setattr(search, "SPAN", span)
        monkeypatch.setattr(search, "MAX_CANDIDATES", candidates)
        assert matches(q="text") == [seq for seq in range(250, 0, -1) if texts[seq - 1] == "a text"]


def test_filters_pick_kinds_and_combine_with_words(matches, log):
    log(
        replied(text="Hello"),
        ev.ToolResult("a", "bash", "ls", '"error":true "diff":"x"'),
        ev.ToolResult("b", "bash", "make", "Hello", exit_code=2),
        ev.ToolResult("c", "edit_file", "a.py", "", diff="@@"),
        ev.ChecksRan(False, "red"),
        ev.ContextCompacted("So far", "", 9),
        ev.AgentStarted("reviewer", "Look", agent="review"),
        ev.BaselineRan((Check("make", 1, 1, "boom"),)),
    )
    assert {name: matches(show=name) for name in search.FILTERS} == {
        "messages": [1],
        "tools": [4, 3, 2],
        "edits": [4],
        "checks": [8, 5],
        "problems": [5, 3],
        "compactions": [6],
        "sub-agents": [7],
    }
    assert (matches(show="tools", q="hello"), matches(q="boom"), matches(show="odd", before="x")) == ([3], [8], [])


def test_a_series_stays_small_and_keeps_its_peak_and_its_total_as_the_log_grows(run, log):
    rng, sizes = random.Random(2), []
    for _ in range(4):
        batch = [rng.randrange(200_000) for _ in range(400)]
        log(*(replied(size, 0.01, clock=len(sizes) + n) for n, size in enumerate(batch)))
        log(replied(999_999, 1, agent="sub-1"), ev.RequestFailed("lost", "", usd=1))
        sizes += batch
        points = series.of(run).points
        assert len(points) <= 3 * (series.COLUMNS + 1)
        assert (max(point.tokens for point in points), points[-1].tokens) == (max(sizes), sizes[-1])
        assert points[-1].usd == pytest.approx(len(sizes) * 0.015)


def test_the_chart_counts_its_marks_and_copes_with_no_time_and_no_cost(user, run, log):
    assert "first reply" in user.get(f"/runs/{run.pk}/chart").text
    log(
        replied(),
        ev.ChecksRan(True, ""),
        ev.ChecksRan(False, ""),
        ev.Alert("loop", "Again"),
        ev.ContextCompacted("", "", 1),
    )
    chart = user.get(f"/runs/{run.pk}/chart").text
    assert ("2, 1 failed" in chart, "Alerts" in chart, "Compactions" in chart) == (True, True, True)
    assert "Sub-agents" not in chart


def test_the_page_says_what_caching_saved(user, run):
    Run.objects.update(saved=1.5, cached_tokens=90, prompt_tokens=100)
    assert re.search(r"Saved \$1.50.*90% of input", user.get(f"/runs/{run.pk}").text)
