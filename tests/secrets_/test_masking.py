import base64
import json
import logging
import random
import string
from urllib.parse import quote

import pytest
from dotenv import dotenv_values

from agentdesk.harness import events as ev
from agentdesk.harness.masking import Mask, logged_through
from agentdesk.harness.sandbox import cut
from agentdesk.harness.secrecy import overridden, secrets_in, settings_in
from agentdesk.harness.usage import Usage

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


def test_no_cut_leaves_eight_characters_of_a_value():
    pieces = [VALUE[start : start + 8] for start in range(len(VALUE) - 7)]
    for padding in range(400):
        shown = MASK.text(cut("." * padding + VALUE + "." * (400 - padding), 200), printed=True)
        assert not any(piece in shown for piece in pieces)


def test_a_private_key_is_masked_with_its_lines_numbered():
    body = ["".join(random.Random(n).choices(string.ascii_letters, k=64)) for n in range(3)]
    lines = ["-----BEGIN PRIVATE KEY-----", *body, "-----END PRIVATE KEY-----"]
    shown = "\n".join(f"{number}\t{line}" for number, line in enumerate(lines, 1))
    assert Mask().text(shown, printed=True) == "1\t[masked:a private key]"
    assert Mask({"\n".join(lines): "PEM"}).text(f"> {body[1]}") == "> [masked:PEM]"


def test_thinking_is_never_altered():
    thinking = {"type": "thinking", "thinking": VALUE, "signature": "s"}
    reply = ev.Replied("main", "m", [thinking, {"type": "text", "text": VALUE}], "end_turn", Usage(), 0)
    assert MASK.over(reply).content == [thinking, {"type": "text", "text": "[masked:PAY_KEY]"}]


def test_a_logged_exception_is_masked(caplog):
    logged_through().add(MASK)
    logging.getLogger("any").error("It said %s", VALUE, exc_info=ValueError(VALUE))
    assert VALUE not in caplog.text and caplog.text.count("[masked:PAY_KEY]") == 2
