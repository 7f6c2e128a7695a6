import base64
import json
import logging
import random
import string
import subprocess
from urllib.parse import quote

import pytest
from dotenv import dotenv_values

from agentdesk.harness import events as ev
from agentdesk.harness.events.usage import Usage
from agentdesk.harness.secrets.masking import Mask, MaskedStream, forms, logged_through
from agentdesk.harness.secrets.values import overridden, secrets_in, settings_in
from agentdesk.harness.text import cut

VALUE = 'q7/Zp+"k9 w&Xr2mVt81LbNc'
MASK = Mask({VALUE: "PAY_KEY"})
TOKEN = "f3a91c07be5d4426a8c1d90e7b"


def found_in(path, content):
    return {part for pair in settings_in(path, content) for part in secrets_in(*pair)}


@pytest.mark.parametrize(
    "line",
    [
        *("DEBUG=1", "DB_PASSWORD=postgres", "HOST=localhost", "PORT=5432", "TOKEN_TTL=86400000", "AUTHOR=somebody"),
        *("DATABASE_URL=postgres://postgres:postgres@localhost:5432/app", "SETTINGS=shop.settings.development"),
        *("KEY_FILE=certs/dev.pem", "MODEL=claude-sonnet-4-5-20250929", "API_KEY=${OTHER_KEY}", "SECRET=xxxxxxxxxx"),
        *("DEBUG=true", "AUTH_PROVIDER=github", "SORT_KEY=created", "MAX_TOKENS=100000", "REQUIRE_PASSWORD=disabled"),
        *("# The password: chosen by you", "DATABASE_URL=postgres://app:bakery@db/bakery"),
    ],
)
def test_ordinary_values_are_no_secret(line):
    assert not found_in(".env", line.encode())


@pytest.mark.parametrize(
    ("path", "text", "secret"),
    [
        (".env", "DB_PASSWORD='correct horse' # mine", "correct horse"),
        (".env", "URL=postgres://app:wint%40r-sun9@db/app", "wint@r-sun9"),
        (".env", f"# OLD={TOKEN}", TOKEN),
        (".env", f"HOOK=https://chat.test/hooks/{TOKEN}", TOKEN),
        (".env", "DB='Server=db;Password=wintersun9'", "wintersun9"),
        (".env", "DB_PASSWORD=hunter2", "hunter2"),
        (".env", "DB_PASS_PROD=48291736", "48291736"),
        (".env", "API_KEY=$ecret99", "$ecret99"),
        (".env", "URL=postgres://app:x7Kq@db/app", "://app:x7Kq@"),
        ("local.json", '{"apiKey": "winter"}', "winter"),
        (".npmrc", "//registry.test/:_authToken=wintersun9", "wintersun9"),
        ("config/master.key", TOKEN, TOKEN),
        ("local.yml", "db:\n  password: wintersun9\n", "wintersun9"),
        ("account.json", '{"a": {"private_key": "one\\ntwo-three"}}', "one\ntwo-three"),
    ],
)
def test_secrets_are_found_in_files_of_any_format(path, text, secret):
    assert secret in found_in(path, text.encode())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_dotenv_is_read_and_overridden_however_it_was_saved(encoding, newline):
    lines = ["export A_KEY = 'wintersun9'", "", "# café", "not a setting", "  B=old # why", "C=3"]
    content = newline.join(lines).encode(encoding)
    assert found_in(".env", content) == {"wintersun9"}
    after = overridden(".env", content, {"B": "new", "UNUSED": "x"}).decode(errors="replace").split(newline)
    assert after[:2] + after[3:] == [lines[0], "", "not a setting", "  B=new", "C=3"]


def test_any_override_reads_back_as_it_was_set(tmp_path):
    chance = random.Random(1)
    for _ in range(200):
        value = "".join(chance.choices("ab '\"\\\n#$=é\t", k=8))
        (tmp_path / ".env").write_bytes(overridden(".env", b'A="x\ny"\nB=2\n', {"A": value}))
        assert dotenv_values(tmp_path / ".env", interpolate=False) == {"A": value, "B": "2"}


