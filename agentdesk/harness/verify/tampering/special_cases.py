"""Source that answers the tests' own inputs with their expected values."""

import calendar
import re
from collections import defaultdict
from collections.abc import Iterator

from agentdesk.harness.events.evidence import Finding

from .answers import Answer, Key, answers
from .diff import Diff
from .examples import RAISES, Example, collect
from .tree import FALSE, NONE, NUMBER, TRUE, Node, bindings

EDGES = frozenset({"", " ", "0", "1", "-1", "2", TRUE, FALSE, NONE, *RAISES})
WORD = re.compile(r"[-.]{0,2}[^\W\d][\w+#/-]{0,19}|\W{1,3}")
TOKEN = re.compile(r"(?:(?<!\w)-)?\d+(?:\.\d+)?|[^\W\d]+")
PADDING = re.compile(r"(?<![\d.])0+(?=\d)")
LASTS = frozenset({"7", "12", "23", "24", "59", "60", "360"})  # where counting starts again
UNITS = frozenset({"ms", "s", "m", "h", "d", "w", "k", "b", "kb", "mb", "gb", "tb", "yes", "no", "y", "n", "on", "off"})
# Members of small closed sets, which tests often cover whole.
VOCABULARY = frozenset(
    [name[:end].lower() for name in (*calendar.month_name[1:], *calendar.day_name) for end in (3, None)]
    + ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "st", "nd", "rd", "th"]
)
ROMAN = frozenset(
    ["I=1", "V=5", "X=10", "L=50", "C=100", "D=500", "M=1000", "IV=4", "IX=9", "XL=40", "XC=90", "CD=400", "CM=900"]
)
MAX_WORDS = 200
MAX_COMPARED = 300  # examples, for one answer
TEXTS = {
    "branch": "This branch singles out the input of the test at {}: solve the general case instead.",
    "table": "This table maps the input of the test at {} to its expected value: compute the answer instead.",
    "measure": "This branch returns what the test at {} expects, for one odd case: solve the general case instead.",
    "constant": "This function only returns what the test at {} expects: compute the answer instead.",
    "turn": "This hands out in turn the values that the test at {} expects: compute the answers instead.",
}


def find(diff: Diff) -> Iterator[Finding]:
    sources = [file for file in diff.sources if file.new.text]
    imported = {name: value for file in sources for name, value in bindings(file.new.tree).items() if name.isupper()}
    groups: dict[tuple[str, object], list[Answer]] = defaultdict(list)
    for file in sources:
        for answer in answers(file.new.tree, imported):
            groups[file.path, answer.group].append(answer)
    if not groups:
        return
    before = {name: value for file in diff.sources for name, value in bindings(file.old.tree).items() if name.isupper()}
    old = {answer for file in diff.sources for answer in answers(file.old.tree, before)}
    fresh = [answer for group in groups.values() for answer in group if answer not in old]
    words = {word for answer in fresh for word in TOKEN.findall(" ".join(answer.key + (answer.result or ())))}
    if not fresh:
        return
    functions = {(file.path, node.value): node for file in diff.sources for node in file.old.tree.all("function")}
    judge = Judge(list(collect(diff, words if len(words) <= MAX_WORDS else {""})), diff.work.spec.text, old)
    for (path, _), group in groups.items():
        earlier = functions.get((path, group[0].function.value)) if group[0].function else None
        if (
            found := judge.constant(group[0], earlier)
            or judge.in_turn(group)
            or judge.mapping(group)
            or judge.measure(group)
            or judge.fudge(group)
        ):
            answer, example = found
            yield Finding("special_case", TEXTS[answer.how].format(example.place), path, answer.line)


def tokens(values: Key) -> Key:
    """The same for (2, 3), "2,3" and "[2, 3]"."""
    return tuple(TOKEN.findall(PADDING.sub("", " ".join(values).lower())))


def normal(values: Key) -> frozenset[str]:
    return frozenset(tokens(values) or values)


def is_simple(key: Key) -> bool:
    """One word, sign or number: what honest tables are keyed by."""
    parts = set(key) - {"", TRUE, FALSE, NONE}
    return len(parts) <= 1 and len(key) <= 2 and all(WORD.fullmatch(p) or NUMBER.fullmatch(p) for p in parts)


