from django import template

from runs.review import decisions

register = template.Library()
register.filter("decision", decisions.current)
