import subprocess
import sys

import pytest
from django.core.management import call_command
from django.test import Client

from agentdesk.harness.errors import UserError
from runs.access import pairing
from runs.projects import mcp


def test_servers_are_added_and_removed_by_command_and_on_the_page(scenario, settings, capsys):
    project, user = scenario.project(), Client()
    (settings.HOME / "private").mkdir(parents=True, exist_ok=True)
    settings.BIND_HOST = "testserver"
    user.get(f"/pair/{pairing.new_token()}")
    call_command("mcp", "docs", "python docs.py <in", repo=str(scenario.repo))
    address = f"/projects/{project.pk}/mcp"
    page = user.post(address, {"server": "items", "target": "http://127.0.0.1:1/mcp"}, follow=True).text
    assert "docs: python docs.py &lt;in" in page
    refused = user.post(address, {"server": "x", "target": "http://127.0.0.1:1/", "headers": "Key=winter-sunshine"})
    assert "HEADER=SECRET" in refused.text
    assert "winter-sunshine" not in refused.text
    user.post(address, {"remove": "docs"})
    capsys.readouterr()
    call_command("mcp", repo=str(scenario.repo))
    assert capsys.readouterr().out == "items: http://127.0.0.1:1/mcp\n"


def test_bad_settings_and_written_out_secrets_are_refused(scenario):
    project = scenario.project()
    urls = ["ftp://127.0.0.1/", "http://[", "http://me:pw@127.0.0.1/", "http://127.0.0.1/?token=winter-sunshine"]
    commands = ["", "a\0b", "API_TOKEN=winter-sunshine serve"]
    for name, target in [("my_docs", "serve"), *(("docs", target) for target in urls + commands)]:
        with pytest.raises(UserError):
            mcp.add(project, name, target)
    assert scenario.project().mcp == []


def test_the_sdk_is_not_imported_until_a_run_has_a_server():
    code = "import sys, agentdesk.harness.run, agentdesk.harness.tools.mcp; sys.exit('mcp' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], env={}, check=True)
