"""Signing in: a link that works once becomes a device that stays signed in."""

import hashlib
import io
import secrets
from datetime import timedelta
from pathlib import Path

import segno
from django.conf import settings
from django.db import transaction
from django.utils import timezone

from agentdesk.harness.errors import Problem

from .models import Device, Link

LINK_MINUTES = 30
LOOPBACK_FOR = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}  # a wildcard is no address to open


def announce(host: str, port: int) -> str:
    """Records where the dashboard is served, and returns an invitation to it."""
    host = LOOPBACK_FOR.get(host, host)
    address_file().write_text(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    return invitation(new_link())


def address_file() -> Path:
    return settings.HOME / "private" / "address"


def new_link() -> str:
    if not address_file().exists():
        raise Problem("The dashboard has not been started yet. Run `agentdesk serve`, which prints a link.")
    return f"{address_file().read_text()}/pair/{new_token()}"


def invitation(link: str) -> str:
    code = io.StringIO()
    segno.make_qr(link, error="L").terminal(code, compact=True, border=2)
    return f"Open this link to sign in. It works once, within {LINK_MINUTES} minutes.\n\n{link}\n\n{code.getvalue()}"


def new_token() -> str:
    token, now = secrets.token_urlsafe(24), timezone.now()
    Link.objects.filter(expires__lte=now).delete()
    Link.objects.create(digest=digest(token), expires=now + timedelta(minutes=LINK_MINUTES))
    return token


@transaction.atomic
def redeem(token: str, name: str) -> str | None:
    """The secret of a new device, if the token is good."""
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
