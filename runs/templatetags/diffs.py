"""Filters for templates that show changed code."""

from django import template

from runs.report import highlight, hunks

register = template.Library()
register.filter("visible", hunks.visible)
register.filter("compare", highlight.compare)
