import re

from desk import Desk


def test_help_lists_our_commands_and_djangos_still_run(tmp_path):
    desk = Desk(tmp_path)
    listed = set(re.findall(r"^  (\w+) +\S", desk.cli().stdout, re.MULTILINE))
    assert listed >= {"serve", "demo", "doctor", "worker", "run", "queue", "list"} and "migrate" not in listed
    assert re.fullmatch(r"agentdesk \d\S+\n", desk.cli("--version").stdout)
    assert "0001_initial" in desk.cli("showmigrations").stdout


def test_list_imports_nothing_heavy(tmp_path):
    desk = Desk(tmp_path)
    desk.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = set(re.findall(r"\| +(\w+)$", desk.cli("list").stderr, re.MULTILINE))
    assert "django" in imported and not imported & {"anthropic", "redis", "rq", "uvicorn", "genai_prices"}
