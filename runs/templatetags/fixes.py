"""Links the places that an error names, so that the user can go and fix it."""

import re

from django import template
from django.urls import reverse
from django.utils.safestring import SafeString

from .prose import ticks

register = template.Library()
SETTINGS = {"Key": "key", "Notifications": "notifications", "Devices": "devices", "Night": "settings"}
SECRETS = re.compile(r"<code>agentdesk secret\b.*?</code>")


def link_settings(escaped: str, back: str = "") -> str:
    for tab, route in SETTINGS.items():
        address = reverse(route, query={"next": back} if back else None)
        escaped = escaped.replace(f"Settings → {tab}", f'<a href="{address}">Settings → {tab}</a>')
    return escaped


@register.simple_tag(takes_context=True)
def linked(context: template.Context, text: object) -> SafeString:
    """Shows an error. The page may give its `project`, and in `back` the path to return to after the fix."""
    html = link_settings(ticks(str(text)), context.get("back") or "")
    if SECRETS.search(html) and (project := context.get("project")):
        html += f' <a href="{reverse("project", args=[project.pk], fragment="secrets")}">Open the project’s secrets</a>'
    return SafeString(html)
