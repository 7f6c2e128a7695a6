"""The attempts of an evaluation. Its held-out tests are never stored."""

from django.db import models

from .runs import Run


class Attempt(models.Model):
    """One task under one setting."""

    evaluation = models.CharField(max_length=100)
    setting = models.CharField(max_length=100)
    instance_id = models.CharField(max_length=200)
    fingerprint = models.CharField(max_length=64)  # of what the run was given
    run = models.OneToOneField(Run, models.CASCADE, related_name="+")
    scored = models.CharField(max_length=100, default="")  # of the work and the tests that `solved` is about
    solved = models.BooleanField(null=True)
    note = models.TextField(default="")

    class Meta:
        constraints = (models.UniqueConstraint(fields=("evaluation", "setting", "instance_id"), name="one_attempt"),)

    def __str__(self) -> str:
        return f"{self.instance_id} under {self.setting}"

    @property
    def is_scored(self) -> bool:
        """Tells whether the score is about the run's current work."""
        return self.solved is not None and not self.run.is_open and self.scored.startswith(f"{self.run.commit}:")
