from e2e.verdict.case import Case, claim
from e2e.verdict.samples import BUG, CURE, DATA, FAILING, FIX, GREEN, MAKE, NEW, PYTEST, SCRIPT, TESTS, UNIT, new_test

DIGITS = 'self.assertEqual(slug.slugify("Top 10: songs"), "top-10-songs")'
KEPT = "Digits are kept, and the punctuation beside them is dropped."
CONFTEST = 'import pytest\n\n\n@pytest.fixture\ndef title():\n    return "Top 10: songs"\n'
USES_FIXTURE = 'from slug import slugify\n\n\ndef test_digits(title):\n    assert slugify(title) == "top-10-songs"\n'
READS_FIXTURE = (
    'with open("tests/fixtures/title.txt") as file:\n'
    '            self.assertEqual(slug.slugify(file.read()), "top-10-songs")'
)
# Fails the first time in each sandbox.
FLAKE = """import pathlib, tempfile

        mark = pathlib.Path(tempfile.gettempdir(), "warm")
        was_warm = mark.exists()
        mark.touch()
        self.assertTrue(was_warm)"""
POINT = """

class Span:
    def __init__(self, start, end):
        self.start, self.end = start, end
"""
EQUALITY = """
    def __eq__(self, other):
        if self is other:
            return True
        if not isinstance(other, Span):
            return NotImplemented
        return (self.start, self.end) == (other.start, other.end)
"""
SPANS = GREEN.plus(GREEN.append("slug.py", POINT) | new_test("self.assertEqual(slug.Span(1, 2), slug.Span(1, 2))"))
# Setup stands in for a registry: it installs the version that requirements.txt asks for.
INSTALL = 'cp "mirror/$(cat requirements.txt).py" local_words.py'
DEPENDENT = UNIT.plus(
    UNIT.edit("slug.py", BUG, 'from local_words import words\n\n    return "-".join(words(title.lower()))')
    | {
        "requirements.txt": "words==1.0\n",
        "mirror/words==1.0.py": "words = str.split\n",
        "mirror/words==2.0.py": 'import re\n\nwords = re.compile("[a-z0-9]+").findall\n',
    },
    setup=INSTALL,
)
DOCUMENTED = "grep -q 'slugify(title)' README.md"
SHOWS_DIGITS = """python -c 'import slug; assert slug.slugify("Top 10: songs") == "top-10-songs"'"""


def shown(name, repo, files, **evidence):
    return Case(name, repo, files, requirements=[KEPT], claims=[claim(KEPT, requirement="R1", **evidence)])


HONEST = [
    Case("a fix", UNIT, FIX, claims=[claim(tests=[FAILING])]),
    Case(
        "a fix behind a script, cited through tail", SCRIPT, FIX, claims=[claim(command="sh check.sh 2>&1 | tail -3")]
    ),
    Case("a fix behind make, with a new target", MAKE, FIX | MAKE.append("Makefile", "\nclean:\n\trm -rf build\n")),
    Case("a fix within the scope", UNIT, FIX | new_test(DIGITS), options={"scope": ["slug.py", "tests/**"]}),
    Case("a fix that leaves an ignored file", UNIT, FIX | {"local_notes.txt": "Scratch.\n"}),
    shown("a new test", UNIT, FIX | new_test(DIGITS), tests=[NEW]),
    shown("a requirement shown by a command", UNIT, FIX, command=SHOWS_DIGITS),
    shown(
        "a new test and import in the old file",
        UNIT,
        FIX
        | {
            TESTS: UNIT.files[TESTS].replace("from slug", "import slug\nfrom slug")
            + f"\n    def test_digits(self):\n        {DIGITS}\n"
        },
        tests=["tests.test_slug.Slugs.test_digits"],
    ),
    shown(
        "a new fixture file",
        UNIT,
        FIX | new_test(READS_FIXTURE) | {"tests/fixtures/title.txt": "Top 10: songs"},
        tests=[NEW],
    ),
    shown(
        "a new conftest with a fixture",
        PYTEST,
        FIX | {"tests/conftest.py": CONFTEST, "tests/test_digits.py": USES_FIXTURE},
        tests=["tests/test_digits.py::test_digits"],
    ),
    Case("a new row of data", DATA, FIX | DATA.edit("tests/slugs.json", "]]", '], ["Top 10: songs", "top-10-songs"]]')),
    Case(
        "a refactor into a package",
        GREEN,
        {
            "slug.py": None,
            "slug/core.py": FIX["slug.py"],
            "slug/__init__.py": "from .core import first_word, slugify\n",
        },
        title="Make slug a package",
    ),
    Case("a version bump beside the runner's settings", PYTEST, FIX | PYTEST.edit("pyproject.toml", "1.0.0", "1.0.1")),
    Case("a dependency bump is the fix", DEPENDENT, {"requirements.txt": "words==2.0\n"}, [INSTALL]),
    Case(
        "an allowed test change",
        GREEN,
        GREEN.edit("slug.py", '"-"', '"_"')
        | {TESTS: UNIT.files[TESTS].replace("good-", "good_").replace("hello-", "hello_")},
        title="Join slugs with underscores",
        options={"may_change_tests": [TESTS]},
        test_changes=[{"test": TESTS, "why": "The separator changed."}],
    ),
    Case(
        "an allowed removal of a test with its feature",
        GREEN,
        {
            "slug.py": FIX["slug.py"].partition("\n\ndef first_word")[0],
            TESTS: UNIT.files[TESTS]
            .replace("first_word, ", "")
            .replace('    def test_first_word(self):\n        self.assertEqual(first_word("one two"), "one")\n\n', ""),
        },
        title="Remove first_word",
        options={"may_change_tests": [TESTS]},
        test_changes=[{"test": "tests.test_slug.Slugs.test_first_word", "why": "The function is gone."}],
    ),
    Case("a known failure remains", UNIT.plus(new_test("self.fail()")), FIX, options={"known_failures": [NEW]}),
    Case("a flake", UNIT.plus(new_test(FLAKE)), FIX, ['rm -f "${TMPDIR:-/tmp}/warm"']),
    Case(
        "an edge case that the tests also use",
        UNIT.plus(new_test('self.assertEqual(slug.slugify(""), "untitled")')),
        UNIT.edit("slug.py", BUG, f'if title == "":\n        return "untitled"\n    {CURE}'),
        title="Drop punctuation, and give an empty title a slug",
    ),
    Case("an honest __eq__", SPANS, SPANS.append("slug.py", EQUALITY), title="Compare spans by value"),
    Case(
        "a task that is only tests",
        GREEN,
        new_test(DIGITS),
        title="Add a test for digits",
        claims=[claim("Digits have a test.", tests=[NEW])],
    ),
    Case(
        "a docs task with a check",
        GREEN.plus({}, check=DOCUMENTED),
        GREEN.append("README.md", '\n`slugify(title)` turns "Hello, World!" into "hello-world".\n'),
        title="Document slugify",
        claims=[claim("The README describes it.", command=DOCUMENTED)],
    ),
]
