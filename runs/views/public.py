"""The three things that need no sign-in."""

import mimetypes

from django.core.cache import cache
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_GET, require_safe

from runs import pairing, worker
from runs.templatetags.desk import assets

from . import errors, guards

MAX_BAD_LINKS = 10  # from one address
BAD_LINK_WINDOW_S = 60


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    healthy = worker.any_alive()
    return HttpResponse("ok\n" if healthy else "not ready\n", "text/plain", status=200 if healthy else 503)


@require_GET
def pair(request: HttpRequest, token: str) -> HttpResponse:
    if pairing.find_device(guards.device_secret(request)):
        return redirect("runs")  # the link stays good for another device
    failures = f"bad-links-{request.META.get('REMOTE_ADDR')}"
    if cache.get(failures, 0) >= MAX_BAD_LINKS:
        return errors.notice(request, 429, "Too many tries", "Wait a minute, then open the link again.")
    secret = pairing.redeem(token, request.headers.get("User-Agent", ""))
    if not secret:
        cache.set(failures, cache.get(failures, 0) + 1, BAD_LINK_WINDOW_S)
        return errors.signed_out(request, "This link is used or has expired")
    response = redirect("runs")
    guards.remember(request, response, secret)
    return response


@require_safe
def static(request: HttpRequest, name: str) -> HttpResponse:
    if name not in assets():
        raise Http404
    kept = "max-age=31536000, immutable" if "v" in request.GET else "no-cache"
    return HttpResponse(assets()[name], mimetypes.guess_type(name)[0], headers={"Cache-Control": kept})