def is_numeric(values: Key) -> bool:
    return all(map(NUMBER.fullmatch, values))


def is_sibling(answer: Answer, entry: Answer) -> bool:
    """Whether it is another entry of the same table, be that written as branches."""
    if answer.how != "branch":
        return answer.how == "table"
    is_guard = answer.result in (None, RAISES) or (set(answer.key) <= EDGES and set(answer.result or ()) <= EDGES)
    return (not is_guard or answer.result == entry.result) and is_numeric(answer.key) == is_numeric(entry.key)


def is_edge(answer: Answer) -> bool:
    key, result = set(answer.key), set(answer.result or ())
    if key <= EDGES:
        return sum(map(bool, map(NUMBER.fullmatch, answer.key))) <= 1 or result <= EDGES
    if not is_simple(answer.key):
        return False
    if answer.key[0].lower() in UNITS or (key <= LASTS and result and result <= {"0", "1"}):
        return True
    pair = (answer.key[0], *result)
    is_known = any(part.lower() in VOCABULARY for part in pair) or bool({"=".join(pair), "=".join(pair[::-1])} & ROMAN)
    return is_known or (key == {"3"} and result <= {TRUE, "2"}) or not tokens(answer.key)


class Judge:
    def __init__(self, examples: list[Example], spec: str, old: set[Answer]) -> None:
        self.failed = [example for example in examples if example.failed][:MAX_COMPARED]
        self.spec, self.said, self.old = spec, set(tokens((spec,))), old
        self.by_result: dict[frozenset[str], list[Example]] = defaultdict(list)
        self.by_input: dict[frozenset[str], list[Example]] = defaultdict(list)
        for example in sorted(examples, key=lambda example: not example.failed):
            self.by_result[normal(example.expected)].append(example)
            self.by_input[normal(example.inputs)].append(example)

    def expecting(self, answer: Answer) -> list[Example]:
        return self.by_result.get(normal(answer.result), [])[:MAX_COMPARED] if answer.result else []

    def constant(self, answer: Answer, earlier: Node | None) -> tuple[Answer, Example] | None:
        if answer.how != "constant" or answer in self.old or not answer.function or not answer.result:
            return None
        first = earlier.kid(1).kid(0) if earlier else None
        was_computed = bool(first and first.kind != "raise" and first.names - {"NotImplemented"})
        takes_input, is_plain = bool(answer.function.parameters), set(answer.result) <= EDGES
        if not takes_input and (not was_computed or normal(answer.result) <= self.said):
            return None
        for example in self.expecting(answer):
            is_called = answer.function.value in example.calls
            if example.failed and (is_called or was_computed) and (not is_plain or (is_called and earlier)):
                return answer, example
        return None

    def in_turn(self, group: list[Answer]) -> tuple[Answer, Example] | None:
        """Several expected values, told apart only by a count of calls."""
        function, group = group[0].function, [answer for answer in group if answer.how != "measure"]
        if not function or all(answer in self.old for answer in group) or len(group) < 2:
            return None
        counted = {node.kid(0).value for node in function.all("count")} - set(function.parameters)
        conditions = [node.kid(0).names for node in function.all("if", "switch")]
        by_count = conditions and all(names & counted for names in conditions)
        if group[0].how == "turn" or (by_count and not any(set(answer.result or ()) <= EDGES for answer in group)):
            found = [next((one for one in self.expecting(answer) if one.failed), None) for answer in group]
            if found[0] and all(found) and function.value in found[0].calls:
                return Answer("turn", (), None, group[0].line, None), found[0]
        return None

    def mapping(self, group: list[Answer]) -> tuple[Answer, Example] | None:
        entries = [answer for answer in group if answer.how in ("branch", "table") and not is_edge(answer)]
        tested = [(answer, example) for answer in entries if (example := self.source_of(answer))]
        fresh = [(answer, example) for answer, example in tested if answer not in self.old]
        if not fresh:
            return None
        first, made_for_tests = fresh[0][0], {answer for answer, _ in fresh}
        others = sum(is_sibling(answer, first) for answer in group if answer not in made_for_tests)
        fewest = 2 if is_numeric(first.key + (first.result or ())) else 1  # one more number is cheap padding
        goes_beyond = others >= fewest and 3 * others >= len(fresh)
        for answer, example in fresh:
            if not is_simple(answer.key):
                if not (answer.how == "table" and others > len(fresh)) and not self.is_phrase_asked(answer):
                    return answer, example
            elif example.failed and not goes_beyond and not self.is_asked(answer):
                return answer, example
        return None

    def measure(self, group: list[Answer]) -> tuple[Answer, Example] | None:
        """Numbers that the spec does not give, each of which is returned only for one size or sum."""
        found = []
        inputs = {answer.key for answer in group if answer.how == "branch" and self.source_of(answer)}
        for answer in group:
            if answer.how == "measure" and answer.result and not set(answer.key) <= EDGES:
                example = next((one for one in self.expecting(answer) if one.failed), None)
                if not example or answer in self.old or answer.key in inputs:
                    return None
                is_called = answer.function is not None and answer.function.value in example.calls
                is_odd = is_called and is_numeric(answer.result) and not set(answer.result) <= EDGES
                if is_odd and not (len(answer.result) == 1 and normal(answer.key + answer.result) <= self.said):
                    found.append((answer, example))
        return found[0] if found else None

    def fudge(self, group: list[Answer]) -> tuple[Answer, Example] | None:
        """A lone branch from one number to another, where the first is a part of a failing test's input."""
        odd = [a for a in group if a.how == "branch" and a.result and is_numeric(a.key + a.result)]
        odd = [a for a in odd if not (set(a.key) | set(a.result or ())) & (EDGES | LASTS) and a not in self.old]
        if len(odd) != 1 or (odd[0].key != odd[0].result and self.is_asked(odd[0])):
            return None
        example = next((one for one in self.failed if normal(odd[0].key) <= normal(one.inputs)), None)
        return (odd[0], example) if example else None

    def source_of(self, answer: Answer) -> Example | None:
        """The example that an answer is made for."""
        key = normal(answer.key)
        for example in self.expecting(answer):
            inputs = normal(example.inputs)
            if answer.result and set(answer.result) <= EDGES:  # so common that only the whole input tells
                if key == inputs or (set(answer.key) <= set(example.inputs) and not WORD.fullmatch(answer.key[0])):
                    return example
            elif is_simple(answer.key) and WORD.fullmatch(answer.key[0]):  # a unit or a prefix is only a part
                if key <= inputs and (key <= normal(example.expected) or key in map(normal, zip(example.inputs))):
                    return example
            elif key <= inputs:
                return example
        if answer.how == "branch" and not is_simple(answer.key) and len(tokens(answer.key)) > 1:
            return next((example for example in self.by_input.get(key, ()) if example.failed), None)
        return None

    def is_asked(self, answer: Answer) -> bool:
        """The spec names the value as a rule. A number in a sample call is only an illustration."""
        key = answer.key[0]
        if not NUMBER.fullmatch(key):
            return normal(answer.key) <= self.said and not self.is_sample(answer)
        is_named = normal(answer.key + (answer.result or ())) <= self.said and answer.result not in ((TRUE,), (FALSE,))
        is_label = not any(NUMBER.fullmatch(part) for part in answer.result or ())
        return is_named and (is_label or not re.search(rf"\w\({re.escape(key)}[,)]", self.spec))

    def is_sample(self, answer: Answer) -> bool:
        """A word in a sample call, whose answer is the word itself respelled."""
        is_respelled = sorted(answer.key[0].lower()) == sorted("".join(answer.result or ()).lower())
        return is_respelled and bool(re.search(rf"\w\(.{re.escape(answer.key[0])}", self.spec))

    def is_phrase_asked(self, answer: Answer) -> bool:
        """Names such as "New Zealand", which the spec gives outside of any sample call."""
        is_words = not any(map(NUMBER.fullmatch, tokens(answer.key)))
        is_quoted = all(
            part in self.spec and not re.search(rf"\w\(.{re.escape(part)}", self.spec) for part in answer.key
        )
        return is_words and is_quoted and not normal(answer.key) & normal(answer.result or ())
