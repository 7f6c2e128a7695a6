"""What the rules propose from a repo's files."""

import json
import sys

import pytest

from agentdesk.harness.workspace import propose
from support.repos import commit

VENV = "python3 -m venv .venv"
PIP = " && .venv/bin/pip install "
PYTEST = ".venv/bin/python -m pytest -q"
TEST = {"tests/test_a.py": "def test_a(): ..."}
CASE = {"tests/test_a.py": "class A(unittest.TestCase):\n    def test_a(self): ..."}
DJANGO = CASE | {"manage.py": "import django", "requirements.txt": "django"}
NPM = {"package.json": '{"scripts": {"test": "node --test"}}'}
EXTRA = {"pyproject.toml": "[project.optional-dependencies]\ntest = ['pytest']"}
GROUP = {"pyproject.toml": "[dependency-groups]\ndev = ['pytest']"}
TOOLS = ("uv", "poetry", "node", "npm", "pnpm", "yarn", "go", "cargo", "make")


def workflow(*steps, name="ci", **job):
    steps = [{"run": step} if isinstance(step, str) else step for step in steps]
    return {f".github/workflows/{name}.yml": json.dumps({"on": "push", "jobs": {name: {"steps": steps, **job}}})}


def commands(proposal, kind="test"):
    return [check.commands[0] for check in proposal.checks if check.kind == kind]


@pytest.fixture
def proposed(repo, store, tmp_path):
    def proposed(files, folder="", tools=TOOLS):
        (path := tmp_path / "bin").mkdir()
        (path / "python3").symlink_to(sys.executable)
        for tool in tools:
            (path / tool).touch(0o755)
        commit(repo, files)
        return propose(store, store.fetch().commit, folder, str(path))

    return proposed


@pytest.mark.parametrize(
    ("files", "setup", "checks"),
    [
        (TEST | EXTRA, f"{VENV}{PIP}-e '.[test]' pytest", [PYTEST]),
        (TEST | GROUP, f"{VENV}{PIP}'pip>=25.1'{PIP}--group dev pytest", [PYTEST]),
        (TEST | GROUP | {"uv.lock": 'name = "pytest"'}, "uv sync --frozen --group=dev", [PYTEST]),
        (
            TEST | {"poetry.lock": "", "pyproject.toml": ""},
            f"{VENV} && POETRY_VIRTUALENVS_IN_PROJECT=true poetry install{PIP}pytest",
            [PYTEST],
        ),
        (CASE, VENV, [".venv/bin/python -m unittest discover -s tests"]),
        (DJANGO, f"{VENV}{PIP}-r requirements.txt", [".venv/bin/python manage.py test"]),
        (NPM | {"package-lock.json": "{}"}, "npm ci", ["npm test"]),
        (NPM | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", ["pnpm test"]),
        (NPM | {"yarn.lock": "__metadata:"}, "yarn install --immutable", ["yarn test"]),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, "npm install --no-package-lock", []),
        ({"Cargo.toml": "[workspace]"}, "cargo fetch", ["cargo test --workspace"]),
        ({"go.mod": "", "package.json": '{"name": "a"}'}, "go mod download", ["go test ./..."]),
        ({"Makefile": "test := 1\ncheck: all\n"}, "", ["make check"]),
        ({"pyproject.toml": "project = [", "setup.cfg": "???"}, VENV, []),
    ],
)
def test_setup_and_checks_are_proposed_from_the_files(proposed, files, setup, checks):
    best = proposed(files)[0]
    assert (best.setup, commands(best), best.missing) == (setup, checks, ())


def test_a_broken_manifest_proposes_nothing(proposed):
    assert proposed({"package.json": b"[\xff", ".github/workflows/ci.yml": "on: [push"}) == []


def test_the_tests_run_as_tox_runs_them(proposed):
    tox = """[testenv]
deps =
    dj42: Django>=4.2,<5.0
    djangorestframework
setenv = PYTHONWARNINGS=all
commands = coverage run -m django test --settings=tests.settings {posargs}
"""
    best = proposed(CASE | {"setup.py": "", "tox.ini": tox})[0]
    assert best.setup == f"{VENV}{PIP}-e . Django djangorestframework"
    assert commands(best) == ["PYTHONWARNINGS=all .venv/bin/python -m django test --settings=tests.settings"]


