"""The filter that gives a template the decision on a run."""

from django import template

from runs.models import transitions

register = template.Library()
register.filter("decision", transitions.decision_on)
