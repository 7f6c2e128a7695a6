"""Masks words, such as ids and port numbers, that differ between runs of a failing command but mean nothing."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from . import output
from .step import Step, command_key

NOISE_AFTER = 2  # changes in a row
NUMBER = re.compile(r"\d{1,30}")


@dataclass
class Word:
    """The word at one position of a command's output, across consecutive runs."""

    text: str
    changes: int = 0
    direction: int = 0  # in which its numbers last moved
    is_count: bool = True  # only its numbers have changed, and all one way
    is_noise: bool = False

    def update(self, text: str) -> None:
        if text == self.text:
            self.changes = 0
            return
        before, after = ([int(number) for number in NUMBER.findall(word)] for word in (self.text, text))
        direction = 1 if after > before else -1
        self.is_count &= NUMBER.sub("#", text) == NUMBER.sub("#", self.text) and direction != -self.direction
        self.text, self.direction, self.changes = text, direction, self.changes + 1
        self.is_noise |= self.changes >= NOISE_AFTER and not self.is_count


class NoiseFilter:
    """When a failing command is run several times in a row, a word that keeps changing and is no count is noise."""

    def __init__(self) -> None:
        self.command = ""
        self.words: list[Word] = []

    def without_noise(self, step: Step) -> Step:
        """Gives the step a key that is the same for runs which differ only by noise."""
        if not (step.command and (step.failed or step.known_failure or output.reports_error(step.result.text))):
            self.command = ""
            return step
        words = list(self._compare(step.command, output.normalized(output.without_ids(step.result.text)).split()))
        return replace(step, key=command_key(step.command, " ".join(words), step.result.exit_code))

    def _compare(self, command: str, texts: list[str]) -> Iterator[str]:
        if command != self.command or len(texts) != len(self.words):
            self.command, self.words = command, [Word(text) for text in texts]
        for word, text in zip(self.words, texts, strict=True):
            word.update(text)
            yield "#" if word.is_noise else text
