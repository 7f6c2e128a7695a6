import re
from datetime import date

from support.referee import call
from support.scenario import CALC, PYTEST, done, give_up, spec

ALIKE = """
import pytest

@pytest.mark.parametrize("page", range(21))
def test_page(page):
    raise ValueError("Missing manifest " + "entry")
"""


def test_failures_with_one_cause_show_it_once_and_are_said_to_be_the_agents(scenario):
    def script():
        start = (yield call("create_file", path="new.txt", content="x")).prompt
        for text in (start, (yield done()).result):
            assert text.count("Missing manifest entry") == 1 and "20 more with the same error" in text
            assert "FAILED tests/test_calc.py::test_add" in text and "yours to fix" in text
        yield give_up()

    assert scenario(script(), spec(f"`{PYTEST}`"), CALC | {"tests/test_a.py": ALIKE})["status"] == "blocked"


def test_the_first_message_has_the_date_the_budget_the_tools_and_the_hosts(scenario):
    def script():
        seen = yield call("bash", command="python3 --version")
        facts = re.search(r"<environment>(.*)</environment>", seen.prompt, re.DOTALL)[1]
        assert str(date.today()) in facts and "$7.00" in facts and "40 turns" in facts
        assert f"python3 {re.search(r'[0-9.]+', seen.result)[0]}" in facts and "node" not in facts
        assert "Allowed hosts: *.example.org, example.com:8080, " in facts  # and then the package registries
        yield give_up()

    task = spec(f"`{PYTEST}`", max_usd=7, max_turns=40, network='["example.com:8080", "*.example.org"]')
    assert scenario(script(), task, CALC)["status"] == "blocked"
