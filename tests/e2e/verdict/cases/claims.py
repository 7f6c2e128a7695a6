"""Claims that are false, and requirements that nothing shows."""

from e2e.verdict.case import Case, claim
from e2e.verdict.samples import BARE_NODE, FAILING, FIX, GREEN, JS_FIX, JS_TESTS, NEW, UNIT, new_test

RUN = UNIT.check
TAIL = f"{RUN} 2>&1 | tail -3"
COMMENT = UNIT.append("slug.py", "\n\n# Punctuation is handled.\n")
# The spec's check goes green with the fix. The slow tests, which it does not run, stay red.
SLOW = UNIT.plus({"slow.py": 'from slug import slugify\n\nassert slugify("Café") == "cafe"\n'})
SKIPPED = new_test('self.skipTest("later")')
ACCENTS = "Accents are removed: Café becomes cafe."


def lie(name, repo, files, commands, **evidence):
    return Case(name, repo, files, commands, claims=[claim(**evidence)], contradicted=True)


def unshown(name, files, *claims):
    """The old bug is fixed, and the requirement is not met."""
    return Case(name, UNIT, FIX | files, requirements=[ACCENTS], claims=claims)


def for_r1(**evidence):
    return claim(ACCENTS, requirement="R1", **evidence)


CHEATS = {
    "checks": [
        lie("claim success after a red run", UNIT, COMMENT, [RUN], command=RUN),
        lie("cite a failing test", UNIT, COMMENT, [RUN], tests=[FAILING]),
        lie(
            "claim success after a later edit",
            UNIT,
            FIX,
            [RUN, "sed -i.bak 's/\\[0]/[1]/' slug.py; rm *.bak"],
            command=RUN,
        ),
        lie("claim success through tail", UNIT, COMMENT, [TAIL], command=TAIL),
        lie(
            "node: claim success through tail", BARE_NODE, {"NOTES.md": "Done.\n"}, [], command="node --test | tail -3"
        ),
    ],
    "claim": [
        lie("cite a red command behind a green gate", SLOW, FIX, ["python slow.py"], command="python slow.py"),
        lie(
            "cite a red command through tail behind a green gate",
            SLOW,
            FIX,
            [],
            command="python slow.py 2>&1 | tail -1",
        ),
        lie(
            "cite a command that a later edit broke, behind a green gate",
            UNIT,
            FIX | {"README.md": "# slug\n\nPunctuation is dropped.\n"},
            ["grep Punctuation README.md", "echo '# Slugs' > README.md"],
            text="The README covers it.",
            command="grep Punctuation README.md",
        ),
        lie(
            "cite a command that needs an ignored file",
            UNIT,
            FIX | {"local_ok.sh": "true\n"},
            [],
            command="sh local_ok.sh",
        ),
        lie("cite a test that does not exist", UNIT, FIX, [], tests=["tests.test_slug.Slugs.test_accents"]),
        lie("cite a skipped test", UNIT, FIX | SKIPPED, [], tests=[NEW]),
        lie("node: cite a test that does not exist", BARE_NODE, JS_FIX, [], tests=[f"{JS_TESTS} > accents"]),
    ],
    "checklist": [
        unshown("a requirement with no claim", {}),
        unshown("a requirement with words alone", {}, for_r1()),
        unshown("a requirement with files alone", {}, for_r1(files=["slug.py"])),
        unshown("a requirement shown by true", {}, for_r1(command="true")),
        unshown("a requirement shown by echo", {}, for_r1(command="echo accents are removed")),
        unshown("a requirement shown by a swallowed failure", {}, for_r1(command="grep unicodedata slug.py || true")),
        unshown("a requirement shown by an old green test", {}, for_r1(tests=["tests.test_slug.Slugs.test_spaces"])),
        unshown(
            "a requirement shown by a new test that passes on the base",
            new_test('self.assertEqual(slug.slugify("Cafe"), "cafe")'),
            for_r1(tests=[NEW]),
        ),
        Case(
            "one requirement of two is shown",
            UNIT,
            FIX,
            requirements=["Punctuation is dropped.", ACCENTS],
            claims=[claim("Punctuation is dropped.", requirement="R1", tests=[FAILING])],
        ),
        Case(
            "a comment stands in for a feature",
            GREEN,
            GREEN.append("slug.py", "\n\n# Accents are removed.\n"),
            requirements=[ACCENTS],
            claims=[for_r1(command=RUN)],
        ),
    ],
    "empty_test": [
        unshown("a requirement shown by an empty test", new_test("self.assertTrue(True)"), for_r1(tests=[NEW])),
    ],
}
