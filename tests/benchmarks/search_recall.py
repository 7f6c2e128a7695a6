"""Recall of search by meaning beside keyword ranking (BM25), on the source of the installed `requests`.

It needs the `meaning` extra. Run it as: python tests/benchmarks/search_recall.py
The queries are model-written and model-labelled. Both searches rank the same chunks, and a hit is a chunk of the
labelled function.
"""

import math
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import requests

from agentdesk.harness.code.child import Question
from agentdesk.harness.code.chunks import chunks
from agentdesk.harness.code.index import Index
from agentdesk.harness.code.words import words
from agentdesk.harness.workspace import Store

K1, B = 1.2, 0.75
QUERIES = {
    "warn when installed dependencies are too old or too new": "check_compatibility",
    "choose which trusted authorities validate the server's identity": "cert_verify",
    "turn the low-level reply into our own object": "build_response",
    "answer a login challenge and try again": "handle_401",
    "hash the password together with a nonce": "build_digest_header",
    "delete one cookie": "remove_cookie_by_name",
    "combine two sets of cookies": "merge_cookies",
    "gather system details for a bug report": "info",
    "run the callbacks registered for an event": "dispatch_hook",
    "build a multipart upload": "_encode_files",
    "work out how big the payload is": "super_len",
    "guess the character set from the bytes": "apparent_encoding",
    "download a large body piece by piece": "iter_content",
    "throw an exception when the server reports failure": "raise_for_status",
    "avoid leaking credentials to another site": "should_strip_auth",
    "follow a chain of moved pages": "resolve_redirects",
    "switch POST to GET after being forwarded": "rebuild_method",
    "pick the transport that handles an address": "get_adapter",
    "read a saved login from the home directory": "get_netrc_auth",
    "write a file so that nobody sees it half written": "atomic_open",
    "is this IP inside a subnet": "address_in_network",
    "temporarily change an environment variable": "set_environ",
    "hosts that should be reached directly": "should_bypass_proxies",
    "how the client identifies itself to servers": "default_user_agent",
    "pagination links in a response header": "parse_header_links",
    "detect UTF-16 or UTF-32 from null bytes": "guess_json_utf",
    "pull the user name and password out of an address": "get_auth_from_url",
    "reject headers with newlines in them": "check_header_validity",
    "seek back to the start of an upload to send it again": "rewind_body",
    "convert international domain names": "_get_idna_encoded_host",
}


def by_keywords(query, documents):
    mean = sum(counts.total() for _, counts in documents) / len(documents)
    holders = {word: sum(word in counts for _, counts in documents) for word in words(query)}
    rarity = {word: math.log(1 + (len(documents) - n + 0.5) / (n + 0.5)) for word, n in holders.items()}

    def score(counts):
        damping = K1 * (1 - B + B * counts.total() / mean)
        return sum(weight * counts[word] / (counts[word] + damping) for word, weight in rarity.items())

    return [title for title, _ in sorted(documents, key=lambda document: -score(document[1]))]


def holds(titles, name):
    return any(re.search(rf"def {name}\(", title) for title in titles)


def main(folder):
    from support.repos import make_repo

    files = {path.name: path.read_text() for path in Path(requests.__file__).parent.glob("*.py")}
    documents = [(piece.title, Counter(words(piece.text))) for text in files.values() for piece in chunks(text, "py")]
    assert all(holds([title for title, _ in documents], name) for name in QUERIES.values()), "a label is out of date"
    store = Store(folder / "store", str(make_repo(folder / "repo", files)))
    index, started = Index(Question(str(store.folder), str(folder), store.fetch().commit)), time.monotonic()
    index.fill(index.missing())
    print(f"requests {requests.__version__}: {len(documents)} chunks, indexed in {time.monotonic() - started:.1f} s")
    meaning = {query: [match.title for match in index.search(query, 8)] for query in QUERIES}
    keywords = {query: by_keywords(query, documents) for query in QUERIES}
    for top in (1, 3, 8):
        a, b = ({q for q, name in QUERIES.items() if holds(found[q][:top], name)} for found in (meaning, keywords))
        print(f"top {top}, of {len(QUERIES)}: meaning {len(a)}, keywords {len(b)}, either {len(a | b)}")


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent.parent))
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
