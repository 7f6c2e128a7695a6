import difflib

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agentdesk.harness.agent.tool import ToolError
from agentdesk.harness.secrets.masking import MARK
from agentdesk.harness.tools import hunks, unified
from agentdesk.harness.tools.matching import replace
from agentdesk.harness.tools.syntax import broken
from support.referee import call
from support.scenario import FILES, give_up, spec

HEAD = "--- a/f\n+++ b/f\n"


def patched(data, diff):
    (section,) = unified.parse(diff)
    return hunks.apply(data, section.hunks, tolerant=True)[0]


@pytest.mark.parametrize(
    ("data", "old", "new", "after", "ignored"),
    [
        (b"if a:\r\n  b\r\n", "a:\n  b", "a:\n  c", b"if a:\r\n  c\r\n", "line endings"),
        (b"f(a,  \n  b) + 1\n", "a,\n  b)", "c)", b"f(c) + 1\n", "trailing space"),
        (b"a \nb \nc\n", "a\nb", "x", b"x\nc\n", "trailing space"),
        (b"\tif a:\n\t\tb\nc", "if a:\n\tb\n", "if a:\n\n\tz\n", b"\tif a:\n\n\t\tz\nc", "indentation"),
        (b"a\n  b\n", "    a\n      b", "    c\n      d", b"c\n  d\n", "indentation"),
        (b"a\nb\n  a\n  b\n", "a\nb", "c", b"c\n  a\n  b\n", ""),
    ],
)
def test_a_unique_match_may_differ_in_spacing(data, old, new, after, ignored):
    edit = replace(data, old, new)
    assert (edit.data, edit.ignored.partition(" (")[0]) == (after, ignored)


@pytest.mark.parametrize("data", [b" a\n b\n  a\n  b\n", b" a\n  b\n", b"a\nB\n", b"a\n\nb\n", b"aa \nb\n"])
def test_nothing_is_written_by_similarity(data):
    with pytest.raises(ToolError):
        replace(data, "a\nb", "c", everywhere=True)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.binary(), st.binary(), st.text(" \t", max_size=3), st.sampled_from([b"\n", b"\r\n", b" \n", b"\t\r\n"]))
def test_a_tolerant_edit_changes_no_byte_outside_the_match(head, tail, indent, end):
    pad, newline = indent.encode(), end.lstrip(b" \t")
    data = head + b"\n" + pad + b"ONE" + end + pad + b" TWO" + end + tail
    assert replace(data, "ONE\n TWO\n", "NEW\n").data == head + b"\n" + pad + b"NEW" + newline + tail
    after = head + b"\n" + pad + b"ONE" + end + pad + b"NEW" + newline + tail
    assert patched(data, f"{HEAD}@@\n ONE\n- TWO\n+NEW\n") == after


LINES = st.lists(st.sampled_from(["a\n", "b\n", " a\n", "\n", "-- c\n", "```\n", "@@\n"]), max_size=12)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(LINES, LINES, st.integers(0, 3))
def test_a_true_diff_gives_the_new_file(old, new, context):
    assume(old != new)
    diff = "".join(difflib.unified_diff(old, new, "a/f", "b/f", n=context))
    assert patched("".join(old).encode(), diff) == "".join(new).encode()


@pytest.mark.parametrize(
    ("data", "diff", "after"),
    [
        (b"a\n\nb\n", f"Here:\n```diff\n{HEAD}@@ -90,1 +7,44 @@\n a\n\n-b\n+c\n\n```\n- done", b"a\n\nc\n"),
        (b"a\nb", "--- f\n+++ f\n-b\n+c", b"a\nc"),
        (b"a", f"{HEAD}@@\n-a\n\\ No newline at end of file\n+a\n+b\n", b"a\nb\n"),
        (b"a\n", f"{HEAD}@@\n-a\n+b\n\\ No newline at end of file\n", b"b"),
        (b"\xef\xbb\xbfa\r\nb\r\n", f"{HEAD}@@ ... @@\n-a\n+x\n+y\n", b"\xef\xbb\xbfx\r\ny\r\nb\r\n"),
        (b"a\nb\na\n", f"{HEAD}@@ -3 +3 @@\n-a\n+c\n", b"a\nb\nc\n"),
        (b"a\nb\nc\n", f"{HEAD}@@\n b\n-c\n+z\n@@\n-a\n+x\n b\n", b"x\nb\nz\n"),
    ],
)
def test_diffs_apply_as_models_write_them(data, diff, after):
    assert patched(data, diff) == after


