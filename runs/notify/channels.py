"""Apprise URLs and Web Push. Both libraries are slow to import, so each is imported where it is used."""

import base64
import json
import re
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction

from agentdesk.harness.errors import UserError
from agentdesk.paths import kept_secret, write_private
from runs.access import address
from runs.models import Device
from runs.models.notify import Channel, Hours, Notice

from .outbox import QUESTION

MAX_CHANNELS = 20  # Apprise URLs; push subscriptions do not count
MAX_SUBSCRIPTION = 4000  # characters
PUSH_TIMEOUT_S = 10
PUSH_KEPT_S = 12 * 3600  # by the push service, for a phone that is off
CONTACT = "mailto:agentdesk@example.com"  # push services demand one, and the user's is none of their business
GONE = (404, 410)
KEY_BYTES = 31  # so that any value is below the order of the curve


class Unsubscribed(UserError):
    """The push subscription is gone, so no later try can succeed."""


def add_url(url: str) -> None:
    from apprise import Apprise

    if not (url.isprintable() and (service := Apprise.instantiate(url))):
        raise UserError("Apprise does not know that URL. It looks like ntfys://ntfy.sh/TOPIC or tgram://TOKEN/CHAT.")
    files = [channel.url_file for channel in Channel.objects.filter(device=None)]
    if any(file.exists() and file.read_text() == url for file in files):
        raise UserError("That URL is already in the list.")
    if len(files) >= MAX_CHANNELS:
        raise UserError(f"There are already {MAX_CHANNELS} URLs. Remove one first.")
    with transaction.atomic():
        # Apprise's own masking shows ntfy's topic, which is all that protects it.
        channel = Channel.objects.create(label=f"{service.service_name} ({url.partition(':')[0][:20]}://••••)")
        write_private(channel.url_file, url)
        Hours.objects.get_or_create(pk=1)


def subscribe(device: Device, text: str) -> None:
    """Takes the JSON of a browser's PushSubscription."""
    try:
        given = json.loads(text[:MAX_SUBSCRIPTION])
        endpoint, keys = given["endpoint"], {name: given["keys"][name] for name in ("p256dh", "auth")}
        parts, sizes = urlsplit(endpoint), [len(base64.urlsafe_b64decode(key + "==")) for key in keys.values()]
        is_private = parts.scheme == "https" or (parts.scheme, parts.hostname) == ("http", "127.0.0.1")
        if not (is_private and parts.hostname and endpoint.isprintable() and sizes == [65, 16]):
            raise ValueError
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise UserError("The browser gave a push subscription that cannot be used. Reload and try again.") from None
    with transaction.atomic():
        # A browser that was paired twice would otherwise get everything twice.
        Channel.objects.filter(subscription__endpoint=endpoint).exclude(device=device).delete()
        values = {"label": f"Push to {device.label}", "subscription": {"endpoint": endpoint, "keys": keys}, "error": ""}
        Channel.objects.update_or_create(device=device, defaults=values)
        Hours.objects.get_or_create(pk=1)


def remove(channel: Channel) -> None:
    channel.url_file.unlink(missing_ok=True)
    channel.delete()


def push_key() -> Any:
    from cryptography.hazmat.primitives.asymmetric import ec

    seed = base64.urlsafe_b64decode(kept_secret(settings.HOME / "private" / "vapid-key") + "==")
    return ec.derive_private_key(int.from_bytes(seed[:KEY_BYTES]) + 1, ec.SECP256R1())


def public_push_key() -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    point = push_key().public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return base64.urlsafe_b64encode(point).decode().rstrip("=")


def send(notice: Notice) -> None:
    """Raises UserError with our own message, since a library's would quote the secret URL."""
    try:
        (push if notice.channel.device_id else apprise)(notice)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"It could not be sent ({type(error).__name__}).") from None


def refusal(status: object) -> UserError:
    return UserError(f"The service answered with status {status}." if status else "The service did not take it.")


def apprise(notice: Notice) -> None:
    from apprise import Apprise, LogCapture, NotifyFormat

    if not notice.channel.url_file.exists():
        raise UserError("Its URL is not in this data folder. Remove it, and add it again.")
    services, base = Apprise(Apprise.instantiate(notice.channel.url_file.read_text())), address.best()
    body = f"{notice.body}\n{base}{notice.path}" if base else notice.body
    with LogCapture() as log:  # type: ignore[no-untyped-call]
        if not services.notify(body, notice.title, body_format=NotifyFormat.TEXT):
            status = re.search(r"\berror=(\d{3})\b", log.getvalue())
            raise refusal(status and status[1])


def push(notice: Notice) -> None:
    from py_vapid import Vapid
    from pywebpush import WebPushException, webpush

    try:
        webpush(
            notice.channel.subscription,
            json.dumps({"title": notice.title, "body": notice.body, "path": notice.path, "tag": notice.key}),
            Vapid(push_key()),
            {"sub": CONTACT},
            timeout=PUSH_TIMEOUT_S,
            ttl=PUSH_KEPT_S,
            headers={"Urgency": "high" if notice.kind == QUESTION else "normal"},
        )
    except WebPushException as error:
        if (status := getattr(error.response, "status_code", None)) in GONE:
            raise Unsubscribed from None
        raise refusal(status) from None
