import time

from agentdesk.ops import child
from support.app import until


def test_a_program_that_keeps_failing_is_retried_ever_more_slowly_and_its_error_is_shown(tmp_path, capsys):
    failing = child.Child(child.Program("web", ["/bin/sh", "-c", "echo 'ERROR 100%s full'; exit 3"], {}), tmp_path)
    started = time.monotonic()
    until(lambda: failing.check() and failing.wait_s > 1)
    said = capsys.readouterr().err
    assert time.monotonic() - started >= 0.75
    assert said.count("web exited with 3: ERROR 100%s full") == 3 and said.count("logged an error") == 1
    assert (tmp_path / "web.log").read_text().count("100%s full") == 3


def test_logs_rotate(tmp_path, monkeypatch):
    monkeypatch.setattr(child, "LOG_BYTES", 1000)
    chatty = child.Child(child.Program("web", ["seq", "1000"], {"PATH": "/usr/bin:/bin"}), tmp_path)
    chatty.start()
    chatty.copier.join()
    chatty.wait(5)
    sizes = [path.stat().st_size for path in tmp_path.iterdir()]
    assert len(sizes) == 1 + child.OLD_LOGS and max(sizes) <= 1000
