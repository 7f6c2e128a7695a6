"""Signs devices in. A link that works once is exchanged for a secret that the device keeps."""

import hashlib
import io
import secrets
from datetime import timedelta
from urllib.parse import urlsplit

import segno
from django.db import transaction
from django.utils import timezone

from agentdesk.harness.errors import UserError
from runs.models import Device, Link

from . import address

LINK_MINUTES = 30
ONLY_HERE = """That address works only on this machine. For a phone, do one of these:
  - Over HTTPS: run `tailscale serve --bg {port}`, then `agentdesk pair --url` with the address that it prints.
  - On a network that you trust: start again with `agentdesk serve --host 0.0.0.0`."""


def announce(host: str, port: int) -> str:
    """Records where the dashboard is served, and returns an invitation to it."""
    local = address.listen_on(host, port)
    if address.best() == local:
        return invitation(new_link())
    return f"On this machine, sign in at\n\n{local}/pair/{new_token()}\n\nOn another device:\n{invitation(new_link())}"


def new_link(base: str = "") -> str:
    if not (base := base or address.best()):
        raise UserError("The dashboard has not been started yet. Run `agentdesk serve`, which prints a link.")
    return f"{base}/pair/{new_token()}"


def qr(link: str) -> segno.QRCode:
    return segno.make_qr(link, error="L")


def invitation(link: str) -> str:
    text = io.StringIO()
    text.write(f"Open this link to sign in. It works once, within {LINK_MINUTES} minutes.\n\n{link}\n\n")
    qr(link).terminal(text, compact=True, border=2)
    if address.is_loopback(link):
        text.write(f"\n{ONLY_HERE.format(port=urlsplit(link).port or 80)}\n")
    return text.getvalue()


def new_token() -> str:
    token, now = secrets.token_urlsafe(24), timezone.now()
    Link.objects.filter(expires__lte=now).delete()
    Link.objects.create(digest=digest(token), expires=now + timedelta(minutes=LINK_MINUTES))
    return token


@transaction.atomic
def redeem(token: str, name: str) -> str | None:
    """Uses up a token and returns the secret of a new device, or None if the token is not valid."""
    used, _ = Link.objects.filter(digest=digest(token), expires__gt=timezone.now()).delete()
    if not used:
        return None
    secret = secrets.token_urlsafe(32)
    Device.objects.create(digest=digest(secret), name=name[:300], seen=timezone.now())
    return secret


def find_device(secret: str) -> Device | None:
    return Device.objects.filter(digest=digest(secret)).first()


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
