"""A CI log loses its times and the bulk of its passed steps, and keeps why it failed."""

import pytest

from offturn.context.shrink import shrink
from offturn.context.shrink.select import select
from tests.context.shrink.logs import traffic

GITHUB = "2026-03-01T09:00:00.1234567Z "
PREFIXES = [
    GITHUB,
    f"build\tUNKNOWN STEP\t{GITHUB}",
    "[2026-03-01T09:00:00.123Z] ",
    "2026-03-01T09:00:00.123456Z 01O ",
    "09:00:00 ",
]
CHATTER = [f"Prepared part {n} for the runner" for n in range(150)]
FAILED_STEP = [
    "##[group]Run yarn lint",
    "These files need formatting:",
    "api/rates1.ts",
    "api/rates2.ts",
    "##[error]Process completed with exit code 1.",
]


def stamped(lines, prefix=GITHUB):
    return "".join(f"{prefix}{line}\n" for line in lines)


@pytest.mark.parametrize("prefix", PREFIXES)
def test_every_failing_test_is_named_beneath_any_runners_prefix(prefix):
    names = [f"tests/test_shop.py::test_write[case{n}]" for n in range(40)]
    failures = [f"FAILED {name} - DeprecationWarning: the old unit is going away" for name in names]
    shrunk = shrink(stamped([*CHATTER, *failures, "40 failed in 31.20s"], prefix))
    assert shrunk.kind == "ci"
    assert [name for name in names if f"\nFAILED {name} - " not in shrunk.text] == []


def test_lines_keep_their_order_even_without_the_runners_marks():
    lines = [*CHATTER, *FAILED_STEP[1:-1], "error Command failed with exit code 1."]
    assert "\n".join(lines) in shrink(stamped(lines)).text


def test_a_passed_step_keeps_its_title_its_end_and_its_failures_and_says_which_lines_are_gone():
    step = ["##[group]Run yarn", *CHATTER[:70], "Could not fetch fsevents", *CHATTER[70:]]
    log = stamped(["Runner 2.3", *step, *FAILED_STEP])
    assert shrink(log).text.split("\n")[2:-1] == [
        "##[group]Run yarn",
        "[… lines 3-71 …]",
        *step[70:75],
        "[… lines 77-150 …]",
        *step[-3:],
        *FAILED_STEP,
    ]
    assert select(log, lines=(3, 71)) == stamped(CHATTER[:69])


def test_no_step_is_cut_when_none_failed():
    lines = ["##[group]Run yarn", *CHATTER, "Post job cleanup."]
    assert "\n".join(lines) in shrink(stamped(lines)).text


def test_a_failed_step_is_shrunk_by_what_it_printed():
    passes = [f"^[[32ma.py::test_{n} PASSED^[[0m" for n in range(50)]
    run = [
        "=== test session starts ===",
        *passes,
        "." * 900 + "F",
        "FAILED a.py::test_x - assert 0",
    ]
    text = shrink(stamped([FAILED_STEP[0], *run, FAILED_STEP[-1]])).text
    assert "[50 PASSED in a.py]\n[Progress marks: 900 '.', 1 'F']\nFAILED a.py::test_x" in text


def test_a_very_long_stretch_that_reports_nothing_keeps_its_ends():
    files = [f"packing dist/file{n}.js" for n in range(1000)]
    text = shrink(stamped([FAILED_STEP[0], *files, FAILED_STEP[-1]])).text
    assert "dist/file99.js\n[… 800 lines …]\npacking dist/file900.js" in text


def test_a_long_pause_is_told_even_across_midnight():
    log = stamped(CHATTER, "2026-03-01T23:59:00.1234567Z ")
    log += stamped(["##[error]The operation was canceled."], "2026-03-02T00:29:00.1234567Z ")
    assert "\n[1800 s later]\n##[error]The operation" in shrink(log).text


def test_a_byte_order_mark_and_other_line_ends_change_nothing():
    log = stamped(["Runner 2.3", "##[group]Run yarn", *CHATTER, "", *FAILED_STEP])
    assert shrink("\ufeff" + log.replace("\n", "\r\n")) == shrink(log)


def test_a_server_log_and_rows_of_data_with_such_times_are_not_ci_logs():
    assert shrink(stamped(traffic("python default", 300).splitlines())).kind == "log"
    assert shrink(stamped(f"21.{n} 1013.{n}" for n in range(300))) is None
