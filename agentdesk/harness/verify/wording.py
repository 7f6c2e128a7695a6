"""Reads from a requirement's English wording what kind of evidence it needs."""

import re


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(patterns)})\b", re.IGNORECASE)


KEEPS = any_of(
    r"still|stays?|unchanged|unaffected|untouched|intact|remains?|identical|continues? to|regress\w*|preserv\w+",
    r"compatib\w+|as (?:before|now|today|it (?:did|was|does|is))|left (?:alone|as)",
    r"(?:keeps?|kept) (?:\w+ing|its|their|as|the (?:same|existing|current|old|public))",
    r"(?:existing|current|old|other) (?:\w+ )?(?:tests?|behaviou?r|callers?|api|features?|suite|functionality)",
    r"(?:is|are|work\w*|behave\w*) the same|the same (?:behaviou?r|results?|output|api)",
    r"(?:no|not|nothing|never|without|\w+n't)\b.{0,30}\b(?:chang|break|broke|affect|alter|touch|modif|dependenc)\w*",
    r"^(?:do not|don't|never|no new|no other)",
    r"(?:tests?|suite|checks?) (?:all )?(?:pass|passes|(?:is|are) green)",
)
CONDITION = any_of(r"(?:that|which|who|when|while|if)\b[^,.;]*")  # "an entry that is still open" asks nothing to stay
ERROR = any_of(r"(?:raise|throw)[sn]?|raised|\w+(?-i:Error|Exception)")
DENIAL = any_of(r"no|not|never|without|instead|\w+n't")
BEHAVIOUR = any_of(r"returns?|gives?|refuse[sd]|reject(?:s|ed)|accept(?:s|ed)|computes?|prints?|rounds?|parse[sd]")
ABOUT_TEXT = any_of(
    r"doc\w*|comments?|readme|changelog|mentions?|says?|explains?|annotat\w+|hints?|named|defined|lives?"
)
EXPECTS_AN_ERROR = re.compile(r"raise|throw|reject|catch|except|err|panic|fail", re.IGNORECASE)
READERS = re.compile(r"(?:!\s*)?(?:git grep|[ef]?grep|rg|cat|head|tail|sed|awk|wc|test|\[|ls)\b")
CODE_FILE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java)\b")


def asks_to_keep(requirement: str) -> bool:
    return bool(KEEPS.search(CONDITION.sub("", requirement)))


def asks_for_an_error(requirement: str) -> bool:
    return bool(ERROR.search(requirement)) and not DENIAL.search(requirement)


def asks_for_behaviour(requirement: str) -> bool:
    return bool(ERROR.search(requirement) or BEHAVIOUR.search(requirement)) and not ABOUT_TEXT.search(requirement)


def only_reads_code(command: str) -> bool:
    steps = re.split(r"\s*(?:&&|\|\|?|;)\s*", re.sub(r"'[^']*'|\"[^\"]*\"", "''", command))
    return all(READERS.match(step) for step in steps if step) and bool(CODE_FILE.search(command))
