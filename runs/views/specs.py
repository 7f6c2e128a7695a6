"""Writing, keeping and queuing tasks."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_safe

from runs import actions, provider
from runs.models import Project, Run, Spec

from .forms import SpecForm

PAGE = 30


@require_safe
def index(request: HttpRequest) -> HttpResponse:
    specs = Spec.objects.select_related("project").defer("text").order_by("-updated")
    return render(request, "specs/index.html", {"page": Paginator(specs, PAGE).get_page(request.GET.get("page"))})


def edit(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    spec = None if pk is None else get_object_or_404(Spec, pk=pk)
    if not Project.objects.exists():
        return redirect("projects")
    form = SpecForm(request.POST if request.method == "POST" else None, initial=starting_values(request, spec))
    form.fields["project"].disabled = bool(spec)
    if form.is_valid():
        project, text = form.cleaned_data["project"], form.cleaned_data["text"]
        with form.catching():
            if "save" in request.POST:
                return redirect(reverse("spec", args=[actions.save_spec(project, text, spec).pk], query={"saved": 1}))
            provider.require_key()
            return redirect("run", actions.queue(actions.create_run(project, text, spec)).pk)
    runs = spec.runs.select_related("project").defer("frozen").order_by("-pk")[:PAGE] if spec else []
    return render(request, "specs/spec.html", {"spec": spec, "form": form, "runs": runs}, status=form.status)


def starting_values(request: HttpRequest, spec: Spec | None) -> dict[str, object]:
    if spec:
        return {"project": spec.project_id, "text": spec.text}
    return {"project": request.GET.get("project") or Run.objects.values_list("project", flat=True).last()}
