"""What the runs cost, and how they ended."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from runs.models import Preferences
from runs.report.insights import WEEKS, insights


@require_safe
def page(request: HttpRequest) -> HttpResponse:
    found = insights(timezone.now(), Preferences.load().calendar.zone)
    by = asked if (asked := request.GET.get("by", "")) in found.tables else "week"
    rows = found.tables[by]
    most = max((row.sums["usd"] for row in rows), default=0)
    context = {"insights": found, "by": by, "rows": rows, "most": most, "weeks": WEEKS}
    return render(request, "home/insights.html", context)
