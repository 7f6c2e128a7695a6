"""A checkpoint holds what the user's own `git add` would store."""

import shutil

import pytest

from agentdesk.harness.secrets.masking import Mask
from agentdesk.harness.workspace import Store, lfs
from agentdesk.harness.workspace.authorship import Writes
from agentdesk.harness.workspace.branch_updates import advance
from agentdesk.harness.workspace.delivery import copy, push_to
from support.repos import commit, git, write

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
ATTRIBUTES = "* text=auto\n*.bat eol=crlf\n*.c ident\n*.ps1 text working-tree-encoding=UTF-16LE\n*.raw -text\n"
LFS = {".gitattributes": "*.bin filter=lfs -text\n", "big.bin": "contents", "same.bin": "same", "gone.bin": "gone"}


def changed(clone):
    return [change.path for change in clone.store.changes(clone.base, clone.checkpoint("1"))]


def test_files_are_converted_both_ways_as_in_the_users_checkout(repo, store, clone_of, home):
    commit(repo, {".gitattributes": ATTRIBUTES, "old.bat": "a\r\n"})
    write(repo, {".git/info/attributes": "*.mine text\n"})
    files = {"new.bat": "b\r\n", "c.md": "c\r\n", "d.c": "$Id: x $\n", "e.ps1": "é\n".encode("utf-16le")}
    files |= {"f.raw": "f\r\n", "g.mine": "\0g\r\n"}
    with clone_of(store) as clone:
        assert (clone.work / "old.bat").read_bytes() == b"a\r\n" and not git(clone.work, "status", "--short")
        write(clone.work, files)
        saved = clone.checkpoint("1")
    assert store.tree(saved) == git(repo, "rev-parse", f"{commit(repo, files)}^{{tree}}")
    with clone_of(store, "proof", clone.base, commit=saved) as proof:
        assert (proof.work / "new.bat").read_bytes() == b"b\r\n" and (proof.work / "e.ps1").read_bytes() == files[
            "e.ps1"
        ]
        assert proof.checkpoint("2") == saved


def test_the_users_own_settings_count(repo, store, clone_of, home):
    git(repo, "config", "core.autocrlf", "input")
    write(home, {".config/git/attributes": "*.bat eol=crlf\n*.key filter=crypt\n"})
    commit(repo, {"old.bat": "a\n"})
    with clone_of(store) as clone:
        assert (clone.work / "old.bat").read_bytes() == b"a\r\n"
        write(clone.work, {"new.txt": "a\r\n", "my.key": "clear"})
        assert changed(clone) == ["new.txt"] and store.read(clone.checkpoint("1"), "new.txt") == b"a\n"


def test_a_file_that_git_refuses_is_named_and_costs_no_other(repo, store, clone_of):
    commit(repo, {".gitattributes": "*.ps1 working-tree-encoding=UTF-16\n"})
    with clone_of(store) as clone:
        write(clone.work, {"a.txt": "2", "bad.ps1": "no mark\n", "new": ""})
        assert changed(clone) == ["a.txt", "new"] and "BOM" in clone.left_out(Writes())["bad.ps1"]


@pytest.mark.parametrize("attributes", [None, "", "*.key -filter\n", "*.key filter=lfs\n"])
def test_nothing_under_another_filter_is_committed(repo, store, clone_of, attributes):
    git(repo, "config", "filter.git-crypt.clean", "tr a-z n-za-m")
    commit(repo, {".gitattributes": "*.key filter=git-crypt\n", "old.key": "old"})
    with clone_of(store) as clone:
        write(clone.work, {} if attributes is None else {".gitattributes": attributes})
        write(clone.work, {"sub/.gitattributes": "*.pem filter=sops\n"})
        write(clone.work, dict.fromkeys(["old.key", "new.key", "sub/a.pem"], "in the clear"))
        assert all(path.endswith(".gitattributes") for path in changed(clone))
        assert list(clone.left_out(Writes())) == ["new.key", "old.key", "sub/a.pem"]
    assert "in the clear" not in str(store.git.run("cat-file", "--batch-all-objects", "--batch"))
    assert not lfs.storage(store.git).exists()


@needs_lfs
@pytest.mark.parametrize("as_url", [False, True])
def test_lfs_files_are_committed_as_pointers_and_their_objects_are_delivered(repo, clone_of, tmp_path, as_url):
    git(repo, "lfs", "install", "--local")
    base, files = commit(repo, LFS), {"big.bin": "edited", "new.bin": "new", "empty.bin": ""}
    store = Store(tmp_path / "store", repo.as_uri() if as_url else str(repo))
    with clone_of(store) as clone:
        assert (clone.work / "big.bin").read_text() == "contents" and not git(clone.work, "status", "--short")
        (clone.work / "same.bin").touch()
        assert changed(clone) == []
        write(clone.work, files)
        (clone.work / "gone.bin").unlink()
        assert changed(clone) == ["big.bin", "empty.bin", "gone.bin", "new.bin"] and not clone.left_out(Writes())
        saved = clone.checkpoint("1")
    with clone_of(store, "proof", base, commit=saved) as proof:
        assert {name: (proof.work / name).read_text() for name in files} == files and proof.checkpoint("2") == saved
    store.deliver(tip := store.squash(base, saved, "Fix"), "fix")
    git(repo, "merge", "fix") if as_url else advance(store, "main", base, tip)
    assert {name: (repo / name).read_text() for name in files} == files
    git(repo, "add", "--renormalize", ".")
    assert not git(repo, "status", "--short")


@needs_lfs
def test_a_pull_requests_lfs_objects_reach_the_remote(repo, store, clone_of, tmp_path):
    git(repo, "lfs", "install", "--local")
    base = commit(repo, LFS)
    git(repo, "clone", "--bare", repo, remote := tmp_path / "remote.git")
    git(repo, "remote", "add", "origin", remote.as_uri())
    with clone_of(store) as clone:
        write(clone.work, {"new.bin": "new"})
        tip = store.squash(base, clone.checkpoint("1"), "Fix")
    copy(store.network, store.checkout, tip)
    push_to(store.checkout, "origin", tip, "fix", "")
    assert lfs.object_file(remote / "lfs/objects", lfs.pointed_at(store.read(tip, "new.bin"))).read_text() == "new"


@needs_lfs
def test_a_secret_does_not_reach_lfs(repo, clone_of, tmp_path):
    commit(repo, {".gitattributes": LFS[".gitattributes"]})
    store = Store(tmp_path / "store", str(repo), Mask(files={".env": b"TOKEN=0123456789abcdef0123456789abcdef"}))
    with clone_of(store) as clone:
        write(clone.work, {"copy.bin": store.mask.files[".env"]})
        assert changed(clone) == [] and clone.left_out(Writes()) == {"copy.bin": "it holds a secret"}
    assert not lfs.storage(store.git).exists()
