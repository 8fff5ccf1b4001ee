"""Test output keeps every failing test's name, each distinct failure and the totals.

The files in runs/ are what the real runners printed for a small project.
"""

import re
from pathlib import Path

import pytest

from offturn.context.shrink import shrink

PYTEST = [
    *(f"FAILED tests/test_cart.py::test_discount_keeps_cents[{n}]" for n in (15, 25)),
    *(
        f"FAILED tests/test_cart.py::test_empty_cart_is_free[{currency}]"
        for currency in ("EUR", "US dollar - cash", "JPY")
    ),
    "ERROR tests/test_cart.py::TestOrders::test_is_saved",
    "ERROR tests/test_cart.py::TestOrders::test_is_listed",
    "assert 8 == (10 - (15 / 10))",
    "assert 7 == (10 - (25 / 10))",
    "applying 25",
    "ValueError: an empty cart has no total",
    "ConnectionError: cannot reach db.internal:5432",
    "total() will need a currency",
    "5 failed, 26 passed, 1 skipped, 1 warning, 2 errors",
]
NEEDED = {
    "pytest-verbose": PYTEST,
    "pytest-colour": PYTEST,
    "pytest-xdist": PYTEST,
    "unittest": [
        "FAIL: test_discount_keeps_cents",
        *(f"(currency='{currency}')" for currency in ("EUR", "USD", "JPY")),
        "AssertionError: 8 != 8.5",
        "ValueError: an empty cart has no total",
        "Ran 29 tests",
        "FAILED (failures=1, errors=3, skipped=1)",
    ],
    "go": [
        "--- FAIL: TestDiscount/percent_15",
        "TestDiscount/percent_25\n    cart_test.go:5: total = 8, want 7.5",
        "--- FAIL: TestEmptyCart",
        "panic: runtime error: index out of range",
        "cart_test.go:3",
        "[22 passed]\nFAIL\texample.com/shop",
    ],
    "cargo": [
        *(f"tests::empty_cart_{currency} ... FAILED" for currency in ("eur", "usd", "jpy")),
        "  left: 8\n right: 9",
        "index out of bounds: the len is 0 but the index is 0",
        "20 passed; 4 failed; 1 ignored",
    ],
    "jest": [
        *(f"● cart › empty cart is free in {currency}" for currency in ("EUR", "USD", "JPY")),
        "Expected: 8.5\n    Received: 8",
        "TypeError: Reduce of empty array",
        "4 failed, 1 skipped, 21 passed, 26 total",
    ],
}


def run(name):
    return (Path(__file__).parent / "runs" / f"{name}.txt").read_text(encoding="utf-8")


def pytest_run(*results, totals="1 failed, 20 passed"):
    passes = [f"t.py::test_{n} PASSED [ 10%]" for n in range(20)]
    lines = ["=== test session starts ===", *passes, *results, f"=== {totals} in 0.10s ==="]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", NEEDED)
def test_failures_and_totals_stay_and_passing_tests_go(name):
    shrunk = shrink(run(name), ref="m7")
    assert [needed for needed in NEEDED[name] if needed not in shrunk.text] == []
    assert not re.search(r"price[_\[]\d|one item costs \d|chatty|\x1b", shrunk.text)
    assert len(shrunk.text) < 0.65 * len(run(name))
    assert not shrunk.lossless
    assert re.search(r"\[Left out: .*passing tests.*\]\n.*fetch_original ref=m7\]$", shrunk.text)


@pytest.mark.parametrize("name", NEEDED)
def test_a_terminals_line_ends_and_a_byte_order_mark_change_nothing(name):
    assert shrink("\ufeff" + run(name).replace("\n", "\r\n")).text == shrink(run(name)).text


def test_a_failure_that_repeats_is_given_once():
    text = shrink(run("pytest-verbose")).text
    assert text.count('raise ConnectionError(f"cannot reach {url}")') == 1
    assert "[Same as ERROR at setup of TestOrders.test_is_saved]" in text


def test_cases_that_fail_alike_keep_only_their_own_values():
    def failure(n):
        code = ["    def test_price(n):", ">       assert lookup(prices, n).total == expected(n)"]
        code += ["               ^^^^^^^^^^^^^^^^^", "", "tests/test_prices.py:12: in test_price"]
        return [f"___ test_price[{n}] ___", f"n = {n}", *code, f"E   KeyError: {n}"]

    text = shrink(pytest_run("=== FAILURES ===", *failure(1), *failure(2))).text
    assert "[2] ___\n[As test_price[1], but with:]\nn = 2\nE   KeyError: 2\n" in text


