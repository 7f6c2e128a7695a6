import plistlib
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from agentdesk.ops import service
from support.app import KEY, App, until

AWKWARD = '50% of $HOME\'s "é" \\n'


@pytest.fixture
def app(tmp_path):
    app = App(tmp_path / AWKWARD)
    app.env |= {"PATH": f"{app.env['PATH']}:/{AWKWARD}", "AGENTDESK_MODEL": "two\nlines", "OTHER_TOKEN": "hunter2"}
    ran = app.cli("service", "--port", 0, "--workers", 1)
    assert ran.returncode == 0 and "To remove it" in ran.stdout and KEY not in ran.stdout, ran.stderr
    return app


def test_from_an_empty_environment_the_service_has_the_shells_settings_and_no_other_secret(app, tmp_path):
    script, printed = app.home / "private/service.sh", tmp_path / "printed"
    assert stat.S_IMODE(script.stat().st_mode) == 0o600 and "hunter2" not in script.read_text()
    with printed.open("w") as output, subprocess.Popen(["/bin/sh", script], env={}, stdout=output) as process:
        try:
            until(lambda: "/pair/" in printed.read_text(), app.logs)
            found = psutil.Process(process.pid).environ()
        finally:
            process.terminate()
    for name in ("PATH", "HOME", "AGENTDESK_HOME", "AGENTDESK_MODEL", "ANTHROPIC_API_KEY"):
        assert found[name] == app.env[name]


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_reads_the_unit_as_it_was_meant(app, tmp_path):
    unit = Path(shutil.copy(app.folder / ".config/systemd/user/agentdesk.service", tmp_path))
    env = {"PATH": app.env["PATH"], "XDG_RUNTIME_DIR": str(tmp_path), "HOME": str(tmp_path)}
    verify = ["systemd-analyze", "--user", "verify", str(unit)]
    ran = subprocess.run(verify, env=env | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True)
    assert ran.returncode == 0 and f"{unit}:" not in ran.stderr and KEY not in unit.read_text()
    # Its dump escapes as a shell would, and still has the $$ that becomes one $ at the start.
    assert r'''/50% of \$\$HOME's \"é\" \\n/data/private/service.sh"''' in ran.stdout


def test_the_launch_agent_names_the_script_exactly():
    script = Path(f"/<a & b>/{AWKWARD}")
    assert plistlib.loads(service.launch_agent(script))["ProgramArguments"] == ["/bin/sh", str(script)]
