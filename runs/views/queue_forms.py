"""The forms for queuing a task and for the settings."""

from typing import Any

from django import forms

from runs.actions import planning, preferences, schedules
from runs.models import OPEN, Run, Status
from runs.projects import task_templates

from .forms import VERBATIM, Form, SpecForm, Text

RECENT_RUNS = 30
LATER_FIELDS = ("at", "finish_by", "after", "follow_review", "cron")
KINDS = (("", "A change, or the task’s own kind"), ("refactor", "A refactor or upgrade"), ("tests", "Only tests"))


def line(label: str, placeholder: str = "", help_text: str = "", **attrs: str) -> forms.CharField:
    widget = forms.TextInput(VERBATIM | {"placeholder": placeholder, "class": ""} | attrs)
    return forms.CharField(label=label, help_text=help_text, widget=widget, required=False, max_length=200)


class TaskForm(SpecForm):
    kind = forms.ChoiceField(
        label="Kind", choices=KINDS, required=False, help_text="A change needs evidence that fails without it."
    )
    done = Text(
        {"rows": 3, "placeholder": "- `pytest -q`\n- An empty date is refused."},
        label="Done means",
        required=False,
        help_text="An item that is only code is a check. With none, the project’s checks are used.",
    )
    at = line("Start", "now", "Such as night, 1am or tomorrow 2:00.")
    finish_by = line("Finish by", "no set time", "It hands off and ends by then. Such as morning or 6:30.")
    after = forms.IntegerField(
        label="Start from the work of",
        required=False,
        widget=forms.Select,
        help_text="It waits until that run is verified or approved.",
    )
    follow_review = forms.BooleanField(label="Start even if that run needs review", required=False)
    cron = line("Repeat", "never", "A cron expression, such as 0 2 * * mon-fri. Saving is enough to start it.")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        followable = Run.objects.filter(status__in=(*OPEN, Status.VERIFIED, Status.NEEDS_REVIEW)).order_by("-pk")
        rows = followable.values_list("pk", "title", "project__name")[:RECENT_RUNS]
        choices = [(pk, f"#{pk} {title} ({project})") for pk, title, project in rows]
        self.fields["after"].widget.choices = [("", "No other run"), *choices]

    def clean_text(self) -> str:
        text: str = self.cleaned_data["text"]
        if task_templates.is_unfinished(text):
            raise forms.ValidationError("Finish the sentence, so that the agent knows what to work on.")
        return text

    @property
    def spec(self) -> str:
        text, done = self.cleaned_data["text"], self.cleaned_data["done"]
        return task_templates.join(task_templates.with_kind(text, self.cleaned_data["kind"]), done)

    def clean_cron(self) -> str:
        with self.catching("cron"):
            return schedules.normalize(self.cleaned_data["cron"])
        return ""

    @property
    def plan(self) -> planning.Plan:
        typed = self.cleaned_data
        at = "night" if "tonight" in self.data else typed["at"]
        return planning.Plan(at, typed["finish_by"], typed["after"], typed["follow_review"])

    @property
    def first(self) -> list[forms.BoundField]:
        return [self["project"], self["text"], self["kind"]]

    @property
    def later(self) -> list[forms.BoundField]:
        return [self[name] for name in LATER_FIELDS]

    @property
    def has_later(self) -> bool:
        return any(field.value() for field in self.later)


class SettingsForm(Form):
    """A new setting is a field here, a column of Preferences and a reader in runs.actions.preferences."""

    time_zone = line("Time zone", "This machine's", "Such as Europe/Berlin. Times that you type are in this zone.")
    night_opens = line("The night window opens", "22:00", "Runs queued for tonight start from then.")
    night_closes = line("It closes", "07:00", "One that has not started by then waits for the next night.")
    night_usd = line(
        "Cap for a night, in dollars",
        "No cap",
        "For all runs together, from one opening of the window to the next.",
        inputmode="decimal",
    )

    def clean(self) -> dict[str, Any]:
        for name, typed in list(self.cleaned_data.items()):
            with self.catching(name):
                self.cleaned_data[name] = preferences.READERS[name](typed)
        return self.cleaned_data
