"""A commit's source files, read from the store."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentdesk.harness.workspace import Store

from .languages import BY_SUFFIX

MAX_BYTES = 500_000
MAX_MEAN_LINE = 200  # characters: above this, a program wrote it
SOURCE = re.compile(rb"(?:^|\0)100\d+ blob (\w+)\t([^\0]*\.(%b))(?=\0)" % "|".join(BY_SUFFIX).encode())
FOREIGN = re.compile(r"(^|/)(node_modules|vendor|third_party|\.venv|dist)/|[.-]min\.js$|\.pb\.\w+$|_pb2\.py$")
TEST = re.compile(r"(^|/)(tests|__tests__|spec|src/test|testdata|examples?)/|(^|/)test_|[._](test|spec)\.\w+$|^test/")


class Source(NamedTuple):
    path: str
    blob: str
    suffix: str

    @property
    def key(self) -> str:
        """The cache key. It has the suffix, since the same bytes parse differently in another language."""
        return f"{self.blob}.{self.suffix}"


def sources(store: Store, commit: str) -> Iterator[Source]:
    """Yields the source files one at a time, leaving out symbolic links and vendored or generated code."""
    for found in SOURCE.finditer(store.git.run("ls-tree", "-rz", commit)):
        path = os.fsdecode(found[2])
        if path.isprintable() and not FOREIGN.search(path):
            yield Source(path, found[1].decode(), found[3].decode())


def sizes(store: Store, files: Sequence[Source]) -> list[int]:
    wanted = "".join(f"{file.blob}\n" for file in files).encode()
    return [int(size) for size in store.git.run("cat-file", "--batch-check=%(objectsize)", stdin=wanted).split()]


def texts(store: Store, files: Sequence[Source]) -> list[str]:
    """Each file's text, which is empty if the file is huge, binary or minified."""
    small = [file.blob for file, size in zip(files, sizes(store, files), strict=True) if size <= MAX_BYTES]
    read = {
        blob: data.decode("utf-8-sig", errors="replace")
        for blob, data in zip(small, store.blobs(small), strict=True)
        if b"\0" not in data and len(data) <= MAX_MEAN_LINE * (data.count(b"\n") + 1)
    }
    return [read.get(file.blob, "") for file in files]
