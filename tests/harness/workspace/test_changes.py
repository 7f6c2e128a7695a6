"""The store's view of a change must match git's."""

import pytest

from agentdesk.harness.verify.work import Work
from support.repos import commit, git, write


def test_the_files_after_a_change_are_those_of_its_commit(repo, store):
    base = store.fetch().commit
    git(repo, "rm", "-rq", "a.txt", "src")
    write(repo, {"a.txt/inside": "a file became a folder\n", "src": "and a folder a file\n", "odd\t\n:name": b"\0"})
    (repo / "link").symlink_to("src")
    git(repo, "add", "-A")
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{base},module")
    git(repo, "commit", "-qm", "Change")
    new = store.fetch().commit
    assert set(store.files(new)) == {"a.txt/inside", "src", "odd\t\n:name", "link"}
    for one, other in ((base, new), (new, base), (base, base)):
        assert Work(store, one, other, None, ()).new_files == store.files(other)


@pytest.mark.parametrize("ask", [lambda store, base: store.changes(base, "moving"), lambda s, _: s.tree("moving")])
def test_a_name_that_moves_is_asked_about_again(repo, store, ask):
    base = store.fetch().commit
    commit(repo, {"a.txt": "changed\n"})
    store.git.run("update-ref", "refs/heads/moving", base)
    before = ask(store, base)
    store.git.run("update-ref", "refs/heads/moving", store.fetch().commit)
    assert ask(store, base) != before
