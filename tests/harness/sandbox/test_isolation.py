import os
import socket
import subprocess
import sys
import tempfile
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.sandbox import Mount, SandboxConfig, bubblewrap, doctor, probe, seatbelt
from agentdesk.harness.sandbox.config import lay_out
from agentdesk.harness.sandbox.view import PYTHON, View

linux = pytest.mark.skipif(sys.platform != "linux", reason="about bubblewrap")


def put(path, text="#!/bin/sh\necho ran\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def works(sandbox, command):
    return sandbox.run(command, timeout=20).exit_code == 0


def on_path(*folders):
    return os.pathsep.join([*map(str, folders), os.defpath])


def test_the_probe_passes_with_the_sandbox_on_and_fails_with_it_off(monkeypatch):
    probe()
    monkeypatch.setattr(doctor, "SandboxConfig", lambda *arguments: SandboxConfig(*arguments, sandboxed=False))
    with pytest.raises(UserError, match=r"can write outside.*can read outside.*can write \.git.*ports"):
        probe()


@linux
def test_a_sandbox_that_cannot_start_says_why(make, tmp_path, monkeypatch):
    put(tmp_path / "bin/bwrap", "#!/bin/sh\necho 'bwrap: no namespaces' >&2; exit 1\n")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(UserError, match=r"bwrap: no namespaces.*user namespaces"), make():
        pass
    monkeypatch.setattr(bubblewrap.shutil, "which", lambda *_, **__: None)
    with pytest.raises(UserError, match="install -y bubblewrap"), make():
        pass


def test_a_sentinel_beside_the_workspace_survives(box, workspace, tmp_path):
    sentinel = put(tmp_path / "sentinel", "safe")
    (workspace / "link").symlink_to(tmp_path)
    assert not works(box, "cat link/sentinel")
    box.run(f"rm -f {sentinel} ../sentinel link/sentinel", timeout=20)
    with suppress(OSError):
        box.write("link/sentinel", b"changed")
    assert sentinel.read_text() == "safe"


def test_git_reads_its_state_but_cannot_change_it(box, workspace):
    subprocess.run(["git", "init", "-q", workspace], check=True)
    assert box.run("touch new; git status -s", timeout=20).output == "?? new\n"
    for command in ("git config core.fsmonitor x", "git add new", "mv .git old", "rm -rf .git", "ln .git/config c"):
        assert not works(box, command)
    assert works(box, "cd $TMPDIR && git init -q own && git -C own commit -q --allow-empty -m test")


def test_what_is_read_only_stays_so(make, tmp_path):
    put(tmp_path / "in/file"), put(tmp_path / "out/file")
    with make(read_only=True, mounts={"in": Mount(tmp_path / "in"), "out": Mount(tmp_path / "out", True)}) as box:
        assert works(box, f"cp {box.place('in')}/file {box.place('out')}/copy && touch ~/a $TMPDIR/a")
        assert not works(box, "touch a") and not works(box, f"touch {box.place('in')}/a")
    assert (tmp_path / "out/copy").exists()


@pytest.mark.parametrize("sandboxed", [True, False])
def test_the_environment_is_built_not_inherited(make, monkeypatch, sandboxed):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with make(sandboxed=sandboxed, env={"EXTRA": "1"}) as box:
        output = box.run("env", timeout=20).output
    assert "made-up-key" not in output
    assert {"TZ=Asia/Tokyo", "EXTRA=1", f"HOME={box.home}"} <= set(output.splitlines())


@linux
def test_commands_have_a_name_and_no_privilege(box):
    assert works(box, "[ $(id -u) != 0 ] && [ $(whoami) = agent ] && grep -q 'CapEff:.0*$' /proc/self/status")
    assert not works(box, "test -w /usr/bin || test -w / || test -w /proc/sys/kernel/core_pattern")


@linux
def test_private_files_are_found_for_masking(tmp_path):
    put(tmp_path / "etc/open/public")
    put(tmp_path / "etc/open/secret").chmod(0o640)
    put(tmp_path / "etc/closed/key").parent.chmod(0o700)
    assert {path.name for path in bubblewrap._private_files(tmp_path / "etc")} == {"secret", "closed"}


def test_toolchains_come_along_without_their_neighbours(make, home):
    put(home / ".pyenv/shims/shim", '#!/bin/sh\nexec "$PYENV_ROOT/versions/1/tool"\n')
    put(home / ".pyenv/versions/1/tool")
    put(home / ".cargo/bin/rustup", '#!/bin/sh\nexec "$RUSTUP_HOME/tool"\n'), put(home / ".rustup/tool")
    put(home / ".nvm/versions/node/v1/lib/cli"), (home / ".nvm/versions/node/v1/bin").mkdir()
    (home / ".nvm/versions/node/v1/bin/npm").symlink_to("../lib/cli")
    (home / ".nvm/current").symlink_to("versions/node/v1")
    put(home / ".local/bin/plain"), put(home / ".local/lib/thing"), put(home / "project/tool")
    (home / ".local/bin/linked").symlink_to(home / "project/tool")
    secrets = [put(home / name) for name in (".cargo/credentials.toml", ".local/share/key", "project/.env", ".netrc")]
    folders = (home / name for name in (".pyenv/shims", ".cargo/bin", ".nvm/current/bin", ".local/bin"))
    with make(path=on_path(*folders)) as box:
        assert box.run("shim; rustup; npm; plain; linked", timeout=20).output == "ran\n" * 5
        assert not works(box, f"touch {home}/.local/bin/new")
        assert not any(works(box, f"cat {secret}") for secret in secrets)


def test_a_broad_path_exposes_nothing(make, home, tmp_path, monkeypatch):
    secret = put(home / "secret")
    put(home / "bin/tool"), put(home / "lib/thing")
    (home / "bin/up").symlink_to(home)
    monkeypatch.chdir(home)
    with make(path=on_path("", ".", "bin", home, home / "bin", home / "bin/..", tmp_path, "/tmp", "/")) as box:
        assert works(box, "tool")
        assert not works(box, f"cat {secret}")


def test_of_a_hidden_checkout_only_its_venv_shows(make, tmp_path):
    checkout = tmp_path / "tools/checkout"
    secrets = [put(checkout / ".env"), put(checkout / "bin/script"), put(tmp_path / "tools/data/db")]
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", checkout / ".venv"], check=True)
    path = on_path(checkout / ".venv/bin", checkout / "bin", tmp_path / "tools")
    with make(path=path, hidden=(checkout, tmp_path / "tools/data")) as box:
        assert box.run("python -c 'import sys; print(sys.prefix)'", timeout=20).output == f"{checkout}/.venv\n"
        assert not any(works(box, f"cat {secret}") for secret in secrets)


def test_a_socket_in_a_shown_folder_cannot_be_reached(make):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/s")
        listener.listen()
        put(Path(folder, "tool"))
        with make(path=on_path(folder)) as box:
            assert works(box, "tool")
            script = f"import socket; socket.socket(socket.AF_UNIX).connect('{folder}/s')"
            assert "Errno" in box.run([str(PYTHON), "-Ic", script], timeout=20).output


def test_mirror_settings_carry_in_without_credentials(make, home, monkeypatch):
    certificate = put(home / "certs/ca.pem", "certificate")
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:SEC@RET@env.test/simple?token=SECRET")
    put(home / ".config/pip/pip.conf", f"[global]\nindex_url = https://SECRET@pip.test/\ncert = {certificate}\n")
    put(home / ".npmrc", "@corp:registry = https://npm.test/\n//npm.test/:_authToken=SECRET\n")
    put(home / ".config/uv/uv.toml", '[[index]]\nurl = "https://a:SECRET@uv.test/"\ndefault = true\n')
    put(home / ".cargo/config.toml", '[registries.corp]\nindex = "sparse+https://cargo.test/"\ntoken = "SECRET"\n')
    with make() as box:
        text = box.run("env; find ~ -type f -exec cat {} +", timeout=20).output
        assert "SEC" not in text and "RET@" not in text
        assert all(f"https://{name}.test/" in text for name in ("env", "pip", "npm", "uv", "cargo"))
        assert box.read(str(certificate)) == b"certificate"
        cargo = tomllib.loads(box.read(f"{box.home}/.cargo/config.toml").decode())
        assert cargo == {"registries": {"corp": {"index": "sparse+https://cargo.test/"}}}


def test_a_seatbelt_profile_quotes_paths_and_denies_last(tmp_path):
    layout = lay_out(SandboxConfig(tmp_path / 'a") (allow default) \\', tmp_path / "scratch", ""))
    view = View(shown={Path("/opt"), Path("/opt/repo/.venv")}, hidden={Path("/opt/repo")})
    rules = seatbelt.profile(layout, view, Path("/src/executor"), [8080]).splitlines()
    quoted = f'{tmp_path}/a\\") (allow default) \\\\'
    order = [
        '(allow file-read* (subpath "/opt"))',
        '(deny file-read* (subpath "/opt/repo"))',
        '(allow file-read* (subpath "/opt/repo/.venv"))',
        f'(allow file-write* (subpath "{quoted}"))',
        f'(deny file-write* (subpath "{quoted}/.git"))',
        '(allow network-outbound (remote ip "localhost:8080"))',
    ]
    assert [rule for rule in rules if rule in order] == order


@pytest.mark.parametrize("shown", [False, True], ids=["hidden folder", "shown folder"])
def test_a_named_socket_is_reached_by_its_own_path_and_its_neighbour_is_not(make, shown):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(f"{folder}/named", family=socket.AF_UNIX),
        socket.create_server(f"{folder}/other", family=socket.AF_UNIX),
    ):
        Path(folder, "link").symlink_to("named")
        put(Path(folder, "tool"))
        connect = f"{PYTHON} -Ic 'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])' {folder}"
        for _ in range(2):  # the second finds the mount points of the first
            with make(sockets=(Path(folder, "link"),), path=on_path(*[folder] * shown)) as box:
                assert works(box, f"{connect}/link")
                assert not works(box, f"{connect}/other")
                assert works(box, f"cat {folder}/tool") == shown


def test_a_missing_socket_is_a_user_error(make, tmp_path):
    for path in (tmp_path / "gone", put(tmp_path / "file")):
        with pytest.raises(UserError, match=f"no unix socket at {path}"), make(sockets=(path,)):
            pass
