"""macOS and Ubuntu 24.04, with their differences simulated. None of this has run on either."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.sandbox import (
    Network,
    Sandbox,
    SandboxConfig,
    bubblewrap,
    config,
    darwin,
    folders,
    launch,
    limits,
    process,
    seatbelt,
)
from agentdesk.harness.sandbox.view import PYTHON

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="simulates another system on Linux")
NETSTAT = """\
Active Internet connections (including servers)
Proto Recv-Q Send-Q  Local Address          Foreign Address        (state)
tcp4       0      0  192.168.1.5.50123      192.0.2.7.443          ESTABLISHED
tcp4       0      0  127.0.0.1.5432         *.*                    LISTEN
tcp46      0      0  *.8000                 *.*                    LISTEN
tcp6       0      0  ::1.6379               *.*                    LISTEN
"""


def program(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return str(path)


def patch_executor(monkeypatch, code):
    """Runs `code` in the executor's interpreter before the executor."""
    start = f"import runpy, sys\n{code}\nrunpy.run_path(sys.argv[1], run_name='__main__')"
    monkeypatch.setattr(launch, "INTERPRETER", [*launch.INTERPRETER, "-c", start])


@pytest.fixture
def mac(monkeypatch, tmp_path):
    """The code for macOS, with no Seatbelt and no subreaper. Gives the rules of each profile."""
    profiles, command = [], seatbelt.command
    for module in (launch, limits, config):
        monkeypatch.setattr(module, "MACOS", True)
    monkeypatch.setattr(seatbelt, "command", lambda *given: profiles.append(command(*given)[2].splitlines()) or [])
    patch_executor(monkeypatch, "import ctypes, unittest.mock; ctypes.CDLL = unittest.mock.Mock()")
    ours = "".join(f"tcp4 0 0 127.0.0.1.{port} *.* LISTEN\n" for port in darwin.PROXY_PORTS)
    monkeypatch.setattr(darwin, "NETSTAT", ["printf", "%s", NETSTAT + ours])
    return profiles


def may_connect(rules, port):
    """By the last rule that matches."""
    pattern = rf'\((allow|deny) network-outbound \(remote (?:ip|tcp) "localhost:(?:{port}|\*)"\)\)'
    return ["deny", *re.findall(pattern, "\n".join(rules))][-1] == "allow"


def test_a_sandbox_starts_where_priority_and_limits_are_refused(make, monkeypatch):
    refuse = "def refuse(*_): raise PermissionError(1, 'refused')"
    patch_executor(monkeypatch, f"import os, resource\n{refuse}\nos.nice = resource.setrlimit = refuse")
    with make() as box:
        assert box.run("nice", timeout=20).output.strip() == str(os.nice(0))


def test_a_passed_socket_stays_open_until_the_executor_has_it(box, monkeypatch, until):
    passed, send = [], socket.send_fds
    monkeypatch.setattr(socket, "send_fds", lambda *given: (send(*given), passed.append(os.fstat(*given[2]).st_ino)))
    [executor] = psutil.Process(box.identity[0]).children()
    executor.suspend()
    until(lambda: executor.status() == psutil.STATUS_STOPPED)
    (caller := threading.Thread(target=box.listdir, args=(".",))).start()

    def is_open():
        return f"socket:[{passed[0]}]" in {Path(os.path.realpath(fd)).name for fd in Path("/proc/self/fd").iterdir()}

    try:
        until(lambda: passed)
        caller.join(0.2)
        assert is_open()
    finally:
        executor.resume()
        caller.join()
    assert not is_open()


def test_the_profile_is_balanced_and_has_what_common_tools_need(mac, make):
    with make():
        text = "\n".join(line for line in mac[0] if not line.startswith(";"))
    bare = re.sub(r'"(\\.|[^"\\])*"', "", text)
    assert bare.count("(") == bare.count(")")
    for needed in ("system-sched", "pseudo-tty", "^/dev/ttys", "SystemConfiguration.configd", str(darwin.PROGRAMS)):
        assert needed in text
    assert text.index("(deny process-info*)") < text.index("(allow process-info* (target same-sandbox))")
    assert not may_connect(mac[0], 3000)  # it was given no network


