"""Setup lines and checks that depend on git work as they do in the user's checkout."""

import shutil

import pytest

from support.referee import call
from support.repos import commit, git, make_repo
from support.scenario import FILES, done, fix, give_up, replies, spec

HOOKS = "git config core.hooksPath .husky && git config core.hooksPath && echo true >.git/hooks/pre-commit"


def test_setup_installs_hooks_and_submodules_and_git_obeys_none_of_it(scenario, tmp_path):
    library = make_repo(tmp_path / "library", {"lib.txt": "x"})
    make_repo(scenario.repo, FILES)
    git(scenario.repo, "-c", "protocol.file.allow=always", "submodule", "add", library, "lib")
    commit(scenario.repo, {})

    def script():
        yield call("bash", command="git config a.b c; mkdir .git/hooks; echo '[a]b=c' | tee -a /tmp/setup-*/config")
        assert "[a]" not in (config := (scenario.workspace / ".git/config").read_text()) and "husky" not in config
        assert not (scenario.workspace / ".git/hooks").exists()
        yield fix()
        yield done()

    setup = f"git submodule sync && git submodule update --init --recursive && {HOOKS} && ! touch .git/objects/x"
    scenario(script(), spec("`sh check.sh && test -f lib/lib.txt && ! git config core.hooksPath`", setup=setup))
    assert scenario.run.status == "verified"
    assert scenario.changed() == ["answer.txt"]


@pytest.mark.parametrize(
    "options",
    [[], ["--depth=2"], ["--filter=blob:none"], ["--filter=blob:none", "--sparse"], ["--filter=tree:0"]],
    ids=str,
)
def test_any_kind_of_clone_gives_its_tags_and_line_endings(scenario, tmp_path, options):
    origin = make_repo(tmp_path / "origin", {**FILES, "data/rows.csv": "old\n"})
    commit(origin, {".gitattributes": "*.csv text eol=crlf\n", "data/rows.csv": "older\n"})
    git(origin, "tag", "-am", "Release", "v1.0")
    commit(origin, {"data/rows.csv": "a\n"})
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", *options, origin.as_uri(), scenario.repo)
    commit(scenario.repo, {"unpushed": ""})
    check = r"`sh check.sh && git describe | grep ^v1.0-2- && printf 'a\r\n' | cmp - data/rows.csv`"
    scenario(replies(fix(), done()), spec(check))
    assert scenario.run.status == "verified"
    assert scenario.changed() == ["answer.txt"]


def test_a_partial_clone_works_without_its_remote(scenario, tmp_path):
    origin = make_repo(tmp_path / "origin", {"answer.txt": "old"})
    commit(origin, FILES)
    git(origin, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", origin.as_uri(), scenario.repo)
    shutil.rmtree(origin)
    scenario(replies(fix(), done()))
    assert scenario.run.status == "verified"


def test_a_failed_setup_names_a_cause_from_the_middle_of_long_output(scenario):
    scenario(replies(give_up()), spec(setup="seq 9999; cat missing.h || { seq 9999; echo Build failed; false; }"))
    assert "missing.h: No such file" in str(scenario.json)
