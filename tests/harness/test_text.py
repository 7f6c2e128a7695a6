import random

import pytest

from agentdesk.harness.text import clean, clip, cut, one_line, plural, printable


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (b"a\0b\xff", "a\ufffdb\ufffd"),
        ("name\udcff", "name\ufffd"),
        (b"\x1b[1;31mred\x1b(B\x1b[m \x1b]8;;file:///a\x1b\\link\x1b]8;;\x07", "red link"),
        (b"1%\r50%\r100%\r\nnext\r\n", "100%\nnext\n"),
        ("tab\té😀\n", "tab\té😀\n"),
    ],
)
def test_clean_gives_plain_text(raw, text):
    assert clean(raw) == text


def test_any_bytes_become_storable_text_that_is_no_longer():
    rng = random.Random(1)
    for _ in range(2000):
        raw = bytes(rng.choices(b"\0\x1b[]m;\r\n\x07a\xf0\x9f\x98\x80\xed\xa0\xff", k=rng.randrange(30)))
        text = clean(raw)
        assert not set(text.encode()) & {0, 0x1B, 0x0D}
        assert len(text) <= len(raw)
        assert clean(text) == text


def test_a_cut_fits_keeps_both_ends_and_counts_what_is_missing():
    rng = random.Random(2)
    for _ in range(1000):
        text, limit = "".join(rng.choices("ab😀\n", [9, 9, 1, 1], k=rng.randrange(600))), rng.randrange(300)
        result = cut(text, limit)
        assert len(result) <= limit
        if len(text) <= limit:
            assert result == text
        elif limit > 40:
            head, rest = result.split("[... ")
            count, tail = rest.split(" characters cut ...]\n")
            kept = len(text) - int(count) - len(tail)
            assert head in (text[:kept], text[:kept] + "\n")
            assert text.endswith(tail)


def test_clipped_text_fits_its_limit():
    assert (clip("abcd", 4), clip("abcde", 4)) == ("abcd", "abc…")
    assert one_line(" a\n\x1b[1mb\tcdef", 6) == "a b c…"


def test_only_a_count_of_one_is_singular():
    assert [plural(count, "test") for count in (0, 1, 1200)] == ["0 tests", "1 test", "1,200 tests"]


def test_printable_text_has_no_control_characters_but_tabs_and_line_breaks():
    assert printable("a\x1b[2J\r\x9b\t\n") == "a\ufffd[2J\ufffd\ufffd\t\n"
