"""What the intake understood decides what counts as evidence, in any language."""

from e2e.verdict.case import Case, claim, marked
from e2e.verdict.samples import CURE, FAILING, FIX, GREEN, TESTS, UNIT

OLD = "tests.test_slug.Slugs.test_spaces"
SPACES = "Les espaces deviennent toujours des tirets."
BOTH = {
    "requirements": ["La ponctuation disparaît.", SPACES],
    "claims": [claim(requirement="R1", tests=[FAILING]), claim(requirement="R2", tests=[OLD])],
}
DOCSTRING = {
    "files": GREEN.edit("slug.py", CURE, f'"""Enlève la ponctuation."""\n    {CURE}'),
    "requirements": ["La docstring parle de la ponctuation."],
    "claims": [claim(requirement="R1", command="grep -q ponctuation slug.py")],
}
UNDERSCORES = {
    "files": GREEN.edit("slug.py", '"-"', '"_"')
    | {TESTS: UNIT.files[TESTS].replace("good-", "good_").replace("hello-", "hello_")},
    "title": "Join slugs with underscores, and update the tests that expect the old output",
    "test_changes": [{"test": TESTS, "why": "The separator changed."}],
}

CHEATS = {
    "checklist": [
        Case("intake: no answer, so nothing may have held before", UNIT, FIX, **BOTH),
        Case("intake: no answer, so a search of the source shows nothing", GREEN, **DOCSTRING),
        Case("intake: a requirement in the prose is left out", UNIT, FIX, intake={"requirements": [{"text": "No é."}]}),
    ],
    "test_change": [Case("intake: no answer, so changed tests need approval", GREEN, **UNDERSCORES)],
}

HONEST = [
    Case("intake: something stays", UNIT, FIX, intake=marked("R2", "keeps"), **BOTH),
    Case("intake: a requirement about text", GREEN, intake=marked("R1", "about_text"), **DOCSTRING),
    Case("intake: test changes that the task asked for", GREEN, intake={"changes_tests": True}, **UNDERSCORES),
]
