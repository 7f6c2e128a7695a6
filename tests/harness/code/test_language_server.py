import pytest

from agentdesk.harness.code.lsp import lookup
from agentdesk.harness.code.lsp.lookup import mentions
from agentdesk.harness.tools.language import servers
from support.referee import call
from support.scenario import FILES, done, fix, spec

SOURCE = FILES | {
    "cart.py": "def total(prices):\n    return sum(prices)\n",
    "till.py": '# The total is due.\nfrom cart import total\n\nprint("🛒🛒🛒🛒🛒🛒🛒🛒", total([1]))\n',
    "other.py": "total = 3\n",
    "broken.py": "a = 1\nb = = 2\n",
}


def test_a_real_server_finds_symbols_and_reports_only_what_an_edit_breaks(scenario):
    def script():
        found = (yield call("find_symbol", path="till.py", symbol="total", line=4)).result
        assert "line 4, is defined at:\ncart.py:1: def total(prices):" in found
        assert "till.py:2:" in found
        assert "other.py" not in found
        yield call("bash", command="printf '\\n\\n' | cat - till.py > new && mv new till.py")
        assert "till.py:6:" in (yield call("find_symbol", path="cart.py", symbol="total")).result
        assert "is not in" in (yield call("find_symbol", path="cart.py", symbol="tot")).result
        assert "diagnostics" not in (yield call("edit_file", path="broken.py", old_str="1", new_str="1\n\n")).result
        broke = yield call("edit_file", path="cart.py", old_str="sum(prices)", new_str="sum(prices")
        assert "New diagnostics:\ncart.py:2: error:" in broke.result
        assert "diagnostics" not in (yield call("create_file", path="notes.md", content="Not Python at all.")).result
        yield fix()
        yield done()

    assert scenario(script(), spec(language_server="jedi-language-server"), SOURCE)["status"] == "verified"
    assert not servers


@pytest.mark.parametrize(
    ("command", "said"),
    [("echo oh no >&2", "oh no"), (r"printf 'what\r\n\r\n'; sleep 60", "garbled"), ("sleep 60", "no answer in time")],
)
def test_a_failing_server_is_an_observation_and_is_started_again(scenario, monkeypatch, command, said):
    monkeypatch.setattr(lookup, "LOOKUP_S", 0.5)

    def script():
        for _ in range(2):
            assert said in (yield call("find_symbol", path="cart.py", symbol="total")).result
        assert (yield call("bash", command="wc -l < ~/starts")).result.split()[0] == "2"
        yield fix()
        yield done()

    files = SOURCE | {"serve.sh": f"echo >> ~/starts; {command}\n"}
    assert scenario(script(), spec(language_server="sh serve.sh"), files)["status"] == "verified"


def test_only_whole_names_count_and_the_nearest_line_comes_first():
    assert mentions("total\r\nsubtotal\r\n🛒 a.total()", "Cart.total()", 3) == [(2, "🛒 a."), (0, "")]


def test_a_server_of_unknown_name_that_must_be_asked_reports_each_new_problem_once(scenario):
    def script():
        seen = yield call("edit_file", path="lint.py", old_str="print(1)", new_str="print(nowhere)")
        assert "Undefined name `nowhere`" in seen.result
        assert "`os`" not in seen.result
        moved = yield call("edit_file", path="lint.py", old_str="print(", new_str="print(2)\nprint(")
        assert moved.errors == [False]
        assert "diagnostics" not in moved.result
        yield fix()
        yield done()

    files = FILES | {"lint.py": "import os\n\nprint(1)\n", "serve.sh": "exec ruff server\n"}
    assert scenario(script(), spec(language_server="sh serve.sh"), files)["status"] == "verified"
