import json

import pytest

SUITE = """
    {imports}
    describe("calc", () => {{
      it("adds", () => {{}});
      it("halves (it's odd)", () => {{
        assert.strictEqual(1, 2);
      }});
      it("twice", () => {{}});
      it("twice", () => {{}});
      it.skip("later", () => {{}});
    }});
    it("starts a runner", () => {{
      assert.throws(() => execSync("python -m unittest inner", {{ stdio: "ignore" }}));
    }});
"""
REQUIRES = 'const assert = require("assert"), { execSync } = require("child_process");'
IMPORTS = 'import assert from "assert"; import { execSync } from "child_process"; import { describe, it } from '
RUNNERS = {
    "node": ("node --test", "js", REQUIRES + 'const { describe, it } = require("node:test");'),
    "jest": ("NODE_OPTIONS=--no-warnings jest", "js", REQUIRES),
    "vitest": ("vitest run", "mjs", IMPORTS + '"vitest";'),
}
INNER = "import unittest\nclass T(unittest.TestCase):\n    def test(self): self.fail()"


@pytest.mark.parametrize("runner", RUNNERS)
def test_outcomes_are_found_behind_npm_test(project, runner):
    script, suffix, imports = RUNNERS[runner]
    file, broken = f"web/calc.test.{suffix}", f"web/broken.test.{suffix}"
    files = {
        "web/package.json": json.dumps({"scripts": {"test": script}}),
        "web/inner.py": INNER,
        file: SUITE.format(imports=imports),
        broken: 'const x = 1;\nthrow new Error("no config");',
    }
    p = project(files, "node", "npm", runner)
    odd = f"{file} > calc > halves (it's odd)"
    assert p.outcomes("cd web && npm test") == {
        broken: "failed",
        f"{file} > calc > adds": "passed",
        odd: "failed",
        f"{file} > calc > twice": "passed",
        f"{file} > calc > twice #2": "passed",
        f"{file} > calc > later": "skipped",
        f"{file} > starts a runner": "passed",
    }
    assert p.last.runners == (runner,)
    assert (p.tests[odd].file, p.tests[odd].place) == (file, f"{file}:5")
    assert "equal" in p.tests[odd].message
    assert "no config" in p.tests[broken].message
    assert p.tests[broken].place == f"{broken}:2"
    assert p.rerun(odd) == [odd]


def test_a_subtest_of_nodes_runner_reruns_under_its_parent(project):
    source = """
        import test from "node:test";
        test("outer", async (t) => {
          await t.test("good", () => {});
          await t.test("bad", () => { throw new Error("no"); });
        });
    """
    p = project({"a.mjs": source}, "node")
    outer, bad = "a.mjs > outer", "a.mjs > outer > bad"
    assert p.outcomes("node a.mjs") == {outer: "failed", bad: "failed", "a.mjs > outer > good": "passed"}
    assert p.tests[bad].place == "a.mjs:4"
    assert bad in p.rerun(bad)


def test_an_early_exit_from_nodes_runner_shows_what_was_reached(project):
    source = """
        const test = require("node:test");
        test("a", () => {});
        test("b", async () => { await new Promise((done) => setTimeout(done, 20)); process.exit(0); });
        test("c", () => {});
    """
    p = project({"a.test.js": source}, "node")
    assert p.outcomes("node --test --test-reporter=junit > out.xml") == {"a.test.js > a": "passed"}
    assert "<testcase" in (p.root / "out.xml").read_text()


def test_jest_keeps_the_users_reporters_and_counts_a_retried_test_once(project):
    files = {
        "package.json": json.dumps({"jest": {"reporters": ["./mine.js"]}}),
        "mine.js": 'module.exports = class { onRunComplete() { console.log("mine ran"); } };',
        "a.test.js": 'jest.retryTimes(1); let n = 0; it("a", () => expect(++n).toBe(2));',
    }
    p = project(files, "node", "jest")
    assert p.outcomes("jest") == {"a.test.js > a": "passed"}
    assert "mine ran" in p.last.output
