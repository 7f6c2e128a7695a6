"""The settings of notifications: channels, a test, and quiet hours."""

from datetime import time
from typing import Any

from django import forms
from django.db.models import Exists, OuterRef
from django.forms import model_to_dict
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST, require_safe

from agentdesk.harness.errors import UserError
from runs.access import address
from runs.models.notify import Channel, Hours, Notice
from runs.notify import channels, outbox

from .access import page_or_form, this_device, typed_name
from .forms import BAD_INPUT, Form


def clock(label: str) -> forms.TimeField:
    return forms.TimeField(label=label, widget=forms.TimeInput({"type": "time"}, "%H:%M"))


class HoursForm(Form):
    quiet = forms.BooleanField(label="Keep quiet at night", required=False)
    questions_wake = forms.BooleanField(label="Except for a question that blocks a run", required=False)
    digest = forms.BooleanField(label="Send one digest in the morning", required=False)
    quiet_from = clock("Quiet from")
    morning = clock("Morning is at")

    def clean_morning(self) -> time:
        morning: time = self.cleaned_data["morning"]
        if morning == self.cleaned_data.get("quiet_from"):
            raise forms.ValidationError("Quiet hours cannot end when they begin.")
        return morning


def listing() -> dict[str, Any]:
    tests = Notice.objects.filter(channel=OuterRef("pk"), kind=outbox.TEST, state=Notice.State.PENDING)
    found = list(Channel.objects.annotate(testing=Exists(tests)).order_by("pk"))
    return {"channels": found, "testing": any(channel.testing for channel in found)}


@sensitive_post_parameters()
@page_or_form
def page(request: HttpRequest) -> HttpResponse:
    problem, device = "", this_device(request)
    form = HoursForm(request.POST if "morning" in request.POST else None, initial=model_to_dict(Hours.load()))
    if form.is_valid():
        Hours.objects.update_or_create(pk=1, defaults=form.cleaned_data)
        return redirect(reverse("notifications", query={"saved": 1}, fragment="hours"))
    if request.method == "POST" and not form.is_bound:
        try:
            if device and "subscription" in request.POST:
                channels.subscribe(device, request.POST["subscription"])
            else:
                channels.add_url(request.POST.get("url", "").strip())
            return redirect("notifications")
        except UserError as refused:
            problem = str(refused)
    context = listing() | {
        "form": form,
        "problem": problem,
        "push_key": channels.public_push_key(),
        "subscribed": Channel.objects.filter(device=device).exists(),
        "only_here": address.is_loopback(address.best()),
    }
    return render(request, "access/notifications.html", context, status=BAD_INPUT if problem else form.status)


@require_safe
def results(request: HttpRequest) -> HttpResponse:
    return render(request, "access/channels.html", listing())


@require_POST
def test(request: HttpRequest) -> HttpResponse:
    outbox.test()
    return redirect("notifications")


@require_POST
def rename(request: HttpRequest, pk: int) -> HttpResponse:
    if name := typed_name(request):
        Channel.objects.filter(pk=pk).update(label=name)
    return redirect("notifications")


@require_POST
def remove(request: HttpRequest, pk: int) -> HttpResponse:
    for channel in Channel.objects.filter(pk=pk):
        channels.remove(channel)
    return redirect("notifications")
