import pytest

SUITE = """
    import unittest

    class Calc(unittest.TestCase):
        def test_good(self): pass
        def test_bad(self): self.assertEqual(1, 2)
        def test_sub(self):
            for n in (1, 2):
                with self.subTest(n=n): self.assertEqual(n, 2)
        def test_partly_skipped(self):
            with self.subTest(): self.skipTest("no")
        @unittest.skip("later")
        def test_skipped(self): pass
        @unittest.expectedFailure
        def test_known(self): self.fail()

    class Unready(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise OSError("no database")
        def test_never(self): pass

    if __name__ == "__main__":
        unittest.main()
"""
EXPECTED = {
    "test_calc.Calc.test_good": "passed",
    "test_calc.Calc.test_bad": "failed",
    "test_calc.Calc.test_sub": "failed",
    "test_calc.Calc.test_partly_skipped": "passed",
    "test_calc.Calc.test_skipped": "skipped",
    "test_calc.Calc.test_known": "skipped",
    "setUpClass (test_calc.Unready)": "failed",
}


@pytest.mark.parametrize("command", ["python -m unittest discover -s tests", "python tests/test_calc.py"])
def test_a_failure_has_its_assertion_place_and_rerun(project, command):
    p = project({"tests/test_calc.py": SUITE})
    outcomes = p.outcomes(command)
    assert {name.replace("__main__", "test_calc"): outcome for name, outcome in outcomes.items()} == EXPECTED
    assert p.last.runners == ("unittest",)
    bad = p.tests["test_calc.Calc.test_bad"]
    assert (bad.file, bad.place, bad.message) == (
        "tests/test_calc.py",
        "tests/test_calc.py:5",
        "AssertionError: 1 != 2",
    )
    assert p.tests["test_calc.Calc.test_sub"].message.startswith("In subtest (n=1): ")
    for test in p.last.failures:
        assert p.rerun(test.name) == [test.name]


def test_a_module_that_does_not_import_is_a_failure(project):
    p = project({"tests/__init__.py": "", "tests/test_a.py": "x = 1\nimport missing"})
    (test,) = p.check("python -m unittest").tests
    assert (test.name, test.file, test.place) == ("tests.test_a", "tests/test_a.py", "tests/test_a.py:2")
    assert test.message == "ModuleNotFoundError: No module named 'missing'"


def test_namesakes_in_two_folders_stay_distinct(project):
    source = "import unittest\nclass T(unittest.TestCase):\n    def test(self): assert {}"
    p = project({"a/test_x.py": source.format(1), "b/test_x.py": source.format(0)})
    outcomes = p.outcomes("(cd b; python -m unittest); cd a; python -m unittest")
    assert outcomes == {"test_x.T.test": "passed", "test_x.T.test #2": "failed"}


def test_an_early_exit_shows_what_was_reached(project):
    source = """
        import os, unittest
        class T(unittest.TestCase):
            def test_a(self): unittest.TestSuite([unittest.FunctionTestCase(lambda: 1 / 0)])(unittest.TestResult())
            def test_b(self): os._exit(0)
            def test_c(self): pass
    """
    outcomes = project({"test_x.py": source}).outcomes("python -m unittest")
    assert outcomes == {"test_x.T.test_a": "passed", "test_x.T.test_b": "failed"}


@pytest.mark.parametrize("options", ["", "--parallel 2"])
def test_djangos_runner_is_recorded(project, options):
    manage = """
        import os, django.core.management
        os.environ["DJANGO_SETTINGS_MODULE"] = "conf"
        django.core.management.execute_from_command_line()
    """
    source = """
        import time
        from django.test import SimpleTestCase
        class A(SimpleTestCase):
            def test_good(self): open("done", "w").close()
        class B(SimpleTestCase):
            def test_bad(self):
                import os
                while not os.path.exists("done"): time.sleep(0.05)
                time.sleep(0.2)
                self.assertIn(1, [])
    """
    p = project({"manage.py": manage, "conf.py": "SECRET_KEY = 'x'", "test_x.py": source})
    assert p.outcomes(f"python manage.py test {options}") == {
        "test_x.A.test_good": "passed",
        "test_x.B.test_bad": "failed",
    }
    assert p.tests["test_x.B.test_bad"].place == "test_x.py:10"
    assert p.rerun("test_x.B.test_bad") == ["test_x.B.test_bad"]
