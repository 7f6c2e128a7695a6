import errno
import os
import random
import sys

import pytest

from agentdesk.harness.sandbox.executor import files


def test_a_write_makes_parents_and_keeps_every_byte(box):
    data = bytes(range(256)) * 20_000
    box.write("a/b/c", data)
    assert box.read("a/b/c") == data
    assert (box.listdir("a"), box.listdir("a/b")) == (["b/"], ["c"])


def test_a_write_keeps_the_mode_and_the_symlink(box, workspace):
    (workspace / "script").touch()
    (workspace / "script").chmod(0o751)
    (workspace / "link").symlink_to("script")
    box.write("link", b"new")
    assert (workspace / "link").is_symlink()
    assert ((workspace / "script").read_bytes(), (workspace / "script").stat().st_mode & 0o777) == (b"new", 0o751)


def test_failures_are_the_matching_errors_and_lose_nothing(box, workspace):
    box.write("file", b"12345")
    os.mkfifo(workspace / "fifo")
    for call, code in [
        (lambda: box.read("missing"), errno.ENOENT),
        (lambda: box.read("."), errno.EISDIR),
        (lambda: box.read("file", limit=4), errno.EFBIG),
        (lambda: box.read("fifo"), errno.EINVAL),
        (lambda: box.read("a\0b"), errno.EINVAL),
        (lambda: box.lines("/dev/zero", 1, 1), errno.EINVAL),
        (lambda: box.write("fifo", b""), errno.EINVAL),
        (lambda: box.write("file/under", b""), errno.ENOTDIR),
        (lambda: box.listdir("file"), errno.ENOTDIR),
    ]:
        with pytest.raises(OSError) as raised:
            call()
        assert raised.value.errno == code
    with pytest.raises(FileExistsError):
        box.write("file", b"", overwrite=False)
    assert box.read("file", limit=5) == b"12345"


def test_lines_are_split_on_newlines_only_and_capped(box):
    box.write("file", b"a\r\n\x0c\rb\n" + b"x" * 3_000_000 + b"\n\nlast")
    assert box.lines("file", 1, 99) == ([b"a\r", b"\x0c\rb", b"x" * files.MAX_LINE, b"", b"last"], 5)
    assert box.lines("file", 6, 1) == ([], 5)


def test_a_window_is_the_same_wherever_the_chunks_fall(tmp_path, monkeypatch):
    rng, path = random.Random(3), tmp_path / "file"
    for _ in range(1000):
        monkeypatch.setattr(files, "CHUNK", rng.randrange(1, 9))
        path.write_bytes(data := bytes(rng.choices(b"ab\n", k=rng.randrange(20))))
        first, count, expected = rng.randrange(1, 9), rng.randrange(5), data.splitlines()
        reply, window = files.lines(b"", str(path), first, count)
        assert (window.splitlines(), reply["total"]) == (expected[first - 1 :][:count], len(expected))


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has no such names")
def test_a_name_that_is_not_utf8_is_listed_as_text(box):
    assert box.run(r"touch $'caf\xe9'; ls", timeout=20).output == "caf\ufffd\n"
    assert box.listdir(".") == [".git/", "caf\ufffd"]
