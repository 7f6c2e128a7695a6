"""Who may use the dashboard. Only digests of secrets are stored, so a copy of the database signs nobody in."""

from django.db import models

# The first that a User-Agent holds, since each browser also names those that it descends from.
BROWSERS = {
    "Edg": "Edge",
    "Firefox": "Firefox",
    "FxiOS": "Firefox",
    "Chrom": "Chrome",
    "CriOS": "Chrome",
    "Safari": "Safari",
}
SYSTEMS = ("iPhone", "iPad", "Android", "Windows", "Mac", "Linux")


class Link(models.Model):
    """A sign-in link that has not been used. Using it deletes it."""

    digest = models.CharField(max_length=64, unique=True)
    expires = models.DateTimeField()

    def __str__(self) -> str:
        return f"Link {self.pk}"


class Device(models.Model):
    """A browser that is signed in. Deleting the row revokes it."""

    digest = models.CharField(max_length=64, unique=True)
    name = models.CharField(max_length=300)  # its User-Agent
    created = models.DateTimeField(auto_now_add=True)
    seen = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @property
    def label(self) -> str:
        browser = next((name for mark, name in BROWSERS.items() if mark in self.name), self.name[:40] or "A browser")
        return next((f"{browser} on {system}" for system in SYSTEMS if system in self.name), browser)
