"""The repo's instruction files and skills, as the agent gets them."""

from agentdesk.harness import events as ev
from agentdesk.harness.agent.instructions import MAX_TOTAL, documents_in, imports
from agentdesk.harness.state.conversation import Conversation
from agentdesk.harness.workspace import Store
from support.referee import call
from support.repos import git, make_repo
from support.scenario import FILES, give_up


def skill(about, more=""):
    return f"---\nname: ship\ndescription: {about}\n{more}---\nThe body.\n"


def test_instructions_come_once_for_each_folder_on_the_way(scenario):
    files = {f"web/{path}": text for path, text in FILES.items()} | {
        "AGENTS.md": "Top rule.",
        "web/CLAUDE.md": "Web rule.",
        "web/.claude/skills/ship/SKILL.md": skill("Ships it."),
        "lib/AGENTS.md": "Lib rule.",
        "lib/ui/AGENTS.md": "UI rule.",
        "lib/ui/a.txt": "a\n",
        "api/AGENTS.md": "API rule.",
        "big/AGENTS.md": "word " * MAX_TOTAL,
    }

    def script():
        seen = yield call("read_file", path="../lib/ui/a.txt")
        assert "../AGENTS.md:\nTop rule.\n\nCLAUDE.md:\nWeb rule." in seen.prompt and "ship: Ships it." in seen.prompt
        assert "Lib rule." in seen.prompt and "API rule." not in seen.prompt and "The body." not in seen.prompt
        yield call("create_file", path="../lib/ui/b.txt", content="b")
        yield call("bash", command="cd .. && echo Mine. > api/AGENTS.md")
        yield call("bash", command="ls ../big ../api")
        yield give_up()

    scenario.subfolder = "web"
    scenario(script(), files=files)
    told = [message.text.partition("\n\n")[2] for message in scenario.events("told") if message.instructions]
    assert told == [
        "../lib/AGENTS.md:\nLib rule.\n\n../lib/ui/AGENTS.md:\nUI rule.",
        "../api/AGENTS.md:\nAPI rule.",
        "These did not fit here, so read them yourself: ../big/AGENTS.md",
    ]


def test_a_new_context_has_to_get_them_again():
    conversation, opened = Conversation(), ev.ContextOpened("main", "model", 1, 1, "", (), "")
    conversation.apply(opened)
    conversation.apply(ev.Message("Lib rule.", instructions=("lib/AGENTS.md",)))
    assert conversation.instructions == {"lib/AGENTS.md"}
    conversation.apply(opened)
    assert not conversation.instructions and not conversation.instructions_size


def test_imports_and_links_stay_in_the_repo_and_end(tmp_path):
    (secret := tmp_path / "secret.md").write_text("Secret.")
    files = {
        "docs/rules.md": f"See @style.md. Not @../../secret.md @{secret} @~/secret.md @../out.md @../loop.md",
        "docs/style.md": "Style. @rules.md",
        "tools/ship/SKILL.md": skill("Use when: shipping"),
        ".agents/skills/long/SKILL.md": skill(">\n  Two\n  lines"),
        ".agents/skills/manual/SKILL.md": skill("Deploys.", "disable-model-invocation: true\n"),
    }
    make_repo(repo := tmp_path / "repo", files)
    links = {"AGENTS.md": "docs/rules.md", "CLAUDE.md": "AGENTS.md", "out.md": secret, "loop.md": "loop.md"}
    (repo / ".claude").mkdir()
    for name, target in (links | {".claude/skills": "../tools"}).items():
        (repo / name).symlink_to(target)
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Add links")
    store = Store(tmp_path / "store.git", str(repo))
    found = documents_in(store, store.fetch().commit, "")
    assert list(found) == ["docs/rules.md", "docs/style.md", ".agents/skills/long/SKILL.md", "tools/ship/SKILL.md"]
    assert [text.rpartition("ship: ")[2] for text in found.values()][2:] == ["Two lines", "Use when: shipping"]


def test_code_and_addresses_are_not_imports():
    assert imports("@a.md, me@b.md `@c.md`\n\n```\n@d.md\n```\n- @e\\ f.md#part") == ["a.md", "e f.md"]