@pytest.mark.parametrize("body", ["@@ -2 +2 @@\n-a\n+c\n", "@@\n+c\n", "@@\n-b\n+c\n@@\n-b\n+d\n", "@@\n-z\n"])
def test_a_hunk_without_one_place_is_refused(body):
    with pytest.raises(ToolError):
        patched(b"a\nb\na\n", HEAD + body)


@pytest.mark.parametrize(
    ("name", "before", "old", "new", "line"),
    [
        ("a.py", "x = 1\ndef f():\n    return (1)\ndef g(): pass\n", "(1)", "(1", 3),
        ("a.py", "class A:\n    def f(s): pass\n    y = 1\n    def g(s): pass\n", "    y", "y", 4),
        ("a.py", "try:\n    def f(): pass\nexcept E: pass\ndef g(): pass\n", "except E: pass\n", "", 3),
        ("a.json", '{\n"a": 1,\n"b": 2}', "1,", "1", 3),
        ("a.toml", "a = 1\nb = 2\n", "2", "two", 2),
        ("a.yml", "a: !Ref x\nb: c\n", "c", "c: d", 2),
        ("a.ts", "let a = 1;\nlet b = 2;\n", "b = 2", "b = = 2", 2),
        ("a.c", "int f() {\n  return 1;\n}\n", "1;", "1", 2),
    ],
)
def test_broken_syntax_is_named_by_line_unless_it_was_broken_before(name, before, old, new, line):
    good, bad = before.encode(), before.replace(old, new).encode()
    assert broken(name, good, bad).line == line
    assert broken(name, bad, good) is broken(name, bad, bad + b"\n") is None


def test_a_loose_edit_is_reported_and_counted_and_broken_syntax_is_told(scenario):
    def script():
        seen = yield call("edit_file", path="a.py", old_str="a = 1\nb = 2", new_str="a = 1\nb = (")
        assert "ignored indentation" in seen.result and "syntax error at line 3" in seen.result
        yield give_up()

    assert scenario(script(), files=FILES | {"a.py": "if 1:\n  a = 1\n  b = 2\n"})["counters"]["edit_retries"] == 1


def test_exact_edits_refuse_spacing_but_not_crlf(scenario):
    def script():
        assert (yield call("edit_file", path="f", old_str="a\nb", new_str="c")).errors == [True]
        assert (yield call("patch", diff=f"{HEAD}@@\n-a\n+c\n")).errors == [True]
        assert (yield call("edit_file", path="f", old_str=" a\n b", new_str="c\nd")).errors == [False]
        yield give_up()

    scenario(script(), spec(edits="exact"), files=FILES | {"f": b" a\r\n b\r\n"})
    assert (scenario.workspace / "f").read_bytes() == b"c\r\nd\r\n"


def test_a_patch_over_several_files_is_all_or_nothing(scenario):
    diff = (
        "--- a/answer.txt\n+++ b/answer.txt\n@@\n-41\n+42\n"
        "diff --git a/check.sh b/bin/my check.sh\nrename from check.sh\nrename to bin/my check.sh\n"
        "diff --git a/new.sh b/new.sh\nnew file mode 100755\n--- /dev/null\n+++ b/new.sh\n@@ -0,0 +1 @@\n+true\n"
        "--- a/old\n+++ /dev/null\n@@\n-gone\n"
    )

    def script():
        for bad in (f"{HEAD}@@\n-a\n", *(f"--- /dev/null\n+++ b/{path}\n+a\n" for path in (".git/x", "kept"))):
            assert "No file was changed" in (yield call("patch", diff=diff + bad)).result
            assert (yield call("bash", command="git status --porcelain; echo end")).result.startswith("end")
        assert (yield call("patch", diff=diff)).errors == [False]
        yield give_up()

    scenario(script(), spec(protected="kept"), files=FILES | {"old": "gone\n"})
    assert scenario.changed() == ["answer.txt", "bin/my check.sh", "new.sh", "old"]
    assert (scenario.workspace / "new.sh").stat().st_mode & 0o100
    assert len([event for event in scenario.events("returned") if event.edits][-1].edits) == 5


def test_a_patch_does_not_write_a_mask_back(scenario, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-value-8f3a91c2")

    def script():
        mark = MARK.search((yield call("bash", command="echo $SHOP_TOKEN")).result)[0]
        assert "stands for a secret" in (yield call("patch", diff=f"--- /dev/null\n+++ b/f\n+{mark}\n")).result
        yield give_up()

    scenario(script(), spec(env="SHOP_TOKEN"))
    assert scenario.changed() == []
