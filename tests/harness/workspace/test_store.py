import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import Change, Store
from support.repos import commit, git, write


@pytest.mark.parametrize("as_url", [False, True])
def test_a_base_is_the_head_a_branch_a_tag_or_a_commit(repo, tmp_path, as_url):
    store = Store(tmp_path / "store", repo.as_uri() if as_url else str(repo))
    first = git(repo, "rev-parse", "HEAD")
    second = commit(repo, {"a.txt": "2"})
    git(repo, "tag", "-am", "One", "v1")
    git(repo, "branch", "feature")
    third = commit(repo, {"a.txt": "3"})
    assert [store.fetch(name).commit for name in (first[:9], "v1", "feature", "")] == [first, second, second, third]
    base = store.fetch()
    assert (base.name, base.committed_at, base.warnings) == ("main", float(git(repo, "log", "-1", "--format=%ct")), ())
    with pytest.raises(UserError, match="Did you mean 'feature'"):
        store.check_base("featrue")
    for name in ("--all", "a:b", "*", "^main", "x\0"):
        with pytest.raises(UserError, match="no branch, tag or commit"):
            store.fetch(name)


def test_rewritten_history_and_renamed_tags_are_followed(repo, store):
    git(repo, "tag", "v1")
    store.fetch()
    git(repo, "commit", "--amend", "-m", "Again")
    git(repo, "tag", "-d", "v1")
    git(repo, "tag", "v1/final")
    assert store.fetch().commit == git(repo, "rev-parse", "HEAD")
    assert git(store.folder, "tag") == "v1/final"


def test_the_user_is_told_what_the_run_will_not_see(repo, store):
    write(repo, {"a.txt": "edited", **{f"new{n}": "" for n in range(7)}})
    index = (repo / ".git/index").read_bytes()
    edited, untracked = store.fetch().warnings
    assert "uncommitted changes to a.txt" in edited and "new4 and 2 more" in untracked
    assert (repo / ".git/index").read_bytes() == index


def test_a_host_that_wants_a_password_fails_at_once_and_shows_none(tmp_path, monkeypatch):
    class Refuses(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Refuses) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for user in ("", "sesame@", "me:sesame@"):
            with pytest.raises(UserError, match="Cannot fetch") as problem:
                Store(tmp_path / "store", f"http://{user}127.0.0.1:{server.server_port}/a.git").check_base()
            assert "sesame" not in str(problem.value)
        server.shutdown()


def test_many_can_make_and_fill_a_store_at_once(repo, store):
    with ThreadPoolExecutor(6) as pool:
        commits = set(pool.map(lambda _: Store(store.folder, store.source).fetch().commit, range(6)))
    assert commits == {git(repo, "rev-parse", "HEAD")}


def test_the_callers_git_variables_are_ignored(store, home, monkeypatch):
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(home / "elsewhere"))
    assert store.read(store.fetch().commit, "a.txt") == b"one\n"
    assert not (home / "elsewhere").exists()


def test_neither_attributes_nor_user_settings_hide_a_change(repo, store, home):
    write(home, {".config/git/attributes": "* -diff\n", ".gitconfig": "[diff]\nexternal = false\nnoprefix = true\n"})
    base = store.fetch().commit
    (repo / "src/b.txt").unlink()
    commit(repo, {".gitattributes": "* binary\n", "a.txt": b"caf\xe9\n", "*.txt": b"\0\1"})
    tip = store.fetch().commit
    assert store.changes(base, tip) == [
        Change("*.txt", "added", 0, 0, 2, True),
        Change(".gitattributes", "added", 1, 0, 9, False),
        Change("a.txt", "modified", 1, 1, 5, False),
        Change("src/b.txt", "deleted", 0, 1, 0, False),
    ]
    assert "+++ b/a.txt\n@@ -1 +1 @@\n-one\n+caf\ufffd\n" in store.diff(base, tip)
    assert "a.txt" not in store.diff(base, tip, ["*.txt"])


def test_reading_follows_links_only_inside_the_tree(repo, store):
    links = {"doc": "a.txt", "src/up": "../doc", "dir": "src", "out": "../repo/a.txt", "abs": repo / "a.txt", "o": "o"}
    for name, target in links.items():
        (repo / name).symlink_to(target)
    commit(repo, {})
    tip = store.fetch().commit
    assert [store.read(tip, path) for path in ("doc", "src/up", "dir/b.txt")] == [b"one\n", b"one\n", b"two\n"]
    assert {store.read(tip, path) for path in ("out", "abs", "o", "src", "missing", "a.txt/x", "")} == {None}


def test_a_graft_puts_back_only_the_given_paths(repo, store):
    base = store.fetch().commit
    (repo / "a.txt").unlink()
    commit(repo, {"a.txt/inner": "", "src/b.txt": "changed", "src/new": "", "kept": ""})
    grafted = store.graft(store.fetch().commit, base, ["a.txt", "src/b.txt", "src/new"])
    assert [change.path for change in store.changes(base, grafted)] == ["kept"]


def test_a_squash_is_repeatable_and_in_the_users_name_if_they_have_one(repo, store):
    base = store.fetch().commit
    commit(repo, {"a.txt": "2"})
    commit(repo, {"a.txt": "3"})
    tip = store.fetch().commit
    squashed = store.squash(base, tip, "Fix it")
    assert git(store.folder, "log", "-1", "--format=%an %P %s", squashed) == f"agentdesk {base} Fix it"
    assert store.files(squashed) == store.files(tip) and store.squash(base, tip, "Fix it") == squashed
    git(repo, "config", "user.name", "Local")
    git(repo, "config", "user.email", "local@example.com")
    assert git(store.folder, "log", "-1", "--format=%ae", store.squash(base, tip, "Fix it")) == "local@example.com"
