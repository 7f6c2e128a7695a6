import os
import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import Clone, Store
from agentdesk.harness.workspace.authorship import Writes
from support.repos import commit, git, make_repo, write


def changed(clone):
    return {change.path: change.status for change in clone.store.changes(clone.base, clone.checkpoint("1"))}


def contents(work):
    files = (path for path in work.rglob("*") if ".git" not in path.parts and (path.is_symlink() or path.is_file()))
    return {
        str(path.relative_to(work)): path.readlink() if path.is_symlink() else (path.read_bytes(), os.access(path, 1))
        for path in files
    }


def add_submodule(repo, url, path):
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", url, path)
    commit(repo, {})


def test_a_clone_has_history_and_tags_but_no_way_out(repo, store, clone_of):
    git(repo, "tag", "-am", "One", "v1")
    with clone_of(store, "other") as other:
        write(other.work, {"theirs": ""})
        other.checkpoint("other")
    with clone_of(store) as clone:
        assert git(clone.work, "describe", "--dirty") == "v1"
        assert git(clone.work, "for-each-ref", "--format=%(refname)").split() == ["refs/heads/work", "refs/tags/v1"]
        assert not git(clone.work, "remote") and not (clone.work / ".git/objects/info/alternates").exists()


def test_checkpoints_chain_and_leave_head_and_index_at_the_base(store, clone_of):
    with clone_of(store) as clone:
        assert clone.checkpoint("1") == clone.base
        write(clone.work, {"a.txt": "two\n"})
        first = clone.checkpoint("1")
        assert clone.checkpoint("1") == first and git(clone.work, "status", "--short") == "M a.txt"
        write(clone.work, {"a.txt": "one\n"})
        assert changed(clone) == {}
        assert git(store.folder, "rev-parse", "refs/agentdesk/1^", "refs/agentdesk/1^^").split() == [first, clone.base]


@pytest.mark.parametrize("sandboxed", [True, False])
def test_any_work_tree_comes_back_exactly_from_its_checkpoint(repo, store, clone_of, sandboxed):
    names = ["a.txt", "src", "src/b.txt", "a.txt/x", "-rf", "new\nline", 'q"', "*", ":!x", "é", os.fsdecode(b"\xff")]
    commit(repo, {".gitattributes": "* -text\n"})
    dice = random.Random(sandboxed)
    with clone_of(store, sandboxed=sandboxed) as clone:
        for turn in range(6):
            for path in (clone.work / name for name in dice.sample(names, 6)):
                if not path.parent.is_dir():
                    path.parent.unlink(missing_ok=True)
                    path.parent.mkdir()
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
                if (kind := dice.random()) < 0.2:
                    path.symlink_to("../nowhere")
                elif kind < 0.8:
                    path.write_bytes(dice.choice([b"a\r\nb\n", b"a\nb\r\n", b"$Id: x $", b"\0\xff"]))
                    path.chmod(dice.choice([0o644, 0o755]))
            with clone_of(store, f"proof{turn}", clone.base, commit=clone.checkpoint("1")) as proof:
                assert contents(proof.work) == contents(clone.work)
                assert git(proof.work, "write-tree") == store.tree(clone.base)


def test_a_swap_that_keeps_size_and_time_is_seen(store, clone_of):
    with clone_of(store) as clone:
        for name in ("a.txt", "src/b.txt"):
            os.utime(clone.work / name, (1e9, 1e9))
        assert changed(clone) == {}
        (clone.work / "src/b.txt").replace(clone.work / "a.txt")
        assert changed(clone) == {"a.txt": "modified", "src/b.txt": "deleted"}


def test_litter_and_personal_ignores_are_left_out_unless_tracked(repo, store, clone_of, home):
    commit(repo, {"node_modules/kept.js": "1"})
    write(home, {".config/git/ignore": "*.global"})
    write(repo, {".git/info/exclude": "*.mine"})
    with clone_of(store) as clone:
        litter = ["src/__pycache__/b.pyc", ".venv/x", "env/pyvenv.cfg", "env/bin/x", "a.global", "a.mine", ".DS_Store"]
        write(clone.work, dict.fromkeys([*litter, "node_modules/kept.js", "out.log"], "2"))
        os.mkfifo(clone.work / "pipe")
        assert changed(clone) == {"node_modules/kept.js": "modified", "out.log": "added"}
        write(clone.work, {".gitignore": "*.log"})
        assert changed(clone) == {"node_modules/kept.js": "modified", ".gitignore": "added"}


