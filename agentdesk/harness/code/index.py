"""Embeds a commit's chunks, caches their vectors by blob, and searches them."""

import heapq
import math
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from .cache import Cache
from .child import Question
from .chunks import chunks
from .embedding import DIMENSIONS, Embedder
from .sources import TEST, Source, sources, texts
from .words import PART

CACHE = "vectors-1.sqlite3"  # the number goes up when the model or the chunks change
BATCH = 200  # files whose vectors are in memory at once


class Embedded(msgspec.Struct, frozen=True, array_like=True):
    places: list[tuple[int, int, str]]
    vectors: bytes


class Match(NamedTuple):
    similarity: float
    path: str
    first: int
    last: int
    title: str


class Index:
    def __init__(self, question: Question) -> None:
        self.embed, self.store, self.cache = Embedder(), question.store, Cache(question.cache_folder / CACHE)
        self.files = sorted(sources(self.store, question.commit), key=lambda file: bool(TEST.search(file.path)))

    def missing(self) -> list[Source]:
        known = self.cache.known(file.key for file in self.files)
        return [file for file in self.files if file.key not in known]

    def fill(self, files: Iterable[Source], seconds: float = math.inf) -> None:
        until = time.monotonic() + seconds
        for file in files:
            if self.cache.known([file.key]):  # another process got there first
                continue
            pieces, vectors = chunks(texts(self.store, [file])[0], file.suffix), []
            for piece in pieces:
                if time.monotonic() > until:
                    return
                vectors.append(self.embed(piece.text).astype(np.float16).tobytes())
            embedded = Embedded([(piece.first, piece.last, piece.title) for piece in pieces], b"".join(vectors))
            self.cache.put({file.key: msgspec.msgpack.encode(embedded)})

    def search(self, query: str, count: int) -> list[Match]:
        return heapq.nlargest(count, self.compare(query))

    def compare(self, query: str) -> Iterator[Match]:
        wanted = self.embed(" ".join(PART.findall(query)))
        for start in range(0, len(self.files), BATCH):
            files = self.files[start : start + BATCH]
            found = self.cache.get(file.key for file in files)
            for file in (file for file in files if file.key in found):
                embedded = msgspec.msgpack.decode(found[file.key], type=Embedded)
                vectors = np.frombuffer(embedded.vectors, np.float16).reshape(-1, DIMENSIONS)
                for similarity, place in zip(vectors @ wanted, embedded.places, strict=True):
                    yield Match(float(similarity), file.path, *place)