def test_a_value_is_masked_as_programs_print_it():
    encoded = [base64.b64encode(f"{user}{VALUE}\n".encode()).decode() for user in ("", "a:", "ab:", "abc:")]
    for printed in (VALUE, json.dumps(VALUE), quote(VALUE, safe=""), repr(VALUE), *encoded):
        assert len(MASK.text(printed).replace("[masked:PAY_KEY]", "")) < 12, printed


def test_a_value_is_masked_as_a_shell_quotes_it():
    value = """q7'Z$p"k9`w"""
    shell = subprocess.run(["bash", "-xc", 'export -p; : "$V"'], env={"V": value}, capture_output=True, text=True)
    shown = Mask({value: "V"}).text(shell.stdout + shell.stderr)
    assert shown.count("[masked:V]") == 2 and "k9" not in shown


def test_a_value_of_short_lines_is_masked_whole_and_by_line():
    mask = Mask({"ann\nhunter2": "LOGIN"})
    assert mask.text("ann\nhunter2, 2\thunter2") == "[masked:LOGIN], 2\t[masked:LOGIN]"


@pytest.mark.parametrize("value", [VALUE, "Zq7!xK9", "QZQZQZQZ9"])
def test_no_cut_leaves_two_characters_of_a_value(value):
    mask, pieces = Mask({value: "V"}), [value[start : start + 2] for start in range(len(value) - 1)]
    for padding in range(400):
        shown = mask.text(cut("." * padding + value + "." * (400 - padding), 200), printed=True)
        assert not any(piece in shown for piece in pieces)


@pytest.mark.parametrize("seed", range(10))
def test_a_stream_shows_what_masking_the_whole_text_gives_however_it_is_split(seed):
    chance = random.Random(seed)
    for _ in range(60):  # so few letters make values overlap themselves and each other
        values = ["".join(chance.choices('xyy"é', k=chance.randint(6, 10))) for _ in range(chance.randint(1, 3))]
        mask, shown = Mask({value: f"V{number}" for number, value in enumerate(values)}), []
        printed = sorted(form for value in values for form in forms(value))
        parts = [*values, *chance.choices(printed, k=4), *(value[: chance.randrange(9)] for value in values), " ", "y"]
        text = rest = "".join(chance.choices(parts, k=12))
        stream = MaskedStream(mask, shown.append)
        while rest:
            size = chance.choice([0, 1, 1, 2, 5, 20])
            stream.write(rest[:size])
            rest = rest[size:]
        stream.flush()
        assert "".join(shown) == mask.text(text)
        assert not any(form in "".join(shown) for form in printed)


def test_a_stream_holds_back_only_what_may_start_a_value():
    stream = MaskedStream(MASK, (shown := []).append)
    for chunk in ("It is ", f"not {VALUE[:5]}", "."):
        stream.write(chunk)
    assert shown == ["It is ", "not ", f"{VALUE[:5]}."]


def test_a_private_key_is_masked_with_its_lines_numbered():
    body = ["".join(random.Random(n).choices(string.ascii_letters, k=64)) for n in range(3)]
    lines = ["-----BEGIN PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----"]
    shown = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
    assert Mask().text(shown, printed=True) == "1\t[masked:a private key]"
    assert Mask({"\n".join(lines): "PEM"}).text(f"> {body[1]}") == "> [masked:PEM]"


def test_thinking_is_masked_and_its_signature_is_not():
    thinking = {"type": "thinking", "thinking": VALUE, "signature": VALUE}
    reply = ev.ModelResponse("main", "m", [thinking, {"type": "text", "text": VALUE}], "end_turn", Usage(), 0)
    masked = "[masked:PAY_KEY]"
    assert MASK.over(reply).content == [thinking | {"thinking": masked}, {"type": "text", "text": masked}]


def test_a_logged_exception_is_masked(caplog):
    logged_through().add(MASK)
    logging.getLogger("any").error("It said %s", VALUE, exc_info=ValueError(VALUE))
    assert VALUE not in caplog.text and caplog.text.count("[masked:PAY_KEY]") == 2
