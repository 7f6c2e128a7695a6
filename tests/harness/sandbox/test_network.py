import shutil
import socket
import sys

import pytest

from agentdesk.harness.errors import UserError
from agentdesk.harness.sandbox import Network, proxy
from agentdesk.harness.sandbox.logins import Logins
from agentdesk.harness.sandbox.network import Refused, Rule, is_public
from agentdesk.harness.sandbox.view import PYTHON

PUBLIC = "203.0.113.7"
LOCAL = (
    "127.9.9.9 0.0.0.0 10.1.1.1 172.31.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255 "
    ":: ::1 fe80::1%lo fd00::1 ff02::1 ::ffff:127.0.0.1 64:ff9b::10.0.0.1 2002:7f00:1:: ::127.0.0.1"
)


def test_local_addresses_are_known_in_every_form():
    assert not any(map(is_public, LOCAL.split()))
    assert all(map(is_public, [PUBLIC, "198.18.0.1", "172.32.0.1", "2001:db8::1", f"64:ff9b::{PUBLIC}"]))


@pytest.mark.parametrize(
    ("entry", "host", "port", "covered"),
    [
        ("A.test.", "a.test", 443, True),
        ("a.test", "b.a.test", 443, False),
        ("*.a.test", "c.b.a.test", 443, True),
        ("*.a.test", "nota.test", 443, False),
        ("a.test:8080", "a.test", 443, False),
        ("[0::1]:80", "::1", 80, True),
        ("::1", "::1", 80, True),
    ],
)
def test_an_entry_covers_what_it_names(entry, host, port, covered):
    assert Rule.parse(entry).covers(host, port) == covered


@pytest.mark.parametrize("entry", ["", "*", "https://a.test/", "a b", "a.test:0", "a.test:99999", "a..test"])
def test_a_malformed_entry_is_a_user_error(entry):
    with pytest.raises(UserError, match="not a host to allow"):
        Network([entry])


def test_only_an_explicit_entry_leads_to_a_local_address():
    network = Network(["named.test", "*.wild.test"], learned=["old.test"])
    with network.learning() as seen:
        assert network.admit("new.test", 443, ["10.0.0.1", PUBLIC]) == [PUBLIC]
        assert network.admit("named.test", 443, ["10.0.0.1"]) == ["10.0.0.1"]
        with pytest.raises(Refused):
            network.admit("inner.test", 443, ["10.0.0.1"])
    assert seen == {"new.test"}
    for host in ("new.test", "old.test", "a.wild.test"):
        assert network.admit(host, 443, [PUBLIC]) == [PUBLIC]
        with pytest.raises(Refused, match="local address"):
            network.admit(host, 443, ["10.0.0.1"])
    with pytest.raises(Refused, match="allowlist"):
        network.admit("later.test", 443, [PUBLIC])


def test_no_proxy_matches_domains_ports_and_ranges():
    setting = ".a.test, b.test:8080,10.0.0.0/8"
    assert all(proxy.bypasses(setting, host, 8080) for host in ("a.test", "x.a.test", "b.test", "10.2.3.4"))
    assert not any(proxy.bypasses(setting, host, 80) for host in ("xa.test", "b.test", PUBLIC))


@pytest.fixture
def lookups(monkeypatch):
    """Every name leads to the loopback, and each look-up is noted."""
    names = []
    monkeypatch.setattr(proxy, "resolve", lambda host, port: names.append(host) or ["127.0.0.1"])
    return names


@pytest.fixture
def ask():
    def ask(network, request):
        listener, running = socket.create_server(("127.0.0.1", 0)), proxy.Proxy(network, Logins())
        running.serve(listener, {})
        try:
            with socket.create_connection(listener.getsockname(), 20) as client, client.makefile("rb") as reply:
                client.sendall(request.encode())
                return reply.read().decode()
        finally:
            running.close()

    return ask


def test_a_refusal_names_the_host_and_looks_nothing_up(ask, lookups):
    reply = ask(network := Network(), "CONNECT leak.test:443 HTTP/1.1\r\n\r\n")
    assert reply.startswith("HTTP/1.1 403 The agentdesk sandbox refused leak.test:443: it is not on")
    assert (lookups, network.take_refused(), network.take_refused(), network.used) == ([], ["leak.test"], [], set())


def test_a_tunnel_goes_to_the_address_that_was_checked(ask, lookups, server):
    network = Network(["a.test"])
    assert ask(network, f"CONNECT a.test:{server.port} HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n").endswith("served")
    assert (lookups, network.used) == (["a.test"], {"a.test"})


def test_learning_does_not_open_the_loopback(ask, server):
    with (network := Network()).learning():
        for host in ("127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"):
            assert " 403 " in ask(network, f"GET http://{host}:{server.port}/ HTTP/1.1\r\n\r\n")
    assert server.seen == []


