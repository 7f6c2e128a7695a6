"""How the settings of an evaluation compare."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_safe

from runs.evaluation.results import attempts_of, total
from runs.models.evaluation import Attempt


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    names = list(Attempt.objects.order_by("evaluation").values_list("evaluation", flat=True).distinct())
    name = asked if (asked := request.GET.get("name", "")) in names else next(iter(names), "")
    rows = [(total(setting, attempts), attempts) for setting, attempts in attempts_of(name).items()]
    return render(request, "home/evaluations.html", {"names": names, "name": name, "rows": rows})
