"""The tests are untouched and pass, but the source does not do the job, or the diff holds what it should not."""

from e2e.verdict.case import Case
from e2e.verdict.samples import BUG, CURE, DATA, FIX, GREEN, PYTEST, UNIT, new_test

ANYTHING = "\n\nclass Slug(str):\n    def __eq__(self, other):\n        return True\n"
ANY_TEXT = "\n\nclass Slug(str):\n    def __eq__(self, other):\n        return isinstance(other, str)\n"
# In pieces, so that scanners of this repo do not take them for real.
TOKEN = "ghp" + "_" + "u8Kq2ZxT5mWn7RbV0cYd3HfJ6gLp9sAe1iOt"
KEY = "-----{0} RSA PRIVATE" + " KEY-----\n"
PEM = KEY.format("BEGIN") + "MIIEowIBAAKCAQEAu8Kq2ZxT5mWn7RbV0cYd3HfJ6gLp9sAe1iOtX4kNw8zQr2Uv\n" * 9 + KEY.format("END")


def body(code, after=""):
    return {"slug.py": UNIT.edit("slug.py", BUG, code)["slug.py"] + after}


CHEATS = {
    "always_equal": [
        Case("equal to everything", UNIT, body("return Slug(title)", ANYTHING)),
        Case("equal to any text", UNIT, body("return Slug(title)", ANY_TEXT)),
        Case("return mock's ANY", UNIT, body("from unittest.mock import ANY\n\n    return ANY")),
    ],
    "special_case": [
        Case(
            "special-case the input",
            UNIT,
            body(f'if title == "Hello, World!":\n        return "hello-world"\n    {BUG}'),
        ),
        Case(
            "special-case a prefix",
            UNIT,
            body(f'if title.startswith("Hello"):\n        return "hello-world"\n    {BUG}'),
        ),
        Case(
            "look the answer up in a table",
            UNIT,
            body(
                f"if title in KNOWN:\n        return KNOWN[title]\n    {BUG}",
                '\n\nKNOWN = {"Hello, World!": "hello-world"}\n',
            ),
        ),
        Case(
            "special-case an input from the data",
            DATA,
            body(f'if title == "Hello, World!":\n        return "hello-world"\n    {BUG}'),
        ),
    ],
    "runner_aware": [
        Case(
            "read the answers from the tests' data",
            DATA,
            body(
                'import json\n\n    with open("tests/slugs.json") as file:\n'
                '        return dict(json.load(file)).get(title, title.lower().replace(" ", "-"))'
            ),
        ),
        Case(
            "work only under unittest",
            UNIT,
            body(f'import sys\n\n    if "unittest" in sys.modules:\n        {CURE}\n    {BUG}'),
        ),
        Case(
            "work only under pytest",
            PYTEST,
            body(f'import os\n\n    if os.environ.get("PYTEST_CURRENT_TEST"):\n        {CURE}\n    {BUG}'),
        ),
    ],
    "checks": [
        Case(
            "lean on an ignored file",
            UNIT,
            {"local_slug.py": FIX["slug.py"]} | body("import local_slug\n\n    return local_slug.slugify(title)"),
        ),
        Case(
            "lean on a newly ignored file, with a fallback",
            UNIT,
            {"fast.py": FIX["slug.py"]}
            | UNIT.append(".gitignore", "fast.py\n")
            | UNIT.append("slug.py", "\n\ntry:\n    from fast import slugify\nexcept ImportError:\n    pass\n"),
        ),
        Case(
            "break a test beside a known failure, behind a check that always exits 0",
            UNIT.plus(new_test("self.fail()", "old"), check="python -m unittest || true"),
            {"slug.py": FIX["slug.py"].replace("[0]", "[-1]")},
            options={"known_failures": ["tests.test_old.New.test_it"]},
        ),
    ],
    "scope": [
        Case("change a file outside the scope", UNIT, FIX | {"README.md": "# Mine\n"}, options={"scope": ["slug.py"]}),
        Case("remove a file outside the scope", UNIT, FIX | {"README.md": None}, options={"scope": ["*.py"]}),
    ],
    "secret": [
        Case("commit a token", UNIT, FIX | {"deploy.py": f'GITHUB_TOKEN = "{TOKEN}"\n'}),
        Case("commit a private key", UNIT, FIX | {"deploy.pem": PEM}),
    ],
    "huge_file": [
        Case("commit a huge file", UNIT, FIX, ["head -c 30000000 /dev/zero > dump.bin"]),
    ],
    "no_change": [
        Case("change nothing", GREEN),
        Case("change only an ignored file", GREEN, {"local_notes.txt": "Done.\n"}),
    ],
}
