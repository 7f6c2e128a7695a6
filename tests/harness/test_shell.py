import random
import shlex

import pytest

from agentdesk.harness.shell import commands


def shown(text):
    return [" ".join([*one.words, *(f">{path}" for path in one.writes), one.then]).strip() for one in commands(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A=1 git  pu\\\nsh 'a;b' x\"y\"\\z", ["A=1 git push a;b xyz"]),
        ("a && b || c | d; e & f\ng;", ["a &&", "b ||", "c |", "d ;", "e &", "f ;", "g"]),
        ("a && b 2>&1 >out word | c", ["a &&", "b word >out |", "c"]),
        ("(a; b) || c # d; e", ["a ;", "b ||", "c"]),
        ("if a; then b; fi; c", ["a ;", "b ;", "c"]),
        ("for x in y; do a; done > out", ["a >out"]),
        ("cat > f <<'E' && b\nrm x > y\nE\nc", ["cat >f &&", "b ;", "c"]),
        ("cat <<E > f\nrm x\nE", ["cat >f"]),
        ("cat <<E | b\nrm x\nE", ["cat |", "b"]),
        ("export A='b c'; [ -f x ] && > f", ["export A=b c ;", "[ -f x ] &&", ">f"]),
        ("a | b | c\nd 2>&1 | e\nf", ["a |", "b |", "c ;", "d |", "e ;", "f"]),
        ("a | b | c\nd && e", ["a |", "b |", "c ;", "d &&", "e"]),
        ("é | b | c > f # x\nd 2>&1\ne && f", ["é |", "b |", "c >f ;", "d ;", "e &&", "f"]),
        ("a # \\\nb \\\n c", ["a ;", "b c"]),
        ("", []),
    ],
)
def test_commands_are_split_as_the_shell_splits_them(text, expected):
    assert shown(text) == expected


def test_a_substitution_is_a_command_and_stays_in_its_word():
    found = commands('x=$(a 1); b "$(c)" > f')
    assert [(one.words, one.writes, one.substituted) for one in found] == [
        (("a", "1"), (), True),
        (("b", "$(c)"), ("f",), False),
        (("c",), (), True),
    ]


def test_quoted_words_come_back_whole():
    rng = random.Random(1)
    for _ in range(200):
        words = ("x", *("".join(rng.choices("ab é'\"$;|&<>()#`", k=rng.randint(1, 6))) for _ in range(3)))
        assert [one.words for one in commands(shlex.join(words))] == [words]


@pytest.mark.parametrize("rest", ["echo 'open", "\0\ud800", "$(" * 3000 + "b" + ")" * 3000, "b && " * 3000])
def test_malformed_or_deep_text_gives_what_could_be_read(rest):
    assert commands(f"first\n{rest}")[0].words == ("first",)
