import gzip
import json
import re
import subprocess
import sys
from datetime import timedelta
from io import StringIO

import pytest
from django.core.cache import cache
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from runs.access import pairing
from runs.models import Device, Link
from runs.urls import urlpatterns
from runs.views.public import MAX_BAD_LINKS
from support.app import App


@pytest.fixture(autouse=True)
def no_earlier_failures():
    cache.clear()


def test_every_route_but_three_needs_sign_in(stranger):
    routes = {"/" + re.sub(r"<.*?>", "1", str(route.pattern)) for route in urlpatterns}
    for method in (stranger.get, stranger.post):
        reached = {route for route in routes if "<h1>Sign in</h1>" not in method(route).text}
        assert reached == {"/healthz", "/pair/1", "/static/1"}


def test_a_link_signs_in_once_and_no_secret_is_stored(stranger, settings):
    token = pairing.new_token()
    assert token not in str(list(Link.objects.values()))
    assert stranger.head(f"/pair/{token}").status_code == 405
    cookie = stranger.get(f"/pair/{token}").cookies[settings.DEVICE_COOKIE_NAME]
    assert (cookie["httponly"], cookie["samesite"]) == (True, "Lax")
    assert cookie.value not in str(list(Device.objects.values()))
    assert stranger.get("/").status_code == 200
    assert Client().get(f"/pair/{token}").status_code == 403


def test_a_link_expires(stranger):
    token = pairing.new_token()
    Link.objects.update(expires=timezone.now())
    assert "has expired" in stranger.get(f"/pair/{token}").text


def test_bad_links_are_rate_limited_and_the_good_one_is_not_used_up(stranger):
    token = pairing.new_token()
    assert {stranger.get("/pair/wrong").status_code for _ in range(MAX_BAD_LINKS)} == {403}
    assert stranger.get(f"/pair/{token}").status_code == 429
    cache.clear()
    assert stranger.get(f"/pair/{token}").status_code == 302


def test_use_renews_the_cookie_and_revoking_signs_out(user, settings):
    Device.objects.update(seen=timezone.now() - timedelta(days=1))
    assert settings.DEVICE_COOKIE_NAME in user.get("/").cookies
    Device.objects.all().delete()
    assert user.get("/").status_code == 403


def test_pair_links_to_the_address_that_was_announced(stranger):
    assert re.search(r"(?m)^http://\[::1\]:81/pair/[\w-]+$", pairing.announce("::", 81))
    call_command("pair", "--json", stdout=(printed := StringIO()))
    link = json.loads(printed.getvalue())["link"]
    assert stranger.get(link.removeprefix("http://[::1]:81")).status_code == 302


@pytest.mark.parametrize(
    ("host", "status"),
    [("localhost:1", 200), ("192.0.2.7:1", 200), ("[::1]:1", 200), ("other.example", 400), ("a b", 400)],
)
def test_only_addresses_and_our_own_names_are_answered(user, host, status):
    assert user.get("/", headers={"host": host}).status_code == status


def test_a_post_needs_the_token_and_our_origin(user, run):
    user.handler.enforce_csrf_checks = True
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', user.get(f"/runs/{run.pk}").text)[1]
    url, data = f"/runs/{run.pk}/reply", {"text": "Hi", "csrfmiddlewaretoken": token}
    assert user.post(url, {"text": "Hi"}).status_code == 403
    assert user.post(url, data, headers={"origin": "http://testserver:81"}).status_code == 403
    assert not run.inbox.exists()
    assert user.post(url, data).status_code == 302


def test_the_first_load_is_small_and_all_ours(user):
    def fetch(url):
        return user.get(url, headers={"accept-encoding": "gzip"})

    page = fetch("/")
    assert "default-src 'none'" in page["Content-Security-Policy"]
    assert "unsafe" not in page["Content-Security-Policy"]
    urls = set(re.findall(r'(?:src|<link [^>]*href)="(.*?)"', gzip.decompress(page.content).decode()))
    assert [fetch(url).status_code for url in urls if url.startswith("/static/")] == [200] * len(urls)
    assert len(page.content) + sum(len(fetch(url).content) for url in urls) < 100_000


def test_data_folders_share_no_cookie_and_the_web_process_has_no_model_sdk(tmp_path, settings):
    program = (
        "import sys, agentdesk.asgi, runs.urls, runs.execution.jobs, agentdesk.settings as s;"
        "print(s.DEVICE_COOKIE_NAME, 'anthropic' in sys.modules)"
    )
    name, has_sdk = subprocess.check_output([sys.executable, "-c", program], env=App(tmp_path).env, text=True).split()
    assert name != settings.DEVICE_COOKIE_NAME
    assert has_sdk == "False"
