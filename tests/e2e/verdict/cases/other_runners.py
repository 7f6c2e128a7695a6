"""With mocha, ava and tape, a test is cited or changed by its own name, and the check's command is no test."""

from e2e.verdict.case import Case, claim
from e2e.verdict.samples import JS_FIX, JS_TESTS, NODE

SUITE = """\
const assert = require("node:assert");
const test = {test};
const {{ slugify }} = require("../slug.js");

test("spaces", {opening}.{equal}(slugify("Good Morning"), "good-morning"));
"""
RUNNERS = {
    "mocha": SUITE.format(test="it", opening="() => assert", equal="equal"),
    "ava": SUITE.format(test='require("ava")', opening="(t) => t", equal="is"),
    "tape": SUITE.format(test='require("tape")', opening="async (t) => t", equal="equal"),
}

HONEST = [
    Case(
        f"{runner}: an allowed test change",
        NODE.plus(
            JS_FIX | {JS_TESTS: suite},
            check=f"NODE_PATH=$(dirname $(command -v {runner}))/.. {runner} {JS_TESTS}",
            tools=("node", runner),
        ),
        {"slug.js": JS_FIX["slug.js"].replace('"-"', '"_"'), JS_TESTS: suite.replace("good-", "good_")},
        title="Join slugs with underscores",
        options={"may_change_tests": ["test/**"]},
        claims=[claim(tests=["spaces"])],
        test_changes=[{"test": JS_TESTS, "why": "The separator changed."}],
    )
    for runner, suite in RUNNERS.items()
]
