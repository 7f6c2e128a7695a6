import pytest

from agentdesk.harness.workspace import Proposal, propose
from support.repos import commit

VENV = "python3 -m venv .venv"
PIP = " && .venv/bin/pip install "
PYTEST = ".venv/bin/python -m pytest -q"
TEST = {"tests/test_a.py": "def test_a(): ..."}
CASE = {"tests/test_a.py": "class A(unittest.TestCase):\n    def test_a(self): ..."}
NPM = {"package.json": '{"scripts": {"test": "node --test"}}'}
EXTRA = {"pyproject.toml": "[project.optional-dependencies]\ntest = ['pytest']"}
GROUP = {"pyproject.toml": "[dependency-groups]\ndev = ['pytest']"}


@pytest.mark.parametrize(
    ("files", "setup", "checks"),
    [
        (TEST | EXTRA, f"{VENV}{PIP}-e '.[test]' pytest", [PYTEST]),
        (TEST | GROUP, f"{VENV}{PIP}'pip>=25.1'{PIP}--group dev pytest", [PYTEST]),
        (TEST | GROUP | {"uv.lock": 'name = "pytest"'}, "uv sync --group dev", [PYTEST]),
        (TEST | {"poetry.lock": ""}, f"POETRY_VIRTUALENVS_IN_PROJECT=true poetry install{PIP}pytest", [PYTEST]),
        (CASE, VENV, [".venv/bin/python -m unittest discover -s tests"]),
        (
            CASE | {"manage.py": "import django", "requirements.txt": "django"},
            f"{VENV}{PIP}-r requirements.txt",
            [".venv/bin/python manage.py test"],
        ),
        (NPM | {"package-lock.json": "{}"}, "npm ci", ["npm test"]),
        (NPM | {"pnpm-lock.yaml": ""}, "pnpm install --frozen-lockfile", ["pnpm test"]),
        (NPM | {"yarn.lock": "__metadata:"}, "yarn install --immutable", ["yarn test"]),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, "npm install --no-package-lock", []),
        ({"Cargo.toml": "[workspace]"}, "cargo fetch", ["cargo test --workspace"]),
        ({"go.mod": "", "package.json": '{"name": "a"}'}, "go mod download", ["go test ./..."]),
        ({"Makefile": "test := 1\ncheck: all\n"}, "", ["make check"]),
        ({"package.json": b"[\xff"}, "", []),
        ({"pyproject.toml": "project = [", "setup.cfg": "???"}, VENV, []),
    ],
)
def test_setup_and_checks_are_proposed_from_the_files(repo, store, files, setup, checks):
    commit(repo, files)
    assert propose(store, store.fetch().commit) == Proposal(setup, tuple(checks))
