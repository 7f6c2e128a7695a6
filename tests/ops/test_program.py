import re

from support.app import App


def test_help_lists_our_commands_and_djangos_still_run(tmp_path):
    app = App(tmp_path)
    listed = set(re.findall(r"^  (\w+) +\S", app.cli().stdout, re.MULTILINE))
    assert listed >= {"serve", "demo", "doctor", "worker", "run", "queue", "list"} and "migrate" not in listed
    assert re.fullmatch(r"agentdesk \d\S+\n", app.cli("--version").stdout)
    assert "0001_initial" in app.cli("showmigrations").stdout


def test_list_imports_nothing_heavy(tmp_path):
    app = App(tmp_path)
    app.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = set(re.findall(r"\| +(\w+)$", app.cli("list").stderr, re.MULTILINE))
    assert "django" in imported and not imported & {"anthropic", "redis", "rq", "uvicorn", "genai_prices"}