STACK = "".join(f"\n      at Layer{n}.call (lib/layer{n}.js:1:1)" for n in range(8))
JAVASCRIPT = {
    "node": ("", "✔ good {n} (1ms)", "✖ bad {n} (1ms)\n  Error: got {n}" + STACK, "ℹ tests 40"),
    "mocha": (
        "",
        "    ✔ good {n}",
        "  {n}) bad {n}:\n  Error: got {n}" + STACK,
        "  20 passing (1s)",
    ),
    "vitest": ("", " ✓ good {n}", " FAIL  bad {n}\nError: got {n}" + STACK, "   Tests  20 failed"),
    "tap": (
        "TAP version 13",
        "# Subtest: good {n}\nok {n} - good {n}\n  ---\n  good: 1\n  ...",
        "# Subtest: bad {n}\nnot ok {n} - bad {n}\n  ---\n  Error: got {n}" + STACK + "\n  ...",
        "ok 41 - later # SKIP\n# fail 20",
    ),
}


@pytest.mark.parametrize("runner", JAVASCRIPT)
def test_javascript_runners_name_every_failure_and_give_a_shared_stack_once(runner):
    opening, passed, failed, totals = JAVASCRIPT[runner]
    tests = [form.format(n=n) for form in (passed, failed) for n in range(10, 30)]
    text = shrink("\n".join([opening, *tests, totals])).text
    assert all(f"bad {n}" in text and f"Error: got {n}" in text for n in range(10, 30))
    assert (text.count("Layer5"), text.count("good")) == (1, 0)
    assert totals in text


def test_a_run_that_was_cut_off_still_names_its_failures():
    text = shrink(run("pytest-verbose").partition("= ERRORS =")[0]).text
    assert [name for name in PYTEST[:7] if name not in text] == []


def test_a_test_that_fails_and_then_breaks_its_teardown_is_named_once():
    text = shrink(pytest_run("FAILED t.py::test_x - KeyError", "ERROR t.py::test_x - OSError")).text
    assert "FAILED t.py::test_x - KeyError (also ERROR - OSError)" in text


def test_two_runs_in_one_output_are_told_apart():
    text = shrink(pytest_run("FAILED t.py::test_x - KeyError") * 2).text
    assert text.count("FAILED t.py::test_x - KeyError\n") == text.count("[20 PASSED in t.py]") == 2


def test_a_few_passing_tests_stay_named():
    lines = [f"tests/test_cart.py::test_case_{n} PASSED [100%]" for n in range(8)]
    assert shrink("\n".join(["=== test session starts ===", *lines])) is None


def test_a_shell_trace_before_a_run_keeps_its_commands_and_what_they_printed():
    trace = "+ source env.sh\n" + "++ export A='one\ntwo'\n" * 30 + "no such user\n+ pytest -v\n"
    assert shrink(trace + pytest_run()).text.startswith("+ source env.sh\nno such user\n+ pytest")
    assert shrink(trace) is None


def go_package(name, *lines):
    passes = [f"=== RUN   TestOk{n}\n--- PASS: TestOk{n} (0.00s)" for n in range(15)]
    return "\n".join([*passes, *lines, f"FAIL\t{name}\t0.1s\n"])


def test_a_go_test_that_never_ended_is_named():
    text = shrink(go_package("a", "=== RUN   TestHangs", "panic: test timed out after 1s")).text
    assert text.startswith("=== RUN   TestHangs\npanic: test timed out")


def test_a_go_test_that_passes_in_another_package_keeps_its_failure():
    passing = go_package("a", "=== RUN   TestNew", "    a.go:1: fine", "--- PASS: TestNew (0.00s)")
    failing = go_package("b", "=== RUN   TestNew", "    b.go:1: wrong", "--- FAIL: TestNew (0.00s)")
    text = shrink(passing + failing).text
    assert "b.go:1: wrong\n--- FAIL: TestNew" in text
    assert "fine" not in text


@pytest.mark.parametrize("quote", ["```", '"""'])
def test_a_run_quoted_in_a_document_or_in_code_stays(quote):
    assert shrink(f"EXPECTED = {quote}\n{run('pytest-verbose')}{quote}\n") is None