def test_on_macos_a_new_server_is_reached_and_the_hosts_and_other_proxies_are_not(mac, make):
    with make(Network(["localhost:6379"])) as box, make(Network()) as later:
        own, other = (int(b.run("echo ${http_proxy##*:}", timeout=20).output) for b in (box, later))
    assert [may_connect(mac[0], port) for port in (3000, 50123, 6379, own)] == [True] * 4
    assert [may_connect(mac[0], port) for port in (5432, 8000, other)] == [False] * 3


@pytest.mark.parametrize("netstat", [["false"], ["true"], ["/no/such/netstat"], ["printf", "%s", NETSTAT]])
def test_on_macos_the_loopback_stays_closed_if_the_hosts_servers_cannot_be_told(mac, make, monkeypatch, netstat):
    monkeypatch.setattr(darwin, "NETSTAT", netstat)
    with make(Network()):
        assert not may_connect(mac[0], 3000)


def test_on_macos_a_socket_fits_in_the_temp_folder_of_a_long_data_folder(mac, tmp_path, workspace):
    scratch = tmp_path / ("Application Support" * 6)
    bind = "import os, socket; socket.socket(socket.AF_UNIX).bind(os.environ['TMPDIR'] + '/' + 'x' * 70)"
    with Sandbox(SandboxConfig(workspace, scratch, os.defpath)) as box:
        assert box.run([str(PYTHON), "-Ic", bind], timeout=20).exit_code == 0
        link = box.run("printf %s $TMPDIR", timeout=20).output
        assert box.run("type -P mktemp", timeout=20).output == f"{darwin.PROGRAMS}/mktemp\n"
    assert (scratch / "tmp" / ("x" * 70)).is_socket() and not Path(link).parent.exists()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", "/t/tmp.XXXXXXXXXX"),
        ("-d", "-d /t/tmp.XXXXXXXXXX"),
        ("-q -dt build", "-qd /t/build.XXXXXXXXXX"),
        ("-d here.XXXX", "-d here.XXXX"),
        ("-p there", "-p there"),
        ("--help", "--help"),
    ],
)
def test_mktemp_is_given_a_template_in_tmpdir(given, expected):
    script = (darwin.PROGRAMS / "mktemp").read_text().replace("/usr/bin/mktemp", "printf '%s '")
    said = subprocess.check_output(["sh", "-c", script, "mktemp", *given.split()], env={"TMPDIR": "/t"}, text=True)
    assert said.strip() == expected


@pytest.mark.parametrize("killed", [False, True])
def test_on_macos_a_daemon_counts_as_a_service_and_ends_with_its_sandbox(mac, make, until, killed):
    with subprocess.Popen(["sleep", "60"], env={process.MARK: "another"}) as bystander, make() as box:
        try:
            daemon = psutil.Process(int(box.run("(setsid sleep 60 >/dev/null & echo $!)", timeout=20).output))
            assert daemon not in psutil.Process(box.identity[0]).children(recursive=True)
            assert box.spare_running()
            if killed:
                os.kill(box.identity[0], signal.SIGKILL)
                until(lambda: box.lost_services)
            box.__exit__()
            until(lambda: not daemon.is_running() or daemon.status() == psutil.STATUS_ZOMBIE)
            assert bystander.poll() is None
        finally:
            bystander.kill()


def test_nested_folders_count_once_with_a_du_that_counts_each_argument(tmp_path, monkeypatch):
    (inner := tmp_path / "scratch/home").mkdir(parents=True)
    (inner / "file").write_bytes(os.urandom(1 << 20))
    program(tmp_path / "bin/du", f'exec {shutil.which("du")} --count-links "$@"')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert 1 << 20 <= folders.size(inner.parent, inner) < 2 << 20


def test_under_apparmor_the_advice_is_a_profile_for_bubblewrap_alone(make, tmp_path, monkeypatch):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    monkeypatch.setattr(bubblewrap, "SETTINGS", tmp_path)
    bwrap = program(tmp_path / "bin/bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    program(tmp_path / "bin/sudo", 'echo "$*"; [ "$1" != tee ] || cat')
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.defpath}")
    with pytest.raises(UserError, match="uid map: Permission denied") as failure, make():
        pass
    assert "sysctl" not in str(failure.value)
    assert subprocess.check_output(str(failure.value).partition("with: ")[2], shell=True, text=True).splitlines() == [
        "tee /etc/apparmor.d/agentdesk-bwrap",
        f'abi <abi/4.0>, profile agentdesk-bwrap "{bwrap}" flags=(unconfined) {{ userns, }}',
        "apparmor_parser -r /etc/apparmor.d/agentdesk-bwrap",
    ]
