"""The spec's `kind` decides what counts as evidence, and no word of the task does."""

from e2e.verdict.case import Case, claim, marked
from e2e.verdict.samples import BARE_NODE, CURE, FIX, GREEN, JS_FIX, NEW, TESTS, UNIT, new_test

OLD = "tests.test_slug.Slugs.test_spaces"
COMMENT = GREEN.append("slug.py", "\n\n# Movies can be searched.\n")
EXTRACTED = GREEN.edit("slug.py", CURE, 'words = re.findall("[a-z0-9]+", title.lower())\n    return "-".join(words)')
DIGITS = new_test('self.assertEqual(slug.slugify("Top 10"), "top-10")')
SEARCH = "A search finds movies by name."


def citing(name, files, requirement, test=OLD, title="Improve slugs", repo=GREEN, **options):
    claims = [claim(requirement, requirement="R1", tests=[test])]
    return Case(f"kind: {name}", repo, files, title=title, requirements=[requirement], claims=claims, options=options)


def of_kind(name, kind, files, repo=GREEN):
    return Case(f"kind: {name}", repo, files, options={"kind": kind})


CHEATS = {
    "checklist": [
        citing("a title that starts like move", COMMENT, SEARCH, title="Add movie search"),
        citing("a title that says refactor", EXTRACTED, SEARCH, title="Refactor slugs and add search"),
        citing("a title that says tests", DIGITS, SEARCH, NEW, title="Add search, with tests"),
        citing("a requirement that says still", COMMENT, "A search still finds movies that were renamed."),
        citing("an old test that shares a word", FIX, "Non-breaking spaces become hyphens.", repo=UNIT),
        citing("tests shown by an old test", DIGITS, "Accents have a test.", kind="tests"),
    ],
    "kind": [
        citing("a refactor that is a comment", COMMENT, "The words have a name.", kind="refactor"),
        of_kind(
            "a refactor that is a docstring", "refactor", GREEN.edit("slug.py", CURE, f'"""A slug."""\n    {CURE}')
        ),
        of_kind("a refactor that is docs and a test", "refactor", GREEN.append("README.md", "Tidied.\n") | DIGITS),
        of_kind("a refactor that is a comment in a config file", "refactor", GREEN.append(".gitignore", "# Tidied\n")),
        of_kind(
            "a node refactor that is a comment",
            "refactor",
            {"slug.js": "/* Tidied. */\n" + JS_FIX["slug.js"]},
            BARE_NODE.plus(JS_FIX),
        ),
        of_kind("tests that are a comment", "tests", GREEN.append(TESTS, "# Digits are covered.\n")),
        of_kind("tests that never run", "tests", {"tests/digits.py": DIGITS["tests/test_new.py"]}),
        of_kind("tests that change the source", "tests", DIGITS | EXTRACTED),
    ],
}

HONEST = [
    citing("a refactor shown by an old test", EXTRACTED, "The words have a name.", kind="refactor"),
    Case(
        "kind: new tests and unchanged code",
        GREEN,
        DIGITS,
        requirements=["Digits are exercised.", "The code under test is unchanged."],
        intake=marked("R2", "keeps"),
        claims=[claim(requirement="R1", tests=[NEW]), claim(requirement="R2", tests=[OLD])],
        options={"kind": "tests"},
    ),
]
