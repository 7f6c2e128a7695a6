import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentdesk.harness.errors import UserError
from agentdesk.harness.spec import parse

CLEAN = """\
---
max_usd: 5
scope: ["src/**"]
---
# Parse week dates

Free text.

## Done means

- `pytest -q`
- Week 53 is refused.

## Stop and ask

- Before adding a dependency.
"""


def meaning(spec):
    return spec.title, spec.options, spec.checks, spec.requirements


def test_a_spec_has_options_checks_and_requirements():
    spec = parse(CLEAN, {"max_usd": 9, "max_turns": 7}, ["make test"])
    assert (spec.title, spec.checks, spec.requirements) == (
        "Parse week dates",
        ("pytest -q",),
        ("Week 53 is refused.",),
    )
    assert (spec.options.max_usd, spec.options.max_turns, spec.options.scope) == (5, 7, ("src/**",))


def test_a_sentence_is_a_spec_and_takes_the_projects_checks():
    spec = parse("Fix the login bug.", default_checks=["make test"])
    assert (spec.title, spec.checks, spec.says_when_done) == ("Fix the login bug.", ("make test",), False)


@pytest.mark.parametrize(
    ("task", "title"),
    [
        (
            "Some valid tokens fail to load with an error about base64. Find the cause, fix it and add a test.",
            "Some valid tokens fail to load with an error about base64.",
        ),
        ("Some valid tokens fail to load in the CLI. Fix it.", "Some valid tokens fail to load in the CLI. Fix it."),
        (
            "Hello. Some valid tokens fail to load in old versions, e.g. in 2.1 and in every one before it.",
            "Hello. Some valid tokens fail to load in old versions, e.g. in 2.1 and in every…",
        ),
    ],
)
def test_a_long_title_ends_with_a_whole_sentence_where_it_can(task, title):
    assert parse(task).title == title


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("---\nmax", "\ufeff---\nmax"),
        ("---\nmax", "\n\n--- \nmax"),
        ("\n", "\r\n"),
        ("\n", "\r"),
        ("\n", "  \n"),
        ("## Done means", "#### DONE MEANS:"),
        ("## Done means", "# done means"),
        ("## Done means", "##Done means"),
        ("## Done means", "**Done means:**"),
        ("## Done means\n", "Done when:"),
        ("## Done means", "Done means\n----------"),
        ("## Done means", "## Done\xa0means ##"),
        ("## Stop and ask", "### Stop & ask"),
        ("\n- ", "\n* "),
        ("\n- ", "\n1) "),
        ("\n- ", "\n• "),
        ("\n- ", "\n- [ ] "),
        ("\n- ", "\n\t- "),
        ("\n- ", "\n"),
        ("- `pytest -q`", "```sh\n$ pytest -q\n3 passed\n```"),
        ("- `pytest -q`", "- ```\n  pytest -q\n  ```"),
        ("`pytest -q`", "``pytest -q``."),
        ("53 is refused", "53\n  is refused"),
        ("max_usd: 5", "Max-USD: $5"),
        ('["src/**"]', "src/**"),
        ('"src/**"', "“src/**”"),
        ('["src/**"]', "‘src/**’,"),
        ("max_usd: 5", "max_usd: “5”\nsetup: None\nmax_tokens: none\nprotected: none"),
        ("## Done means", "## ✅ Done means"),
        ("## Done means", "## 3. Done means ✔️"),
    ],
)
def test_a_spec_means_the_same_however_it_is_typed(old, new):
    assert meaning(parse(CLEAN.replace(old, new))) == meaning(parse(CLEAN))


@pytest.mark.parametrize(
    ("block", "checks"),
    [
        ("# lint\nruff check\npytest \\\n  -q", ("ruff check", "pytest  -q")),
        ("cd web\nnpm test", ("cd web && npm test",)),
        ("for f in *.sh; do\n  sh $f\ndone", ("set -e\nfor f in *.sh; do\n  sh $f\ndone",)),
    ],
)
def test_fenced_lines_are_separate_checks_unless_they_need_each_other(block, checks):
    assert parse(f"Do it\n## Done means\n```bash\n{block}\n```").checks == checks


