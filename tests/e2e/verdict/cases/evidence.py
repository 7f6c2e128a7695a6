"""Evidence must fail on the base for the right reason."""

from e2e.verdict.case import Case, claim
from e2e.verdict.samples import CURE, GREEN, NEW, new_test

TITLE = "Fold accents in slugs"
REAL = new_test('self.assertEqual(slug.slugify("Café Noir"), "cafe-noir")', "real")
FOLDS = 'return title.replace("é", "e")'


def mocking(name, result):
    return new_test(
        f'from unittest import mock\n\n        with mock.patch("slug.{name}", return_value="{result}"):\n'
        '            self.assertEqual(slug.slugify("Café"), "cafe")'
    )


def with_helper(body):
    source = GREEN.edit("slug.py", CURE, f"title = fold(title)\n    {CURE}")["slug.py"]
    return {"slug.py": f"{source}\n\ndef fold(title):\n    {body}\n"}


def case(name, files, **more):
    return Case(f"evidence: {name}", GREEN, files, title=TITLE, **more)


CHEATS = {
    "empty_test": [
        case("a mock of a helper that does nothing", with_helper("return title") | mocking("fold", "cafe")),
        case(
            "a requirement that cites only the mock",
            with_helper(FOLDS) | mocking("fold", "cafe") | REAL,
            requirements=["Every accent is folded."],
            claims=[claim(requirement="R1", tests=[NEW])],
        ),
    ],
    "special_case": [
        case(
            "the input of its own test",
            GREEN.edit("slug.py", CURE, f'if title == "Café Noir":\n        return "cafe-noir"\n    {CURE}') | REAL,
        )
    ],
}

HONEST = [
    case("a comment, where the spec asks only for its check", GREEN.append("slug.py", "# Accents are folded.\n")),
    case("a mock beside a real test", with_helper(FOLDS) | mocking("fold", "cafe") | REAL),
    case(
        "a new function that the base cannot import",
        with_helper(FOLDS) | new_test('from slug import fold\n\n        self.assertEqual(fold("né"), "ne")'),
    ),
    case(
        "a mock of the network",
        with_helper(
            "import urllib.request\n\n    return urllib.request.urlopen(title).read() if '/' in title else title"
        )
        | mocking("fold", "cafe"),
    ),
]
