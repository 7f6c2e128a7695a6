"""Patterns for well-known credentials. A match spans the whole value or, in a URL, the password."""

import re
from collections.abc import Iterator

# Each pattern starts with a literal and has only bounded repeats, so that matching takes linear time.
FORMATS = {
    "an Anthropic key": r"sk-ant-[a-z]{2,8}\d\d-[\w-]{32,300}",
    "an OpenAI key": r"sk-(?:(?:proj|svcacct|admin)-[\w-]{40,300}|[A-Za-z0-9]{48}\b)",
    "an AWS key": r"A[KS]IA[A-Z0-9]{16}\b",
    "a GitHub token": r"g(?:h[pousr]_[A-Za-z0-9]{36,255}|ithub_pat_\w{60,255})",
    "a Slack token": r"x(?:ox[abeprs]|app)-\d{1,15}-[A-Za-z0-9-]{20,250}",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w{8,12}/B\w{8,12}/\w{24}",
    "a Stripe key": r"[sr]k_live_[A-Za-z0-9]{20,250}",
    "a Google key": r"AIza[\w-]{35}",
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[\s\"'+,]|\\[nr]|\d{1,7}\t|[\w-]{1,20}: .{0,80}\n){0,40}+"
    r"[A-Za-z0-9+/]{40}[A-Za-z0-9+/=\s\\]{0,13000}+(?:-----END [A-Z ]{0,40}-----)?",
}
PATTERNS = {re.compile(pattern, re.ASCII): name for name, pattern in FORMATS.items()}
NAMES = (*FORMATS, IN_A_URL := "a password in a URL")
URL = re.compile(r"://[^\s:/@]{0,100}+:([^\s/@\"'`]{8,200}+)@([\w.-]{1,200})")
PASSWORD = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^{}<>]+")
TEMPLATE = re.compile(r"^[$%]|pass|secret|s3cr|p[4a]ss|p%40ss|hunter2|test|token|admin|postgres|1234", re.IGNORECASE)
UNREAL_HOST = re.compile(r"localhost|127\.[\d.]+|(.*\.)?example\.(com|org|net)|.*\.(test|invalid|example)")
PLACEHOLDER = re.compile(
    r"example|placeholder|redacted|changeme|dummy|your[_-]|[_-](?:fake|test)[_-]|abcdefg|12345678|x{6}|0{8}|\*{3}",
    re.IGNORECASE,
)
FEWEST_CHARACTERS = 6  # distinct ones, at the end of a value
TAIL = 16


def find(text: str) -> Iterator[re.Match[str]]:
    """Finds credentials in the order of the text, without overlaps and without obvious placeholders."""
    end = 0
    for match in sorted([*keys(text), *passwords(text)], key=re.Match.start):
        if match.start() >= end:
            end = match.end()
            yield match


def describe(match: re.Match[str]) -> str:
    return PATTERNS.get(match.re, IN_A_URL)


def keys(text: str) -> Iterator[re.Match[str]]:
    for pattern in PATTERNS:
        for match in pattern.finditer(text):
            value = match[0]
            if value.startswith("-----") or (len(set(value[-TAIL:])) >= FEWEST_CHARACTERS and is_real(value)):
                yield match


def passwords(text: str) -> Iterator[re.Match[str]]:
    for url in URL.finditer(text):
        real = is_real(url[1]) and not TEMPLATE.search(url[1]) and not UNREAL_HOST.fullmatch(url[2])
        if real and (match := PASSWORD.fullmatch(text, *url.span(1))):
            yield match


def is_real(value: str) -> bool:
    return not PLACEHOLDER.search(value)