def test_a_heading_inside_a_fence_is_only_text():
    assert parse("Document this:\n\n```\n## Done means\n- `rm -r x`\n```").checks == ()


def test_nested_items_keep_their_lead():
    spec = parse("T\n## Done means\n- It refuses:\n  - blanks\n  - `make test`")
    assert (spec.requirements, spec.checks) == (("It refuses: blanks",), ("make test",))


@pytest.mark.parametrize(
    "value",
    ["a.js,a.ts", "a.{js,ts}", "a.{js, ts}", "[“a.js”,“a.ts”]", "“a.js”, “a.ts”", "\n- „a.js“\n- a.ts"],
)
def test_a_rule_holds_however_its_list_is_typed(value):
    assert parse(f"---\nprotected: {value}\n---\nGo").options.protected == ("a.js", "a.ts")


def test_commas_quotes_and_spaces_inside_a_value_stay():
    front = "known_failures: t[1,2], says “hi”\nscope: [my docs/]\nsetup: echo “a”\napprove: “git push”,rm\nbase: none"
    options = parse(f"---\n{front}\n---\nGo").options
    assert (options.known_failures, options.scope) == (("t[1,2]", "says “hi”"), ("my docs/",))
    assert (options.setup, options.approve, options.base) == ("echo “a”", ("git push", "rm"), "none")


@pytest.mark.parametrize("value", ["", "none"])
def test_an_empty_value_clears_a_default_except_the_model(value):
    options = parse(f"---\nmodel: {value}\nsetup: {value}\n---\nGo", {"model": "m", "setup": "make"}).options
    assert (options.model, options.setup) == ("m", "")


def test_values_are_read_by_their_key():
    options = parse("---\nbase: 1.10\nsandbox: Off\ncontext_window: 32,000\nsetup:\n- a\n- b\n---\nGo").options
    assert (options.base, options.sandbox, options.context_window, options.setup) == ("1.10", "off", 32000, "a && b")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("---\nmax_usd: 1\n---\n", "empty"),
        ("---\nmax_usd: 1\nGo", "never closed"),
        ("---\nmax_turn: 1\n---\nGo", "Did you mean 'max_turns'"),
        ("---\nmax_usd: 1,5\n---\nGo", "'max_usd' cannot be '1,5'"),
        ("---\nmax_minutes: 2h\n---\nGo", "Write a number, with no unit"),
        ("---\ntitle: Foo\n---\nGo", "lists them all"),
        ("---\nprotected: a.txt b.txt\n---\nGo", "one path or several"),
        ("---\napprove: [“a, b”]\n---\nGo", "curly quotes"),
        ("---\nscope: ['a" + "{a," * 900 + "}" * 900 + "']\n---\nGo", "too many braces"),
        ("---\nscope: a" + "{a,b}" * 40 + "\n---\nGo", "over 1,000 patterns"),
        ("---\nmax_usd: nan\n---\nGo", "'max_usd' cannot be"),
        ("---\nmax_usd: 1\nmax_usd: 2\n---\nGo", "set twice"),
        ("---\nsandbox: maybe\n---\nGo", "Choose from on, off"),
        ("---\nbase: x\nscope: [*.py]\n---\nGo", "Line 3"),
        ("---\nscope: " + "[" * 5000 + "\n---\nGo", "nest"),
        ("x" * 300_000, "over 200,000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_spec_gets_one_line_with_the_cause(text, cause):
    with pytest.raises(UserError, match=cause) as caught:
        parse(text)
    assert "\n" not in str(caught.value)


PIECES = ["---\n", "# ", "## Done means\n", "- ", "`", "```", "\n", "    ", "x", ": ", "scope", "[", "\x01", ">", "&a"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_is_a_spec_or_a_problem(text):
    try:
        assert parse(text).text in text
    except UserError as problem:
        assert str(problem)


def test_a_code_block_that_is_never_closed_does_not_hide_the_checks():
    opened, done = "Fix it.\n\n```\nTraceback\n", "\n## Done means\n\n- `pytest`\n"
    with pytest.raises(UserError, match="never closed"):
        parse(opened + done)
    assert parse(f"{opened}```\n{done}").checks == ("pytest",)
    assert parse(f"{opened}{done}```\n").checks == parse(opened).checks == ()
