"""Leads the user back to the page that they came from, and never to another site."""

from urllib.parse import urlsplit

from django.urls import is_valid_path
from django.utils.http import url_has_allowed_host_and_scheme


def own_path(wanted: str | None, otherwise: str) -> str:
    """Returns `wanted` only if it is the path of one of the dashboard's routes."""
    if wanted and wanted.startswith("/") and wanted.isprintable() and url_has_allowed_host_and_scheme(wanted, None):
        return wanted if is_valid_path(urlsplit(wanted).path) else otherwise
    return otherwise
