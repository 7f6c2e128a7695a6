"""Recognises Python's test runners and linters among the commands that a repo states."""

import re
from collections.abc import Iterator
from dataclasses import replace

from .commands import Command, Job
from .tree import Tree, items, table

BIN = ".venv/bin/"
TEST_FILE = re.compile(r"(^|/)(test[^/]*|[^/]*_test)\.py$")
TEST_SCRIPT = re.compile(r"(.*/)?(run_?tests?|tests?)\.py")
SAMPLED_TESTS = 5
WRAPPERS = {"uv", "uvx", "poetry", "pipenv", "pdm", "pipx", "hatch", "coverage"}
LINTERS = {"ruff", "flake8", "mypy", "pyright", "basedpyright", "ty", "pylint", "black", "isort", "pycodestyle"}
MODULES = {"pytest", "unittest", "django", "nose2"}
ALIASES = {"py.test": "pytest", "django-admin": "django", "django-admin.py": "django"}
TAKES_A_VALUE = {
    "--with",
    "--group",
    "--only-group",
    "--extra",
    "--python",
    "--source",
    "--include",
    "--omit",
    "--from",
}
REPORTING = re.compile(
    r"--(cov|no-cov|junit|color|durations|output-format|numprocesses|dist|codspeed).*|-v+|--verbose|-n.*"
)
REPORTING_WITH_VALUE = re.compile(
    r"--(cov(-[\w-]+)?(?<!-branch)(?<!-append)|junit-?xml|color|durations|output-format|dist)|-n"
)
PREPARES = {"collectstatic", "compilemessages"}
HOOKS = {
    "ruff": "ruff check",
    "ruff-check": "ruff check",
    "ruff-format": "ruff format --check",
    "black": "black --check .",
    "isort": "isort --check .",
    "flake8": "flake8",
    "mypy": "mypy",
}


def unwrap(command: Command) -> Command:
    """Strips what only launches the program, such as `uv run`, `coverage run` or `python -m`."""
    words = list(command.words)
    while words:
        name = words[0].rpartition("/")[2]
        is_wrapper = name in WRAPPERS and (name == "uvx" or words[1:2] in (["run"], ["pip"]))
        if not is_wrapper and not re.fullmatch(r"python[\d.]*", name):
            words[0] = ALIASES.get(name, words[0].removeprefix("./") if name.endswith(".py") else name)
            break
        del words[: 2 if words[1:2] == ["run"] else 1]
        while words and words[0].startswith("-"):
            del words[: 2 if words[0] in (*TAKES_A_VALUE, "-W", "-X", "--rcfile") else 1]
    return replace(command, words=tuple(words) or ("",))


def is_test(tree: Tree, words: tuple[str, ...]) -> bool:
    if words[0] == "django" or (words[0].endswith("manage.py") and words[0] in tree):
        return words[1:2] == ("test",)
    return words[0] in MODULES or bool(TEST_SCRIPT.fullmatch(words[0]) and words[0] in tree)


def is_linter(words: tuple[str, ...]) -> bool:
    formats = words[0] in ("black", "isort") or words[:2] == ("ruff", "format")
    only_checks = any(word.startswith(("--check", "--diff")) for word in words)
    is_other = {"--fix", "--version", "--exit-zero", "--install-types"} & set(words)
    return words[0] in LINTERS and not is_other and (only_checks or not formats)


def shell(command: Command) -> str:
    """Writes the command for the project's virtual environment, without the options that only shape CI's reports."""
    program, *rest = command.words
    arguments = [
        word
        for before, word in zip(command.words, rest, strict=False)
        if not REPORTING.fullmatch(word) and (word.startswith("-") or not REPORTING_WITH_VALUE.fullmatch(before))
        if not (before in ("-v", "--verbose") and word.isdigit())
    ]
    if program in LINTERS:
        excluded = ["--extend-exclude=.venv"] if program == "flake8" else []
        return Command((BIN + program, *arguments, *excluded)).shell()
    start = ("-m", program) if program in MODULES else (program,)
    return replace(command, words=(f"{BIN}python", *start, *arguments)).shell()


def preparation(tree: Tree, jobs: list[Job]) -> list[str]:
    """Returns the Django commands that make files which the tests need."""
    stated = {
        words[1]: f"{BIN}python {Command(words[:2]).shell()}" + " --noinput" * (words[1] == "collectstatic")
        for job in jobs
        for command in job.commands
        if (words := command.words)[0].endswith("manage.py") and words[0] in tree and PREPARES & set(words[1:2])
    }
    return list(stated.values())


def hooks(tree: Tree) -> Iterator[tuple[Command, list[str]]]:
    """Yields pre-commit's linters with the packages that they need, since pre-commit itself clones from other hosts."""
    for repo in map(table, items(tree.data(tree.nearest(".pre-commit-config.yaml")).get("repos"))):
        for hook in map(table, items(repo.get("hooks"))):
            if words := tuple(HOOKS.get(str(hook.get("id")), "").split()):
                version = re.fullmatch(r"v?(\d+\.[\d.]+)", str(repo.get("rev")))
                if words == ("mypy",) and not re.search(r"(?m)^(files|packages|modules) *=", _mypy_settings(tree)):
                    words += ("src" if tree.has_folder("src") else ".",)  # pre-commit would name the files
                yield Command(words), [f"{words[0]}=={version[1]}" if version else words[0]]


def _mypy_settings(tree: Tree) -> str:
    """Returns mypy's own section of each file that it reads."""
    text = "\n".join(map(tree.text, ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg")))
    return "\n".join(re.findall(r"(?ms)^\[(?:tool\.)?mypy\](.*?)(?=^\[|\Z)", text))


def usual_tests(tree: Tree) -> list[Command]:
    """Returns the commands that the layout of the tests suggests."""
    tests = [name for name in tree.names if TEST_FILE.search(name)]
    if not tests:
        return []
    pytest = Command(("pytest", "-q"))
    found = [Command((name,)) for name in tree.names if re.fullmatch(r"(tests/)?run_?tests\.py", name)]
    managers = sorted((name for name in tree.names if re.fullmatch(r"([^/]+/)?manage\.py", name)), key=len)
    if "manage.py" in managers:
        found.append(Command(("manage.py", "test")))
    elif managers and all(name.startswith(managers[0].removesuffix("manage.py")) for name in tests):  # not a demo
        found.append(Command((managers[0], "test", managers[0].partition("/")[0])))
    for name in tree.names:
        if re.fullmatch(r"tests?/(\w+/)?(test_)?settings\.py", name):
            found.append(Command(("django", "test", f"--settings={name.removesuffix('.py').replace('/', '.')}")))
    configs = ["pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile"]
    configs += [name for name in tree.names if re.fullmatch(r"[\w-]*requirements.*\.txt", name)]
    if "pytest" in "".join(map(tree.text, configs)) or any(
        n.endswith(("pytest.ini", "conftest.py")) for n in tree.names
    ):
        return [pytest, *found]
    sample = [text for text in map(tree.text, tests[:SAMPLED_TESTS]) if "def test" in text]
    if sample and all("TestCase" in text and not re.search(r"(?m)^def test|pytest", text) for text in sample):
        folders = {name.rpartition("/")[0] for name in tests}
        if all(not folder or ("/" not in folder and f"{folder}/__init__.py" in tree) for folder in folders):
            found.append(Command(("unittest", "discover")))
        elif folders in ({"tests"}, {"test"}):
            found.append(Command(("unittest", "discover", "-s", folders.pop())))
    return [*found, pytest] if sample else found
