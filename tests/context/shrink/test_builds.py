"""Installs and builds lose their progress lines, and nothing that only looks like one."""

import pytest

from offturn.context.shrink import shrink
from offturn.context.shrink.lines import reports_failure

# Each tool's progress line, and a line that shows which tool it is.
TOOLS = {
    "pip": ("Collecting lib{n}>=1.0 (from shop)", "Successfully installed lib1-1.0 shop-2.0"),
    "cargo": ("   Compiling lib{n} v1.0.{n}", "    Finished `dev` profile target(s) in 3.1s"),
    "go": ("go: downloading example.com/lib{n} v1.0.{n}", "ok  \texample.com/shop\t0.1s"),
    "npm": ("npm http fetch GET 200 https://example.com/lib{n} 31ms", "added 30 packages in 2s"),
    "apt": ("Unpacking lib{n}:amd64 (1.{n}-1) ...", "Reading package lists... Done"),
    "git": ("Receiving objects:  {n}% ({n}/100)", "Switched to a new branch 'main'"),
    "docker pull": ("{n:012x}: Pulling fs layer", "Status: Downloaded newer image for shop"),
    "Gradle": ("> Task :lib{n}:compileJava UP-TO-DATE", "BUILD SUCCESSFUL in 4s"),
    "Maven": (
        "[INFO] Downloaded from central: https://example.com/{n}.pom (2.1 kB at 30 kB/s)",
        "[INFO] BUILD SUCCESS",
    ),
}


def thirty(line):
    return [line.format(n=n) for n in range(30)]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("tool", TOOLS)
def test_progress_becomes_a_gap_in_its_place(tool, line_end):
    progress, result = TOOLS[tool]
    shrunk = shrink(line_end.join(["$ make", *thirty(progress), result]), ref="m3")
    assert shrunk.text.split("\n")[:3] == ["$ make", f"[… 30 lines of {tool} progress …]", result]
    assert not shrunk.lossless


@pytest.mark.parametrize(
    "line",
    [
        "Collecting payment for invoice 10{n}: FAILED, card declined",
        "Collecting payment for invoice 10{n}",
        "Downloading report-{n}.pdf (12 kB)",
        "Checking account-{n} v2 for arrears",
        "Preparing parcel {n} ... done",
        "npm verbose stack Error: step {n} broke",
    ],
)
def test_lines_that_only_resemble_progress_stay_even_beside_a_real_install(line):
    results = [result for _, result in TOOLS.values()]
    assert shrink("\n".join([*thirty(line), "Finished billing", *results])) is None


def test_progress_without_its_tools_sign_stays():
    assert shrink("\n".join([*thirty("Collecting parcel{n}"), "Finished the round"])) is None


def test_the_step_before_a_failure_stays():
    failure = "error: could not compile `lib29` (lib) due to 1 previous error"
    text = shrink("\n".join([*thirty(TOOLS["cargo"][0]), failure])).text
    assert text.startswith(
        f"[… 29 lines of cargo progress …]\n   Compiling lib29 v1.0.29\n{failure}"
    )


def test_requirements_that_pip_found_keep_their_versions():
    line = "Requirement already satisfied: lib{n}>=1 in /srv/site-packages (from rich) (1.{n})"
    text = shrink("\n".join(thirty(line))).text
    assert text.startswith(
        "Requirements already satisfied in /srv/site-packages: lib0 1.0, lib1 1.1"
    )


def test_a_maven_build_is_no_server_log_and_keeps_each_error():
    errors = [f"[ERROR] /src/Shop.java:[{n},9] cannot find symbol" for n in range(120)]
    lines = ["[INFO] Scanning for projects...", *thirty(TOOLS["Maven"][0]), "[INFO] Compiling"]
    assert "\n".join(errors) in shrink("\n".join([*lines, *errors, "[INFO] BUILD FAILURE"])).text


def test_a_docker_build_keeps_the_failed_step_whole_and_the_end_of_the_others():
    failed = ["#6 [3/3] RUN make", *thirty("#6 0.{n} cc part{n}.c"), "#6 ERROR: exit code: 2"]
    lines = [
        "#4 [1/3] FROM docker.io/library/debian",
        *thirty(f"#4 sha256:{'ab' * 32} {{n}}MB / 30MB 0.{{n}}s"),
        "#4 DONE 2.0s",
        "#5 [2/3] RUN ./configure",
        "#5 0.1 WARNING: no zlib",
        *thirty("#5 1.{n} checking for feature {n}"),
        "#5 DONE 3.1s",
    ]
    text = shrink("\n".join(lines + failed)).text
    assert "debian\n[… 30 lines of build progress …]\n#4 DONE" in text
    assert "no zlib\n[… 25 lines of build progress …]\n#5 1.25 checking" in text
    assert "\n".join(failed) in text


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("npm ERR! code 1", True),
        ("KeyError: 'id'", True),
        ("E: Unable to locate package x", True),
        ("Tests run: 3, Failures: 1, Errors: 0", True),
        ("Tests run: 3, Failures: 0, Errors: 0", False),
        ("12 passed, 0 failed", False),
        ("Compiling quick-error v2.0.1", False),
        ("src/errors/error.ts", False),
    ],
)
def test_a_failure_is_told_from_a_name_and_from_a_count_of_zero(line, expected):
    assert reports_failure(line) is expected
