import time

import psutil
import pytest

from support.referee import call
from support.scenario import FILES, give_up, spec

CODE = FILES | {
    "a.py": 'def throttle(client):\n    """Slow down callers who send too many requests."""\n',
    "b.py": 'def shrink(picture):\n    """Scale a photo down to a thumbnail."""\n',
    "c.go": "package c\n\n// Charge takes money from the customer's credit card.\nfunc Charge(cents int) {}\n",
}
ON = spec(search_by_meaning='"on"')


@pytest.fixture
def model():
    embedding = pytest.importorskip("agentdesk.harness.code.embedding", exc_type=ImportError)
    try:
        embedding.Embedder()
    except FileNotFoundError:
        pytest.skip("the embedding model is not downloaded")


def searchers():
    return [child for child in psutil.Process().children() if "agentdesk.harness.code.searcher" in child.cmdline()]


def test_code_is_indexed_unasked_and_found_by_words_that_it_does_not_hold(model, scenario):
    def script():
        until = time.monotonic() + 20
        while not list(scenario.run.project.folder.glob("code-cache/vectors*")):
            assert time.monotonic() < until, "nothing is indexing"
            time.sleep(0.05)
        assert (yield call("search_by_meaning", query="resize an image")).result.startswith("b.py:1-3 def shrink(")
        assert (yield call("search_by_meaning", query="billing")).result.startswith("c.go:3-5 func Charge(")
        assert "empty" in (yield call("search_by_meaning", query=" ")).result
        yield give_up()

    assert scenario(script(), ON, CODE)["status"] == "blocked"
    assert not scenario.events("alerted") and not searchers()


def test_a_missing_model_is_an_observation_and_one_alert(scenario, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "no-models"))

    def script():
        seen = yield call("search_by_meaning", query="resize an image")
        assert seen.errors == [True] and "Use search" in seen.result
        yield give_up()

    assert scenario(script(), ON, CODE)["status"] == "blocked"
    (alert,) = scenario.events("alerted")
    assert "-m agentdesk.harness.code.embedding" in alert.text


def test_the_tool_is_not_offered_by_default(scenario):
    def script():
        seen = yield call("read_file", path="a.py")
        assert "search_by_meaning" not in [tool["name"] for tool in seen.body["tools"]] and not searchers()
        yield give_up()

    assert scenario(script(), files=CODE)["status"] == "blocked"
