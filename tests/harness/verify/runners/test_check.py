import os
import time

import pytest

REPORT = """
    <testsuites><testsuite name="Calc" file="spec/calc.rb">
      <testcase classname="Calc" name="adds"/>
      <testcase classname="Calc" name="adds"><skipped/></testcase>
      <testcase classname="Calc" name="halves"><failure message="1 is not 2">at ./spec/calc.rb:7</failure></testcase>
    </testsuite></testsuites>
"""
FROM_REPORT = {"Calc::adds": "passed", "Calc::adds #2": "skipped", "Calc::halves": "failed"}


def test_an_unknown_runner_gives_only_the_exit_status_with_pipefail(project):
    check = project({}).check("(echo '3 passed'; exit 3) | cat")
    assert (check.exit_code, check.output, check.runners, check.tests) == (3, "3 passed\n", (), ())


def test_a_command_that_empties_the_temp_folder_still_has_its_status(project):
    assert project({}).check('rm -rf "$TMPDIR"/check-*; exit 4').exit_code == 4


def test_junit_xml_that_the_command_wrote_is_read(project):
    p = project({"report.txt": REPORT})
    assert p.outcomes("mkdir out && cat report.txt > 'out/a b.xml'") == FROM_REPORT
    failure = p.tests["Calc::halves"]
    assert (failure.file, failure.place, failure.message) == ("spec/calc.rb", "spec/calc.rb:7", "1 is not 2")
    assert p.last.runners == ("junit",)


def test_junit_xml_from_before_the_command_never_counts(project):
    p = project({"fresh.xml": REPORT, "future.xml": REPORT, "old.xml": REPORT})
    os.utime(p.root / "future.xml", (time.time() + 999,) * 2)
    assert p.check("mv old.xml moved.xml").runners == ()


@pytest.mark.parametrize(
    "text",
    [REPORT[:200], f"<html>{REPORT}</html>", f'<!DOCTYPE t [<!ENTITY a "b">]>{REPORT}'],
    ids=["cut-short", "other-xml", "entities"],
)
def test_xml_that_is_not_a_whole_report_is_ignored(project, text):
    assert project({"report.txt": text}).check("cat report.txt > a.xml").runners == ()


def test_a_run_that_a_probe_saw_is_not_counted_again_from_its_xml(project):
    p = project({"report.txt": REPORT, "test_a.py": "def test_a(): pass"})
    assert p.outcomes("pytest --junitxml=py.xml; cat report.txt > rb.xml") == FROM_REPORT | {
        "test_a.py::test_a": "passed"
    }
    assert p.last.runners == ("junit", "pytest")


def test_a_report_too_large_to_read_at_once_is_read_whole(project):
    case = '<testcase name="t{}"><system-out>' + "é" * 5000 + "</system-out></testcase>"
    p = project({"report.txt": f"<testsuite>{''.join(map(case.format, range(2100)))}</testsuite>"})
    assert len(p.check("cat report.txt > a.xml").tests) == 2100
