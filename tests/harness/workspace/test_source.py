import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.workspace import is_url, locate, without_credentials
from support.repos import git


def test_every_way_to_name_a_repo_gives_its_top_folder(repo, home, monkeypatch):
    monkeypatch.chdir(repo / "src")
    (home / "link").symlink_to(repo)
    assert {locate(typed) for typed in (".", "..", "~/link", f" {repo}/ ", "../.git")} == {str(repo)}


def test_work_trees_and_bare_repos_are_repos(repo, tmp_path):
    git(repo, "worktree", "add", tmp_path / "tree")
    git(repo, "clone", "--bare", ".", tmp_path / "bare.git")
    assert locate(str(tmp_path / "tree/src")) == str(tmp_path / "tree")
    assert locate(str(tmp_path / "bare.git")) == str(tmp_path / "bare.git")


@pytest.mark.parametrize("url", ["https://example.com/a.git", "git@example.com:a/b", "ssh://h:22/a", "file:///a/b"])
def test_urls_are_kept(url):
    assert is_url(url) and locate(url) == url


@pytest.mark.parametrize("typed", ["", "--help", "ext::true", "ssh://-x/a", "a\0b", "~nobody-here/x", "x" * 5000])
def test_what_is_no_repo_is_refused_in_one_line(typed):
    with pytest.raises(UserError, match=r"\A.*Give the path.*\Z"):
        locate(typed)


def test_a_plain_folder_and_a_repo_with_no_commit_are_told_apart(home):
    with pytest.raises(UserError, match="not a git repo"):
        locate(str(home))
    git(home, "init")
    with pytest.raises(UserError, match="no commit yet"):
        locate(str(home))


def test_credentials_are_dropped_from_any_text():
    text = "https://me:p@ss@h/a 'https://token@h/b?private_token=abc' ssh://git:pw@h/c ssh://git@h/d"
    assert without_credentials(text) == "https://h/a 'https://h/b?private_token=***' ssh://git@h/c ssh://git@h/d"
