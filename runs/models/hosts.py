"""A host is one of the data folders that share this database."""

from django.conf import settings
from django.db import models


def this_host() -> str:
    return settings.HOST


class Host(models.Model):
    id = models.CharField(primary_key=True, max_length=32)
    name = models.TextField()
    seen = models.DateTimeField()  # when its scheduler last reported

    def __str__(self) -> str:
        return f"{self.name} ({self.id[:6]})"
