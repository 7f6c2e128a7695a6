"""mocha, ava and the programs that print TAP."""

import json
from pathlib import Path

import pytest

from agentdesk.harness.verify.runners import tap

MOCHA = """
    const assert = require("assert");
    describe("calc", () => {
      it("adds", () => {});
      it("halves (odd)", () => assert.strictEqual(1, 2));
      it.skip("later", () => {});
    });
    describe("db", () => { before(() => { throw new Error("down"); }); it("reads", () => {}); });
"""
AVA = """
    const test = require("ava");
    test("adds", (t) => t.pass());
    test("halves (odd)", (t) => t.is(1, 2));
    test.skip("later", (t) => t.pass());
    test.todo("some day");
    test.failing("known", (t) => t.fail());
"""
BROKEN = 'const x = 1;\nthrow new Error("no config");'


@pytest.fixture
def node_project(project):
    """A project whose `npm test` runs the script, and whose node_modules has the runner."""

    def make(runner, script, files):
        p = project({"package.json": json.dumps({"scripts": {"test": script}}), **files}, "node", "npm", runner)
        found = p.sandbox.run(f"command -v {runner}", timeout=30).output.strip()
        (p.root / "node_modules").symlink_to(Path(found).parents[1])
        return p

    return make


@pytest.mark.parametrize("script", ["mocha -R tap", "mocha --parallel --jobs 2", "mocha --expose-gc"])
def test_mocha(node_project, script):
    p = node_project("mocha", script, {"test/a.js": MOCHA})
    odd = "test/a.js > calc > halves (odd)"
    assert p.outcomes("npm test") == {
        "test/a.js > calc > adds": "passed",
        odd: "failed",
        "test/a.js > calc > later": "skipped",
        'test/a.js > db > "before all" hook for "reads"': "failed",
    }
    assert (p.last.runners, p.tests[odd].place) == (("mocha",), "test/a.js:4")
    assert p.rerun(odd) == [odd]


def test_a_file_that_mocha_cannot_load_is_one_failure(node_project):
    p = node_project("mocha", "mocha", {"test/a.js": MOCHA, "test/b.js": BROKEN})
    assert p.outcomes("mocha") == {"test/b.js": "failed"}
    assert "no config" in p.tests["test/b.js"].message


@pytest.mark.parametrize("script", ["ava", "ava --tap --no-worker-threads"])
def test_ava(node_project, script):
    p = node_project("ava", script, {"test/a.js": AVA, "test/b.js": BROKEN})
    odd = "test/a.js > halves (odd)"
    skipped = {f"test/a.js > {name}": "skipped" for name in ("later", "some day", "known")}
    assert p.outcomes("npm test") == {"test/a.js > adds": "passed", odd: "failed", "test/b.js": "failed", **skipped}
    assert (p.last.runners, p.tests[odd].place) == (("ava",), "test/a.js:3")
    assert "Difference" in p.tests[odd].message and "no config" in p.tests["test/b.js"].message
    assert p.rerun(odd) == [odd]


def test_tape_has_one_outcome_for_each_test_however_many_assertions_it_makes(node_project):
    source = """
        const test = require("tape");
        test("adds", (t) => { for (let n = 0; n < 2000; n++) t.equal(n, n); t.end(); });
        test("halves", (t) => { t.equal(1, 1); t.equal(1, 2); t.end(); });
        test("later", { skip: true }, (t) => t.end());
        test("some day", { todo: true }, (t) => { t.fail(); t.end(); });
    """
    p = node_project("tape", "tape a.js", {"a.js": source})
    assert p.outcomes("npm test") == {"adds": "passed", "halves": "failed", "later": "skipped", "some day": "skipped"}
    assert p.tests["halves"].place == "a.js:3" and "expected: 2" in p.tests["halves"].message


def test_node_tap(node_project):
    source = """
        const t = require("tap");
        t.test("calc", async (t) => { t.equal(1, 1, "adds #1"); t.equal(1, 2, "halves"); });
        t.skip("later", async () => {});
    """
    p = node_project("tap", "node a.js", {"a.js": source})
    assert p.outcomes("npm test") == {"calc > adds #1": "passed", "calc > halves": "failed", "later": "skipped"}
    assert p.tests["calc > halves"].place == "a.js:2"


def test_bats(project):
    source = '@test "adds" { true; }\n@test "halves" {\n  false\n}\n@test "later" { skip "why"; }\n'
    p = project({"a.bats": source}, "bats")
    assert p.outcomes("bats --timing a.bats") == {"adds": "passed", "halves": "failed", "later": "skipped"}
    assert p.tests["halves"].place == "a.bats:3"


@pytest.mark.parametrize("command", ["prove", "prove -v"])
def test_prove(project, command):
    source = """
        use Test::More;
        subtest calc => sub { ok 1, "adds"; is 1, 2, "halves"; done_testing };
        TODO: { local $TODO = "soon"; ok 0, "later" }
        done_testing;
    """
    p = project({"t/a.t": source, "t/b.t": 'use Test::More tests => 2; ok 1; die "no";'}, "prove")
    assert p.outcomes(command) == {
        "t/a.t > calc > adds": "passed",
        "t/a.t > calc > halves": "failed",
        "t/a.t > later": "skipped",
        "t/b.t > test 1": "passed",
        "t/b.t": "failed",
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ok so far\nnot ok at all", []),
        ("1..1\nnot ok 1 a\n  ---\n  out: |\n    ok 2 quoted\n    ...\n    ok 3 too\n  ...", [("a", "failed")]),
        ("1..1\nok 1 a\n1..1\nnot ok 1 a", [("a", "passed"), ("a", "failed")]),
        ("TAP version 13\n# crashes\nok 1 equal\nTypeError: no", [("crashes", "failed")]),
        ("    ok 1 - in\n    1..2\nnot ok 1 - out\n1..1", [("out > in", "passed"), ("out", "failed")]),
    ],
)
def test_odd_streams(text, expected):
    assert [(record.name, record.outcome) for record in tap.read(text.split("\n"))] == expected
