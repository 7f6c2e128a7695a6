import json
import re
import stat
from io import StringIO

import pytest
from django.core.cache import cache
from django.core.management import call_command
from django.test import Client

from agentdesk.harness.errors import UserError
from runs.access import address, pairing
from runs.models import Device
from runs.models.notify import Channel, Hours
from runs.projects import provider
from support.listener import TOKEN, listening

PAGE = "/settings/notifications"


@pytest.fixture(autouse=True)
def no_earlier_failures():
    cache.clear()


@pytest.mark.parametrize(
    ("url", "origin", "headers"),
    [
        ("none", "https://dash.tail1.ts.net", {"host": "dash.tail1.ts.net", "x-forwarded-proto": "https"}),
        ("HTTPS://Dash.example:443/", "https://dash.example", {"host": "dash.example"}),
        ("https://d.example:8443", "https://d.example:8443", {"host": "127.0.0.1:1", "x-forwarded-proto": "https"}),
    ],
)
def test_behind_a_proxy_cookies_are_secure_and_only_our_origin_posts(stranger, settings, url, origin, headers):
    pairing.announce("127.0.0.1", 1)
    call_command("pair", "--json", "--url", url, stdout=(printed := StringIO()))
    phone = Client(enforce_csrf_checks=True, headers=headers)
    phone.get("/pair/" + json.loads(printed.getvalue())["link"].rpartition("/")[2])
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', phone.get("/settings/devices").text)[1]
    assert [cookie["secure"] for cookie in phone.cookies.values()] == [True, True]
    form = {"pair": "", "csrfmiddlewaretoken": token}
    assert f"{origin}/pair/" in phone.post("/settings/devices", form, headers={"origin": origin}).text
    for other in ("https://other.example", "https://other.tail1.ts.net", "null"):
        assert phone.post("/settings/devices", form, headers={"origin": other}).status_code == 403
    for name in ("other.example", "dash.ts.net.other.example", "notts.net"):
        assert phone.get("/", headers={"host": name, "x-forwarded-host": "localhost"}).status_code == 400


@pytest.mark.parametrize("typed", ["dash.example", "ftp://a", "https://a/b", "https://u@a", "https://a:x", "http://["])
def test_a_bad_address_is_refused_and_the_old_one_kept(stranger, typed):
    address.remember("https://dash.example")
    with pytest.raises(UserError):
        address.remember(typed)
    assert address.external() == "https://dash.example"


def test_serve_explains_loopback_and_then_offers_the_remembered_address_too(stranger):
    assert "tailscale serve --bg 81" in pairing.announce("127.0.0.1", 81)
    address.remember("https://dash.example")
    bases = re.findall(r"(\S+)/pair/", pairing.announce("127.0.0.1", 81))
    assert bases == ["http://127.0.0.1:81", "https://dash.example"]


@pytest.mark.parametrize("agent", ["TelegramBot (like TwitterBot)", "WhatsApp/2", "Slackbot-LinkExpanding 1.0"])
def test_a_preview_leaves_the_link_for_a_plain_get(stranger, agent):
    link = f"/pair/{pairing.new_token()}"
    assert "Sign in here" in Client().get(link, headers={"user-agent": agent}).text
    assert Client().get(link, headers={"sec-purpose": "prefetch"}).status_code == 200
    assert stranger.get(link, headers={"user-agent": "curl/8.5.0"}).status_code == 302


def test_a_pasted_link_signs_in(stranger):
    stranger.post("/pair/pasted", {"link": f" https://dash.example/pair/{pairing.new_token()} "})
    assert stranger.get("/settings").status_code == 200


def test_revoking_a_device_signs_it_out_and_ends_its_push(user, stranger):
    stranger.get(f"/pair/{pairing.new_token()}", headers={"user-agent": "Mozilla (iPhone) Safari"})
    with listening() as browser:
        stranger.post(PAGE, {"subscription": browser.subscription})
    assert "Push to Safari on iPhone" in user.get(PAGE).text
    user.post(f"/settings/devices/{Device.objects.latest('pk').pk}/revoke")
    assert (stranger.get("/").status_code, Channel.objects.count()) == (403, 0)


def test_a_key_is_kept_in_a_private_file_and_the_environment_wins(user, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-made-up-for-tests")
    user.post("/settings/key", {"key": " sk-ant-made-up-typed\n"})
    assert provider.api_key() == "sk-ant-made-up-for-tests"
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    refused = user.post("/settings/key", {"key": "sk-ant-made-up two"})
    assert (refused.status_code, provider.api_key()) == (422, "sk-ant-made-up-typed")
    assert "made-up" not in refused.text + user.get("/settings/key").text
    assert stat.S_IMODE(provider.key_file().stat().st_mode) == 0o600


@pytest.mark.parametrize("form", [{"url": f"nope://{TOKEN}"}, {"url": ""}, {"subscription": "[]"}, {"morning": "x"}])
def test_bad_notification_settings_are_refused_without_being_quoted(user, form):
    refused = user.post(PAGE, form)
    assert (refused.status_code, TOKEN in refused.text, Channel.objects.count()) == (422, False, 0)


def test_quiet_hours_are_saved(user):
    user.post(PAGE, {"quiet": "on", "quiet_from": "22:30", "morning": "06:00"})
    assert (Hours.load().quiet, Hours.load().digest, Hours.load().quiet_from.minute) == (True, False, 30)


def test_the_first_steps_can_be_dismissed(user):
    assert "Pair your phone" in user.get("/").text
    user.post("/welcome/dismiss")
    assert "Pair your phone" not in user.get("/").text
