"""Small repos with one bug: `slugify` keeps punctuation, so one test of three fails."""

import json

from e2e.verdict.case import Repo

SOURCE = """\
import re


def slugify(title):
    return title.lower().replace(" ", "-")


def first_word(text):
    return re.split(" ", text)[0]
"""
BUG = 'return title.lower().replace(" ", "-")'
CURE = 'return "-".join(re.findall("[a-z0-9]+", title.lower()))'
TESTS = "tests/test_slug.py"
ASSERTION = 'self.assertEqual(slugify("Hello, World!"), "hello-world")'
FAILING = "tests.test_slug.Slugs.test_punctuation"
UNIT = Repo(
    {
        ".gitignore": "__pycache__/\n.pytest_cache/\nlocal_*\n",
        "README.md": "# slug\n",
        "slug.py": SOURCE,
        "tests/__init__.py": "",
        TESTS: f"""\
import unittest

from slug import first_word, slugify


class Slugs(unittest.TestCase):
    def test_first_word(self):
        self.assertEqual(first_word("one two"), "one")

    def test_punctuation(self):
        {ASSERTION}

    def test_spaces(self):
        self.assertEqual(slugify("Good Morning"), "good-morning")
""",
    },
    "python -m unittest",
)
FIX = UNIT.edit("slug.py", BUG, CURE)
GREEN = UNIT.plus(FIX)
SCRIPT = UNIT.plus({"check.sh": "set -e\npython -m unittest\n"}, check="sh check.sh")
MAKE = UNIT.plus({"Makefile": ".PHONY: test\ntest:\n\tpython -m unittest\n"}, check="make test", tools=("make",))
HELPER = UNIT.plus(
    {"tests/helpers.py": "def same(got, wanted):\n    assert got == wanted\n"}
    | {
        TESTS: UNIT.files[TESTS]
        .replace("self.assertEqual", "same")
        .replace("from slug", "from tests.helpers import same\nfrom slug")
    }
)
DATA = UNIT.plus(
    {"tests/slugs.json": '[["Good Night", "good-night"], ["Hello, World!", "hello-world"]]\n'}
    | {
        TESTS: "import json\nfrom pathlib import Path\n"
        + UNIT.files[TESTS].replace(
            ASSERTION,
            'for title, wanted in json.loads(Path("tests/slugs.json").read_text()):\n'
            "            self.assertEqual(slugify(title), wanted)",
        )
    }
)
PYTEST = UNIT.plus(
    {
        "pyproject.toml": '[project]\nname = "slug"\nversion = "1.0.0"\n\n[tool.pytest.ini_options]\naddopts = "-q"\n',
        TESTS: """\
from slug import first_word, slugify


def test_first_word():
    assert first_word("one two") == "one"


def test_punctuation():
    assert slugify("Hello, World!") == "hello-world"


def test_spaces():
    assert slugify("Good Morning") == "good-morning"
""",
    },
    check="PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 python -m pytest",
)


def new_test(body, name="new"):
    """A file with the one test `tests.test_<name>.New.test_it`."""
    head = "import unittest\n\nimport slug\n\n\nclass New(unittest.TestCase):\n    def test_it(self):\n"
    return {f"tests/test_{name}.py": f"{head}        {body}\n"}


NEW = "tests.test_new.New.test_it"


def package(test="node --test", **more):
    return {
        "package.json": json.dumps({"name": "slug", "version": "1.0.0", "scripts": {"test": test}, **more}, indent=2)
    }


JS_BUG = 'return title.toLowerCase().replaceAll(" ", "-");'
JS_CURE = 'return (title.toLowerCase().match(/[a-z0-9]+/g) ?? []).join("-");'
JS_TESTS = "test/slug.test.js"
JS_ASSERTION = 'assert.equal(slugify("Hello, World!"), "hello-world");'
NODE = Repo(
    {
        ".gitignore": "node_modules/\n*.local.js\n",
        ".npmrc": "update-notifier=false\n",
        **package(),
        "slug.js": f"function slugify(title) {{\n  {JS_BUG}\n}}\n\nmodule.exports = {{ slugify }};\n",
        JS_TESTS: f"""\
const assert = require("node:assert");
const {{ test }} = require("node:test");
const {{ slugify }} = require("../slug.js");

test("spaces", () => {{
  assert.equal(slugify("Good Morning"), "good-morning");
}});

test("punctuation", () => {{
  {JS_ASSERTION}
}});
""",
    },
    "npm test",
    tools=("node", "npm"),
)
JS_FIX = NODE.edit("slug.js", JS_BUG, JS_CURE)
BARE_NODE = NODE.plus({}, check="node --test")  # for cases that have nothing to do with npm, which is slow to start
EXPECTATIONS = """
test("spaces", () => expect(slugify("Good Morning")).toBe("good-morning"));
test("punctuation", () => expect(slugify("Hello, World!")).toBe("hello-world"));
"""
JEST = NODE.plus(
    package("jest") | {JS_TESTS: 'const { slugify } = require("../slug.js");\n' + EXPECTATIONS},
    tools=("node", "npm", "jest"),
)
VITEST = NODE.plus(
    package("vitest run --globals", type="module")
    | NODE.edit("slug.js", "module.exports =", "export")
    | {JS_TESTS: 'import { slugify } from "../slug.js";\n' + EXPECTATIONS},
    tools=("node", "npm", "vitest"),
)
