"""Tags and filters that every template has."""

import zlib
from functools import cache
from pathlib import Path

from django import template
from django.contrib.staticfiles import finders
from django.urls import reverse

register = template.Library()


@cache
def assets() -> dict[str, bytes]:
    """Every static file. They are few and small, so they are served from memory."""
    found = (entry for finder in finders.get_finders() for entry in finder.list([]))
    return {name: Path(storage.path(name)).read_bytes() for name, storage in found}


@register.simple_tag
@cache
def asset(name: str) -> str:
    return f"{reverse('static', args=[name])}?v={zlib.crc32(assets()[name]):x}"