def test_plain_http_carries_its_body_and_the_checked_host(ask, lookups, server):
    request = f"POST http://a.test:{server.port}/p?q HTTP/1.1\r\nHost: other.test\r\nContent-Length: 2\r\n\r\nhi"
    assert ask(Network(["a.test"]), request).endswith("served")
    [(line, headers, body)] = server.seen
    assert (line, headers["Host"], body) == ("POST /p?q HTTP/1.1", f"a.test:{server.port}", b"hi")


@pytest.mark.parametrize("line", ["", "nonsense", "GET / HTTP/1.1", "CONNECT a.test:x HTTP/1.1"])
def test_a_malformed_request_gets_a_400(ask, line):
    assert ask(Network(), f"{line}\r\n\r\n").startswith("HTTP/1.1 400")


@pytest.mark.parametrize(
    "headers",
    ["A: b\rHost: b.test", "A b: c", "Content-Length: 1\r\nContent-Length: 2", "Content-Length: -1", "A: \0"],
)
def test_ambiguous_headers_are_not_passed_on(ask, lookups, server, headers):
    reply = ask(Network(["a.test"]), f"POST http://a.test:{server.port}/ HTTP/1.1\r\n{headers}\r\n\r\n")
    assert reply.startswith("HTTP/1.1 400")
    assert (lookups, server.seen) == ([], [])


@pytest.mark.parametrize("length", ["", "Content-Length: 5\r\n"])
def test_a_chunked_body_is_not_passed_to_the_users_proxy(ask, lookups, server, monkeypatch, length):
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{server.port}")
    request = f"POST http://a.test/ HTTP/1.1\r\n{length}Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n"
    assert ask(Network(["a.test"]), request).startswith("HTTP/1.1 400")
    assert server.seen == []


def test_a_request_keeps_its_http_version(ask, lookups, server):
    assert ask(Network(["a.test"]), f"GET http://a.test:{server.port}/ HTTP/1.0\r\n\r\n").endswith("served")
    assert server.seen[0][0] == "GET / HTTP/1.0"


def test_requests_chain_through_the_users_proxy_and_are_still_filtered(ask, lookups, server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://me:p%40ss@127.0.0.1:{server.port}")
    assert ask(Network(["a.test"]), "CONNECT a.test:443 HTTP/1.1\r\n\r\n").endswith("served")
    assert " 403 " in ask(Network(["a.test"]), f"CONNECT 127.0.0.1:{server.port} HTTP/1.1\r\n\r\n")
    [(line, headers, _)] = server.seen
    assert (line, headers["Proxy-Authorization"]) == ("CONNECT a.test:443 HTTP/1.1", "Basic bWU6cEBzcw==")


def test_a_second_request_cannot_be_smuggled_to_the_users_proxy(ask, lookups, server, monkeypatch):
    def keep_alive(handler):
        handler.server.seen.append(handler.requestline)
        handler.connection.settimeout(0.2)
        handler.close_connection = False

    monkeypatch.setattr(server.RequestHandlerClass, "do_GET", keep_alive)
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{server.port}")
    ask(Network(["a.test"]), "GET http://a.test/ HTTP/1.1\r\n\r\nGET http://b.test/ HTTP/1.1\r\n\r\n")
    assert server.seen == ["GET http://a.test/ HTTP/1.1"]


def fetch(sandbox, url):
    script = f"import urllib.request as web; print(web.urlopen({url!r}).read().decode())"
    return sandbox.run([str(PYTHON), "-Ic", script], timeout=20).output


def test_from_inside_the_proxy_is_the_only_way_out(make, lookups, server):
    with make(network := Network()) as box:
        assert "Errno" in fetch(box, f"http://127.0.0.1:{server.port}/")
        assert "403: The agentdesk sandbox refused a.test" in fetch(box, f"http://a.test:{server.port}/")
        network.allow("a.test")
        assert fetch(box, f"http://a.test:{server.port}/") == "served\n"
    assert len(server.seen) == 1


def test_a_mirror_on_the_hosts_loopback_works(make, server, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", url := f"http://127.0.0.1:{server.port}/simple")
    with make(Network()) as box:
        assert fetch(box, url) == "served\n"
    with make(None) as box:
        assert "Errno" in fetch(box, url)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a private loopback")
def test_a_server_started_in_one_call_answers_in_the_next(make, server, until):
    with make(Network()) as box:
        box.write("page", b"inside")
        box.run(f"{PYTHON} -Im http.server -b 127.0.0.1 {server.port} &", timeout=20)
        until(lambda: fetch(box, f"http://localhost:{server.port}/page") == "inside\n")


@pytest.mark.skipif(not shutil.which("chromium", path="/usr/bin"), reason="Chromium is not installed")
def test_only_what_a_page_asks_for_counts_as_refused_in_chromium(make):
    with make(network := Network()) as box:
        box.write("page.html", b'<img src="https://images.test/a.png">')
        browser = "chromium --headless --no-sandbox --disable-gpu --remote-debugging-port=0 page.html"
        box.run(f"timeout 8 {browser}", timeout=60)
    assert network.take_refused() == ["images.test"]
