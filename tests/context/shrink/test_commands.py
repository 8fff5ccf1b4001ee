"""Searches, listings, diffs and installs shrink around the source code, which stays exact."""

import inspect
import json
import subprocess
import textwrap

import pytest

from offturn.context.shrink import decode_json, shrink
from tests.conftest import missing
from tests.support.servers import MissingProgram, program

SOURCE = inspect.getsource(textwrap)


@pytest.fixture
def sh(tmp_path):
    """Runs a real program in a small project."""
    for package in range(10):
        folder = tmp_path / "src" / "storefront" / f"package_{package}"
        folder.mkdir(parents=True)
        for module in range(10):
            (folder / f"module_{module}.py").write_text("")
    (tmp_path / "src" / "storefront" / "wrapping.py").write_text(SOURCE)

    def run(name, *arguments):
        try:
            command = [program(name), *arguments]
        except MissingProgram as error:
            missing(str(error))
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, env={"LC_ALL": "C"})
        return done.stdout.decode()

    return run


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_source_code_stays_as_it_is(line_end):
    assert shrink(SOURCE.replace("\n", line_end)) is None


@pytest.mark.parametrize(
    "code",
    [
        "unsigned char table[] = {\n" + "    0, 0, 0, 0,\n" * 100 + "};\n",
        "".join(f"main.o: part_{n}.c part_{n}.h\n" for n in range(50)),
        "".join(f"//go:linkname libc_{n} libc_{n}\n" for n in range(50)),
        json.dumps({"scripts": {f"task_{n}": f"run {n}" for n in range(20)}}, indent=2) + "\n",
        SOURCE + "".join(f"{n:6} is a row in a docstring\n" for n in range(10)),
    ],
    ids=["repeated rows", "Makefile", "Go directives", "package.json", "numbered rows"],
)
def test_code_that_looks_like_other_output_stays_too(code):
    assert shrink(code) is None


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_numbered_view_loses_only_the_padding_of_its_numbers(line_end):
    lines = list(enumerate(SOURCE.splitlines(), 1))
    shrunk = shrink("".join(f"{n:6}\t{line}{line_end}" for n, line in lines))
    assert shrunk.text == "".join(f"{n}\t{line}{line_end}" for n, line in lines)
    assert shrunk.lossless


@pytest.mark.parametrize("options", ["-rn", "-rnC1"])
def test_search_hits_stand_under_their_file(sh, options):
    hits = sh("grep", options, "width", "src")
    shrunk = shrink(hits)
    assert (shrunk.kind, shrunk.lossless) == ("search", True)
    path = "src/storefront/wrapping.py"
    assert shrunk.text.count(path) == 1
    rows = [hit if hit == "--" else hit[len(path) + 1 :] for hit in hits.splitlines()]
    assert shrunk.text.rstrip("\n").split("\n") == [f"{path}:", *rows]


def test_the_errors_of_tsc_stand_under_their_file():
    errors = [f"({n},5): error TS2322: Type 'string' is not a 'number'." for n in range(9)]
    shrunk = shrink("\n".join(f"src/checkout/basket.ts{error}" for error in errors))
    assert shrunk.text.splitlines() == ["src/checkout/basket.ts:", *errors]


def test_a_long_list_of_paths_states_each_folder_once(sh):
    paths = sh("find", "src", "-type", "f")
    _, *rows = shrink(paths).text.splitlines()
    folders = dict(row.split(": ") for row in rows)
    assert len(folders) == len(rows) == 11
    rebuilt = [folder + name for folder, names in folders.items() for name in names.split()]
    assert sorted(rebuilt) == sorted(paths.splitlines())


def test_a_short_list_keeps_its_paths_whole(sh):
    assert shrink(sh("find", "src/storefront/package_1")) is None


def test_a_long_form_listing_states_mode_and_owner_once(sh):
    text = shrink(sh("ls", "-l", "src/storefront/package_1")).text
    assert text.count("-rw") == 1
    assert all(f" module_{n}.py" in text for n in range(10))


def test_a_diff_names_each_file_once_and_keeps_its_hunks(sh, tmp_path):
    sh("git", "init")
    sh("git", "add", ".")
    for n in range(5):
        # Inside a hunk, nothing is taken for a shell trace, a test run or a header.
        lines = ["+ traced", "++ b/file", "Ran 3 tests in 1s", *["same line again"] * 25]
        (tmp_path / f"src/storefront/package_0/module_{n}.py").write_text("\n".join(lines) + "\n")
    diff = sh("git", "diff")
    text = shrink(diff).text
    hunk = "@@" + diff.split("diff --git")[1].partition("@@")[2]
    for n in range(5):
        assert f"diff src/storefront/package_0/module_{n}.py\n{hunk}" in text
        assert text.count(f"module_{n}.py") == 1


def test_progress_bars_and_spinners_show_their_last_state():
    bar = "".join(f"\r\x1b[32m{n:3}%|{'█' * (n // 5):20}|\x1b[0m" for n in range(101))
    text = shrink(f"Fetching ... -\b \b\\\b \bdone\r\n{bar}\r\nSaved\n").text
    assert text.splitlines()[:3] == ["Fetching ... done", f"100%|{'█' * 20}|", "Saved"]


def test_an_error_that_a_progress_bar_drew_over_is_kept():
    frames = [f"copying {n}% of the files" for n in range(50)]
    frames.insert(20, "error: 20% of the disk is bad")
    assert shrink("\r".join(frames)).text.startswith("error: 20% of the disk is bad\ncopying 49%")


def test_a_line_printed_over_and_over_is_counted():
    shrunk = shrink("start\n" + "Waiting for the lock\n" * 50 + "end")
    assert shrunk.text == "start\nWaiting for the lock\n[The line above, 50 times in all]\nend"


def test_json_lines_between_other_lines_become_one_list():
    rows = [{"id": n, "name": f"user_{n}", "seen": f"2026-03-01T09:00:{n:02}"} for n in range(30)]
    shrunk = shrink("\r\n".join(["$ list-users", *map(json.dumps, rows), "exit 0"]))
    command, _, *table, status = shrunk.text.splitlines()
    assert (command, status, shrunk.lossless) == ("$ list-users", "exit 0", True)
    assert decode_json("\n".join(table)) == rows
