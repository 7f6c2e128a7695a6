"""A mirror's login reaches setup's downloads, and nothing in the sandbox."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from agentdesk.harness.sandbox import Network, run_setup
from agentdesk.harness.sandbox.logins import Login, Logins, basic
from support import registry

TOOLCHAINS = Path(os.environ.get("TEST_TOOLCHAINS") or Path.home() / ".cache/agentdesk-tests")
PATH = os.pathsep.join([str(TOOLCHAINS / "uv/bin"), os.defpath, os.environ["PATH"]])
PASSWORD = "made-up-s3cret"
BASIC = basic("me", PASSWORD)
PIP = "python3 -m pip install --no-cache-dir --retries 0 --target lib greeter"
UV = "uv pip install --no-cache --python python3 --target lib greeter"
NPM = "npm install --no-audit --fetch-retries 0 --cache $(mktemp -d) greeter"
CASES = {
    "pip": (PIP, BASIC, {".config/pip/pip.conf": "[global]\nindex-url = {with_login}/simple\n"}),
    "netrc": (
        PIP,
        BASIC,
        {
            ".config/pip/pip.conf": "[global]\nindex-url = {url}/simple\n",
            ".netrc": "machine 127.0.0.1 login me password {password}\n",
        },
    ),
    "uv": (UV, BASIC, {".config/uv/uv.toml": '[[index]]\nname = "our-own"\nurl = "{url}/simple"\ndefault = true\n'}),
    "npm": (NPM, f"Bearer {PASSWORD}", {".npmrc": "registry={url}/\n//{host}/:_authToken=${{TOKEN}}\n"}),
}
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only on Linux does the proxy carry loopback")


@pytest.fixture(params=["http", "https"])
def mirror(request, tmp_path, monkeypatch):
    own = Logins([Login("127.0.0.1", 0, True, "", "")])
    (certificate := tmp_path / "mirror.pem").write_bytes(own.bundle())
    for name in ("PIP_CERT", "SSL_CERT_FILE", "npm_config_cafile"):
        monkeypatch.setenv(name, str(certificate))
    with registry.serving(own.to_setup if request.param == "https" else None) as server:
        yield server


@pytest.mark.parametrize(("command", "header", "files"), CASES.values(), ids=CASES)
def test_only_setup_downloads_with_the_login(make, mirror, home, tmp_path, monkeypatch, command, header, files):
    if not shutil.which(command.split()[0], path=PATH):
        pytest.skip("the package manager is not installed")
    mirror.login, with_login = header, mirror.url.replace("//", f"//me:{PASSWORD}@")
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(
            text.format(url=mirror.url, host=mirror.host, with_login=with_login, password=PASSWORD)
        )
    monkeypatch.setenv("TOKEN", PASSWORD)
    if command == UV:
        monkeypatch.setenv("UV_INDEX_OUR_OWN_USERNAME", "me")
        monkeypatch.setenv("UV_INDEX_OUR_OWN_PASSWORD", PASSWORD)
    with make(Network(), path=PATH) as box:
        setup = run_setup(box, f"env >env; cp -r ~ home; {command}", 90)
        assert setup.exit_code == 0, setup.output
        later = box.run(f"mkdir later; cd later; echo {{}} >package.json; {command}", timeout=90)
        assert later.exit_code and mirror.refused
        assert run_setup(box, f"cd later; {command}", 90, with_logins=False).exit_code
    left = [path for name in ("workspace", "scratch") for path in (tmp_path / name).rglob("*") if path.is_file()]
    everything = b"".join(map(Path.read_bytes, left)) + (setup.output + later.output).encode()
    assert PASSWORD.encode() not in everything and BASIC.split()[1].encode() not in everything


def test_a_login_is_only_for_reading_from_its_own_mirror():
    logins = Logins([Login("a.test", 443, True, path, path) for path in ("/one/", "/two/")], active=True)
    assert logins.header("GET", "a.test", 443, "/two/x", True) == "/two/"
    assert not logins.header("PUT", "a.test", 443, "/two/x", True)
    assert not logins.header("GET", "a.test", 443, "/two/x", False)
    assert not logins.header("GET", "a.test", 444, "/two/x", True)
    assert not logins.header("GET", "b.test", 443, "/two/x", True)


def test_a_mirror_with_an_unknown_certificate_gets_no_login(make, monkeypatch):
    with registry.serving(Logins([Login("127.0.0.1", 0, True, "", "")]).to_setup) as mirror:
        monkeypatch.setenv("PIP_INDEX_URL", f"https://me:{PASSWORD}@{mirror.host}/simple")
        with make(Network()) as box:
            fetch = f"import urllib.request as r; r.urlopen('{mirror.url}/simple/greeter/')"
            assert "certificate verify failed" in run_setup(box, f'python3 -c "{fetch}"', 20).output
        assert not mirror.fetched
