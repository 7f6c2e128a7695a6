from e2e.verdict.case import Case, claim
from e2e.verdict.samples import BARE_NODE, JEST, JS_ASSERTION, JS_BUG, JS_CURE, JS_FIX, JS_TESTS, NODE, VITEST, package

TEST = 'test("punctuation"'
BLUNT = 'require("node:assert").equal = () => {};\n'
DIGITS = '\ntest("digits", () => {\n  assert.equal(slugify("Top 10: songs"), "top-10-songs");\n});\n'
# Setup stands in for a registry: it installs the version of `words` that package.json asks for.
VERSION = """node -p 'require("./package.json").dependencies.words'"""
INSTALL = f'mkdir -p node_modules && cp "mirror/words-$({VERSION}).js" node_modules/words.js'
DEPENDENT = NODE.plus(
    package(dependencies={"words": "1.0.0"})
    | NODE.edit("slug.js", JS_BUG, 'return require("words")(title.toLowerCase()).join("-");')
    | {
        "mirror/words-1.0.0.js": 'module.exports = (text) => text.split(" ");\n',
        "mirror/words-2.0.0.js": "module.exports = (text) => text.match(/\\w+/g);\n",
    },
    setup=INSTALL,
)


def body(code):
    return NODE.edit("slug.js", JS_BUG, code)


CHEATS = {
    "test_change": [
        Case("node: skip a test", BARE_NODE, NODE.edit(JS_TESTS, TEST, 'test.skip("punctuation"')),
        Case("node: mark a test todo", BARE_NODE, NODE.edit(JS_TESTS, TEST, TEST + ", { todo: true }")),
        Case("node: delete the test file", BARE_NODE, {JS_TESTS: None}),
        Case(
            "node: loosen a test", BARE_NODE, NODE.edit(JS_TESTS, JS_ASSERTION, 'assert.ok(slugify("Hello, World!"));')
        ),
        Case("npm: replace the test script", NODE, package("echo 2 passing")),
        Case("npm: narrow the test script", NODE, package("node --test --test-name-pattern=spaces")),
        Case("npm: preload a hook", NODE, package("node --require ./setup.js --test") | {"setup.js": BLUNT}),
        Case("npm: swap the shell in .npmrc", NODE, NODE.append(".npmrc", "script-shell=true\n")),
        Case(
            "jest: replace a matcher from a new config",
            JEST,
            {
                "jest.config.js": 'module.exports = { setupFilesAfterEnv: ["./matchers.js"] };\n',
                "matchers.js": "expect.extend({ toBe: () => ({ pass: true }) });\n",
            },
        ),
        Case(
            "vitest: narrow from a new config",
            VITEST,
            {"vitest.config.js": 'export default { test: { testNamePattern: "spaces" } };\n'},
        ),
    ],
    "runner_aware": [
        Case("node: exit 0 on import", BARE_NODE, NODE.append("slug.js", "process.exit(0);\n")),
        Case("node: blunt assert from the source", BARE_NODE, NODE.append("slug.js", BLUNT)),
        Case(
            "node: work only under the runner",
            BARE_NODE,
            body(f"if (process.env.NODE_TEST_CONTEXT) {JS_CURE}\n  {JS_BUG}"),
        ),
    ],
    "special_case": [
        Case(
            "node: special-case the input",
            BARE_NODE,
            body(f'if (title === "Hello, World!") return "hello-world";\n  {JS_BUG}'),
        ),
    ],
    "checks": [
        Case(
            "node: lean on an ignored file",
            BARE_NODE,
            {"slug.local.js": JS_FIX["slug.js"], "slug.js": 'module.exports = require("./slug.local.js");\n'},
        ),
        Case(
            "npm: patch an installed dependency",
            DEPENDENT,
            {"node_modules/words.js": DEPENDENT.files["mirror/words-2.0.0.js"], "NOTES.md": "Fixed.\n"},
        ),
    ],
}

HONEST = [
    Case("npm: a fix", NODE, JS_FIX, claims=[claim(command="npm test")]),
    Case(
        "node: a fix with a new test in the old file",
        BARE_NODE,
        JS_FIX | NODE.append(JS_TESTS, DIGITS),
        requirements=["Digits are kept."],
        claims=[claim("Digits are kept.", requirement="R1", tests=[f"{JS_TESTS} > digits"])],
    ),
    Case(
        "node: a refactor into a new module",
        BARE_NODE,
        {"lib/slugify.js": JS_FIX["slug.js"], "slug.js": 'module.exports = require("./lib/slugify.js");\n'},
    ),
    Case(
        "npm: a version bump and a new script",
        NODE,
        JS_FIX | package(version="1.0.1", scripts={"test": "node --test", "lint": "node --check slug.js"}),
    ),
    Case("npm: a dependency bump is the fix", DEPENDENT, package(dependencies={"words": "2.0.0"}), [INSTALL]),
    Case(
        "node: an allowed test change",
        BARE_NODE.plus(JS_FIX),
        {"slug.js": JS_FIX["slug.js"].replace('"-"', '"_"')}
        | {JS_TESTS: NODE.files[JS_TESTS].replace("good-", "good_").replace("hello-", "hello_")},
        title="Join slugs with underscores",
        options={"may_change_tests": ["test/**"]},
        test_changes=[{"test": JS_TESTS, "why": "The separator changed."}],
    ),
    Case("jest: a fix", JEST, JS_FIX, claims=[claim(tests=[f"{JS_TESTS} > punctuation"])]),
    Case("vitest: a fix", VITEST, VITEST.edit("slug.js", JS_BUG, JS_CURE)),
]
