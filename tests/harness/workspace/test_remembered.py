"""What the store and a judged change work out once must equal what git says afresh."""

import pytest

from agentdesk.harness.verify.clean_checkout import discard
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


def test_a_small_checkout_is_gone_when_it_is_discarded(tmp_path):
    write(tmp_path / "run", {"proof/work/a.txt": "one\n"})
    discard(tmp_path / "run/proof")
    assert not list((tmp_path / "run").iterdir())
