from agentdesk.harness.session.checking import discard
from support.repos import write


def test_a_small_checkout_is_gone_when_it_is_discarded(tmp_path):
    write(tmp_path / "run", {"proof/work/a.txt": "one\n"})
    discard(tmp_path / "run/proof")
    assert not list((tmp_path / "run").iterdir())
