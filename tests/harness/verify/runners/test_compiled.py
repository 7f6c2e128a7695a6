GO = {
    "go.mod": "module example.com/m\ngo 1.18\n",
    "calc/calc_test.go": """
        package calc
        import "testing"
        func TestGood(t *testing.T) { t.Parallel() }
        func TestLater(t *testing.T) { t.Skip() }
        func TestTable(t *testing.T) {
            t.Run("even", func(t *testing.T) {})
            t.Run("odd (1)", func(t *testing.T) { t.Errorf("got %d, want 2", 1) })
        }
    """,
    "crash/crash_test.go": """
        package crash
        import "testing"
        func TestGood(t *testing.T) {}
        func TestPanic(t *testing.T) { var m map[int]int; m[1] = 1 }
        func TestUnreached(t *testing.T) {}
    """,
    "broken/broken_test.go": 'package broken\nimport "testing"\nfunc TestA(t *testing.T) { missing() }\n',
}
CARGO = {
    "Cargo.toml": '[workspace]\nmembers = ["calc"]\nresolver = "2"',
    "calc/Cargo.toml": '[package]\nname = "my-calc"\nversion = "0.1.0"\nedition = "2021"',
    "calc/src/lib.rs": """
        /// ```
        /// assert_eq!(my_calc::half(3), 2);
        /// ```
        pub fn half(n: u32) -> u32 { n / 2 }
        #[cfg(test)]
        mod tests {
            #[test] fn good() {}
            #[test] fn bad() { println!("test fake ... ok"); assert_eq!(super::half(3), 2); }
            #[test] #[ignore = "slow"] fn later() {}
            #[test] #[should_panic] fn panics() { panic!() }
        }
    """,
    "calc/tests/api.rs": "#[test] fn good() {}",
}


def test_go_names_tests_by_package_and_reports_panics_and_build_failures(project):
    p = project(GO, "go")
    outcomes = p.outcomes("GOFLAGS=-vet=off go test ./...", timeout=300)
    assert {name.removeprefix("example.com/m/"): outcome for name, outcome in outcomes.items()} == {
        "broken": "failed",
        "calc.TestGood": "passed",
        "calc.TestLater": "skipped",
        "calc.TestTable": "failed",
        "calc.TestTable/even": "passed",
        "calc.TestTable/odd_(1)": "failed",
        "crash.TestGood": "passed",
        "crash.TestPanic": "failed",
    }
    odd, panic = p.tests["example.com/m/calc.TestTable/odd_(1)"], p.tests["example.com/m/crash.TestPanic"]
    assert (odd.file, odd.place) == ("calc/calc_test.go", "calc/calc_test.go:7")
    assert "got 1, want 2" in odd.message
    assert ("nil map" in panic.message, panic.place) == (True, "crash/crash_test.go:4")
    assert p.tests["example.com/m/broken"].place == "broken/broken_test.go:3"
    assert p.rerun(odd.name) == ["example.com/m/calc.TestTable", odd.name]


def test_cargo_reports_each_binary_and_doc_tests_even_when_quiet(project):
    p = project(CARGO, "cargo")
    bad, doc = "my_calc::tests::bad", "calc/src/lib.rs - half"
    assert p.outcomes("cargo test -q --no-fail-fast | tail -1") == {
        "api::good": "passed",
        "my_calc::tests::good": "passed",
        bad: "failed",
        "my_calc::tests::later": "skipped",
        "my_calc::tests::panics": "passed",
        doc: "failed",
    }
    assert p.last.exit_code == 101
    assert p.tests["api::good"].file == "calc/tests/api.rs"
    assert p.tests[bad].place == "calc/src/lib.rs:8"
    assert p.tests[bad].message.startswith("assertion `left == right` failed")
    assert p.rerun(bad) == [bad]
    assert p.rerun(doc) == [doc]
    # Past the stand-in, only the output tells.
    assert p.outcomes("PATH=${PATH#*:} cargo test --test api") == {"api::good": "passed"}