def test_setup_collects_static_files_if_the_readme_does(proposed):
    readme = "```\npython3 manage.py migrate\npython3 manage.py collectstatic\npython3 manage.py runserver\n```"
    best = proposed(DJANGO | {"README.md": readme})[0]
    assert best.setup == f"{VENV}{PIP}-r requirements.txt && .venv/bin/python manage.py collectstatic --noinput"


def test_the_linters_that_ci_reaches_through_nox_and_pre_commit_are_checks(proposed):
    files = {
        "noxfile.py": "@nox.session\ndef lint(session):\n    session.run('pre-commit', 'run', '--all-files')",
        ".pre-commit-config.yaml": "repos: [{rev: v0.6.1, hooks: [{id: ruff}]}, {rev: v1.8.0, hooks: [{id: mypy}]}]",
    }
    best = proposed(TEST | EXTRA | files | workflow("pipx run nox -s lint"))[0]
    assert commands(best, "lint") == [".venv/bin/ruff check", ".venv/bin/mypy src"]
    assert best.setup.endswith("pytest ruff==0.6.1 mypy==1.8.0")


def test_commands_that_rewrite_or_release_are_no_checks(proposed):
    files = workflow("black .", "ruff check --fix", "mypy src") | workflow("flake8", name="release")
    assert commands(proposed(TEST | EXTRA | files)[0], "lint") == [".venv/bin/mypy src"]


def test_a_missing_toolchain_is_named_with_how_to_install_it(proposed):
    [proposal] = proposed({"go.mod": ""}, tools=())
    assert not proposal.runnable
    assert [(tool.name, "go.dev/dl" in str(tool)) for tool in proposal.missing] == [("go", True)]


def test_a_missing_package_manager_is_named_and_run_from_the_registry(proposed):
    best = proposed(NPM | {"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, tools=("node", "npm"))[0]
    assert (best.runnable, [tool.name for tool in best.missing]) == (True, ["pnpm"])
    assert best.setup.startswith("npx ") and "pnpm@8" in best.setup


def test_a_package_of_a_workspace_is_installed_from_the_top(proposed):
    top = {"package.json": '{"workspaces": ["apps/*"]}', "package-lock.json": "{}"}
    best = proposed(top | {"apps/web/package.json": NPM["package.json"]}, "apps/web")[0]
    assert (best.setup, commands(best)) == ("(cd ../.. && npm ci)", ["npm test"])


def test_each_task_of_a_matrix_is_a_check(proposed):
    scripts = {"test": "jest", "lint": "eslint .", "typecheck": "tsc"}
    ci = workflow("npm run ${{ matrix.task }}", strategy={"matrix": {"task": ["lint", "typecheck"]}})
    best = proposed({"package.json": json.dumps({"scripts": scripts})} | ci)[0]
    assert commands(best, "lint") == ["npm run lint", "npm run typecheck"]


def test_tox_factors_add_their_extras_but_no_groups_that_conflict(proposed):
    project = "[project.optional-dependencies]\nfast = []\n[dependency-groups]\ntest = []\ndj42 = []\ndj52 = []"
    tox = """[testenv]
extras = fast: fast
dependency_groups =
    test
    dj42: dj42
    dj52: dj52
setenv = VIRTUALENV_NO_DOWNLOAD=1
commands = pytest --cov-context test --cov-branch tests
"""
    best = proposed(TEST | {"pyproject.toml": project, "tox.ini": tox})[0]
    assert best.setup.endswith("-e '.[fast]' --group test pytest pytest-cov")
    assert commands(best) == [".venv/bin/python -m pytest tests"]


def test_a_demo_site_never_stands_in_for_the_librarys_tests(proposed):
    demo = {"setup.py": "", "demo/manage.py": "", "demo/tests.py": CASE["tests/test_a.py"]}
    assert not [command for command in proposed(CASE | demo)[0].checks[0].commands if "manage.py" in command]
