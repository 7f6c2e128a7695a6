import os

import pytest

from agentdesk.harness.workspace import Clone, Store
from support.repos import make_repo


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A user with no git settings, whoever runs the tests."""
    (home := tmp_path / "home").mkdir()
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    return home


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "repo", {"a.txt": "one\n", "src/b.txt": "two\n"})


@pytest.fixture
def store(tmp_path, repo):
    return Store(tmp_path / "store", str(repo))


@pytest.fixture
def clone_of(tmp_path):
    def clone(store, name="run", base="", **options):
        return Clone(store, tmp_path / name, base or store.fetch().commit, path=os.environ["PATH"], **options)

    return clone