def test_what_setup_did_is_left_out_until_the_agent_changes_a_tracked_file_further(store, clone_of):
    with clone_of(store) as clone:
        write(clone.work, {"a.txt": "locked", "build/out": "1"})
        (clone.work / "src/b.txt").unlink()
        clone.ignore_untracked()
        write(clone.work, {"build/out": "2", "build/mine": ""})
    with clone_of(store) as clone:
        clone.ignore_untracked()
        assert not clone.fresh and changed(clone) == {"build/mine": "added"}
        write(clone.work, {"a.txt": "locked again"})
        assert changed(clone) == {"a.txt": "modified", "build/mine": "added"}


def test_restored_work_is_not_taken_for_setups(store, clone_of):
    with clone_of(store) as clone:
        write(clone.work, {"a.txt": "edited", "new": ""})
        saved = clone.checkpoint("1")
    with clone_of(store, "restored", commit=saved) as restored:
        restored.ignore_untracked()
        assert restored.checkpoint("1") == saved


def test_a_half_made_clone_is_redone_and_stale_locks_are_no_obstacle(store, clone_of, tmp_path):
    write(tmp_path / "run", {"work/.git/HEAD": "", "work/half": "", "git/repo/HEAD": ""})
    with clone_of(store) as clone:
        assert clone.fresh and changed(clone) == {}
        write(clone.work, {"a.txt": "edited"})
    for index in [*clone.folder.glob("git/repo/index-*"), clone.folder / "git/repo/staged"]:
        index.with_suffix(".lock").touch()
    (store.folder / "refs/agentdesk/1.lock").touch()
    with clone_of(store, base=clone.base) as clone:
        assert changed(clone) == {"a.txt": "modified"}


def test_checkpoints_may_come_from_threads_that_end(store, clone_of):
    with clone_of(store) as clone:
        for text in ("1", "2"):
            write(clone.work, {"a.txt": text})
            with ThreadPoolExecutor(3) as pool:
                (saved,) = set(pool.map(clone.checkpoint, ["1"] * 3))
            assert store.read(saved, "a.txt") == text.encode()


def test_nested_repos_are_committed_as_files(store, clone_of):
    with clone_of(store) as clone:
        (clone.work / "a.txt").unlink()
        for folder in ("a.txt", "sub", "sub/deeper"):
            make_repo(clone.work / folder, {"f": "1"})
        git(clone.work, "init", "unborn")
        git(clone.work, "init", "empty")
        write(clone.work, {"unborn/f": "1"})
        added = dict.fromkeys(["a.txt/f", "sub/f", "sub/deeper/f", "unborn/f"], "added")
        assert changed(clone) == {"a.txt": "deleted", **added}


@pytest.mark.parametrize("sandboxed", [True, False])
def test_commands_in_a_workspaces_git_config_never_run(repo, store, clone_of, home, tmp_path, sandboxed):
    add_submodule(repo, make_repo(tmp_path / "lib", {"f": "1"}), "lib")
    command = f"touch {home}/ran"
    write(home, {".gitconfig": f'[filter "x"]\nsmudge = {command}\nclean = {command}\n'})
    with clone_of(store, sandboxed=sandboxed) as clone:
        for folder in (clone.work, clone.work / "lib", make_repo(clone.work / "nested", {"f": "1"})):
            for key in ("core.fsmonitor", "filter.x.clean", "diff.external"):
                git(folder, "config", key, command)
            write(folder, {".gitattributes": "f filter=x\n", "f": "2"})
        clone.ignore_untracked() if sandboxed else clone.left_out(Writes())
        write(clone.work, {"nested/g": "3"})
        saved = clone.checkpoint("1")
    with clone_of(store, "proof", commit=saved) as proof:
        assert (proof.work / "nested/g").read_text() == "3"
    assert not (home / "ran").exists()


@pytest.mark.parametrize("source", ["own copy", "relative", "url"])
def test_submodules_are_populated_and_edits_in_them_are_named(repo, clone_of, tmp_path, source):
    lib = make_repo(tmp_path / "lib", {"f": "1"})
    add_submodule(lib, make_repo(tmp_path / "inner", {"g": "2"}), "inner")
    add_submodule(repo, "../lib", "vendor/lib")
    if source == "own copy":
        shutil.rmtree(lib)
    else:
        git(repo, "submodule", "deinit", "--all", "-f")
    with clone_of(Store(tmp_path / "store", repo.as_uri() if source == "url" else str(repo))) as clone:
        assert (clone.work / "vendor/lib/inner/g").read_text() == "2" and not git(clone.work, "status", "--short")
        objects = [file for file in (clone.work / "vendor/lib/.git/objects").rglob("*") if file.is_file()]
        assert {file.stat().st_nlink for file in objects} == {1}  # the agent can write them, so none is the store's
        write(clone.work, {"vendor/lib/built": ""})
        clone.ignore_untracked()
        assert list(clone.left_out(Writes())) == []
        write(clone.work, {"vendor/lib/f": "edited"})
        assert list(clone.left_out(Writes())) == ["vendor/lib"] and changed(clone) == {}
        shutil.rmtree(clone.work / "vendor")
        assert list(clone.left_out(Writes())) == ["vendor/lib", "vendor/lib/inner"] and changed(clone) == {}


def test_a_submodule_that_is_gone_is_a_problem(repo, store, clone_of, tmp_path):
    add_submodule(repo, make_repo(tmp_path / "lib", {"f": "1"}), "lib")
    git(repo, "submodule", "deinit", "--all", "-f")
    shutil.rmtree(tmp_path / "lib")
    with pytest.raises(UserError, match="submodule 'lib'"), clone_of(store):
        pass


@pytest.mark.parametrize(("name", "advice"), [("lfs", "Install git-lfs"), ("crypt", "filter 'crypt' is not set up")])
def test_a_missing_filter_fails_on_entering(repo, store, clone_of, home, monkeypatch, name, advice):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    commit(repo, {".gitattributes": f"*.bin filter={name}\n", "big.bin": pointer})
    clone = clone_of(store)
    (home / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(home))
    with pytest.raises(UserError, match=advice), clone:
        pass


@pytest.mark.parametrize("kind", ["--depth=1", "--filter=blob:none", "sha256"])
def test_unusual_repos_work_from_fetch_to_branch(repo, clone_of, tmp_path, kind):
    source = tmp_path / "source"
    if kind != "sha256":
        git(repo, "config", "uploadpack.allowFilter", "true")
        commit(repo, {"a.txt": "2"})
        git(repo, "clone", kind, repo.as_uri(), source)
    else:
        git(repo, "init", "--object-format=sha256", source)
        commit(source, {"a.txt": "2"})
    store = Store(tmp_path / "store", str(source))
    with clone_of(store) as clone:
        assert git(clone.work, "log", "--format=%s") == ("Change\nStart" if "filter" in kind else "Change")
        write(clone.work, {"a.txt": "3"})
        store.deliver(store.squash(clone.base, clone.checkpoint("1"), "Fix"), "fix")
    assert git(source, "show", "fix:a.txt") == "3"


def test_a_git_in_the_workspace_is_not_ours_whatever_path_says(store, tmp_path):
    with Clone(store, tmp_path / "run", store.fetch().commit, path=f".:{os.environ['PATH']}") as clone:
        write(clone.work, {"git": "#!/bin/sh\nexit 1\n"})
        (clone.work / "git").chmod(0o755)
        assert changed(clone) == {"git": "added"}


def test_only_the_base_says_where_submodules_come_from(repo, store, clone_of, tmp_path):
    add_submodule(repo, make_repo(tmp_path / "lib", {"f": "1"}), "lib")
    git(repo, "submodule", "deinit", "--all", "-f")
    base = store.fetch().commit
    commit(repo, {".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {tmp_path}/missing\n'})
    with clone_of(store, base=base, commit=store.fetch().commit) as proof:
        assert (proof.work / "lib/f").read_text() == "1"


def test_a_base_with_no_files_works(repo, store, clone_of):
    git(repo, "rm", "-r", ".")
    commit(repo, {})
    with clone_of(store) as clone:
        assert clone.checkpoint("1") == clone.base
        write(clone.work, {"first": ""})
        assert changed(clone) == {"first": "added"}
