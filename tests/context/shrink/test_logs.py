"""A log keeps each distinct message with its count and time span, and every distinct error."""

import re
import uuid

import pytest

from offturn.context.shrink import shrink
from tests.context.shrink.logs import ERRORS, FORMATS, ROUTINE, line, traffic


def masked(text):
    return re.sub(r"\d+", "#", text)


def with_noise(*lines):
    noise = [line("log4j", second, "INFO", f"Handled request {second}") for second in range(200)]
    return "\n".join([*noise[:100], *lines, *noise[100:]])


@pytest.mark.parametrize("style", FORMATS)
def test_a_long_log_loses_nine_tenths_and_no_message(style):
    log = traffic(style)
    shrunk = shrink(log, ref="m4")
    assert (shrunk.kind, shrunk.lossless) == ("log", False)
    assert len(shrunk.text) < 0.1 * len(log)
    for error in ERRORS:
        assert masked(error.format(n=1, m=1, port=1)) in masked(shrunk.text)
    for message in ROUTINE:
        assert message.partition("{")[0] in shrunk.text
    assert log.splitlines()[-1] in shrunk.text
    assert shrink(log.replace("\n", "\r\n"), ref="m4") == shrunk


def test_a_message_has_its_count_its_time_span_and_the_range_of_its_numbers():
    assert (
        "2026-03-01 09:00:00,100 INFO [pool-1] Store: Handled request 0"
        " [×200, until 09:03:19,100; 0..199]\n"
    ) in shrink(with_noise()).text


@pytest.mark.parametrize("style", FORMATS)
def test_errors_that_differ_in_one_word_are_never_merged(style):
    tables = [first + second for first in "ghijklmn" for second in "opqrstuv"]
    errors = [line(style, 1, "ERROR", f"Could not lock the table {name} now") for name in tables]
    text = shrink(traffic(style, 500) + "\n".join(errors)).text
    assert [error for error in errors if error not in text] == []


def test_errors_that_differ_only_in_an_id_are_merged_when_there_are_many():
    ids = [uuid.uuid5(uuid.NAMESPACE_URL, str(n)) for n in range(300)]
    text = shrink(with_noise(*(line("log4j", 1, "ERROR", f"Job {id} died") for id in ids))).text
    assert text.count("died") == 1
    assert "×300" in text


def test_errors_are_merged_across_requests_before_what_they_are_about():
    ids = [uuid.uuid5(uuid.NAMESPACE_URL, str(n)) for n in range(300)]
    failed = [f"[req-{id}] Volume {ids[n % 8]} is gone" for n, id in enumerate(ids[8:])]
    text = shrink(with_noise(*(line("log4j", 1, "ERROR", each) for each in failed))).text
    assert [text.count(f"Volume {id} is gone") for id in ids[:8]] == [1] * 8


def test_one_error_from_many_machines_is_one_message_and_a_crowded_prefix_gives_way():
    parts = [first + second for first in "ghijklmn" for second in "opqrstuv"]

    def entry(n):
        node = f"R{n % 70}-N{n // 64 % 16:X}-{'CI'[n % 3 == 0]}"
        where = f"{1772355600 + n} 2026.03.01 {node} 2026-03-01-09.00.{n % 60:02}.5 {node}"
        return f"{where} KERNEL FATAL unit {parts[n % 64]} stopped"

    text = shrink("\n".join(map(entry, range(1024)))).text
    assert "each of 64 messages" in text
    assert "\n2026-03-01-09.00.01.5 KERNEL FATAL unit gp stopped [×16]\n" in text


def test_trouble_names_the_addresses_that_recur_and_not_the_process_ids():
    lines = [
        f"Mar 01 09:00:00 web1 sshd[{n}]: Failed password from 10.{n % 5}.0.{n % 5}"
        for n in range(200)
    ]
    told = "[×200; 10.0.0.0|10.1.0.1|10.2.0.2|10.3.0.3|10.4.0.4]"
    assert told in shrink("\n".join(lines)).text


@pytest.mark.parametrize("level", ["ERROR", "WARN"])
def test_the_ids_of_a_few_failures_are_listed_each_with_its_own_values(level):
    failed = {7011: 30, 7042: 5, 7057: 30, 7070: 12, 7093: 8}
    lines = [line("log4j", 1, level, f"Order {id} failed after {s} s") for id, s in failed.items()]
    assert "[×5; 7011 30|7042 5|7057 30|7070 12|7093 8]" in shrink(with_noise(*lines)).text


def test_a_range_of_many_failed_ids_says_how_many_it_holds():
    lines = [line("log4j", 1, "ERROR", f"Order {id} failed") for id in range(7000, 7300, 3)]
    assert "[×100; 100 values in 7000..7297]" in shrink(with_noise(*lines)).text


def test_indented_lines_beneath_a_collectors_times_belong_to_the_entry_above():
    lines = [f"INFO Handled request {n}" for n in range(200)]
    lines[90:90] = ["WARN These files changed:", "  api/rates1.ts", "  api/rates2.ts"]
    text = shrink("\n".join(f"2026-03-01T09:00:00.123456789Z {each}" for each in lines)).text
    assert "These files changed:\n  api/rates1.ts\n  api/rates2.ts\n" in text


def test_a_log_inside_a_test_run_is_summarised_without_the_report_around_it():
    failures = [f"FAILED tests/test_a.py::test_case[{n}] - assert {n} == 0" for n in range(30)]
    text = shrink(
        "\n".join(["=== FAILURES ===", with_noise(), *failures, "30 failed in 1.0s"])
    ).text
    assert "[×200" in text
    assert "\n".join(failures) in text


def test_routine_messages_that_differ_in_a_name_are_merged_and_list_the_names():
    names = [first + second for first in "ghijklmn" for second in "opqrstuv"]
    text = shrink(with_noise(*(line("log4j", 1, "INFO", f"Welcome back {n}") for n in names))).text
    assert "Welcome back go [×64; go|gp|gq|gr|gs|gt|gu|gv|56 more]" in text


def test_each_distinct_stack_trace_is_kept_once():
    def failure(cause):
        frames = [f"\tat com.example.shop.Layer{n}.call(Layer{n}.java:{n})" for n in range(10)]
        return "\n".join([line("log4j", 5, "ERROR", "Request failed"), cause, *frames])

    causes = ["java.io.IOException: disk full", "java.sql.SQLException: deadlock"]
    text = shrink(with_noise(*map(failure, causes * 20))).text
    assert [text.count(part) for part in (*causes, "Layer9.call")] == [1, 1, 1]
    assert text.count("Request failed [×20]") == 2


def test_an_access_log_is_told_by_path_and_status():
    def request(n, status):
        return (
            f'10.0.0.{n % 200} - - [01/Mar/2026:09:00:{n % 60:02} +0000] "GET /orders/{n}?v={n} '
            f'HTTP/1.1" {status} 512 "-" "{"Mozilla/5.0 (X11; Linux)" if n % 2 else "curl/8.1"}"'
        )

    statuses = [200] * 300 + [502, 404, 503, 502] + [200] * 9
    text = shrink("\n".join(request(n, status) for n, status in enumerate(statuses))).text
    assert "each of 4 messages" in text
    assert request(301, 404) in text
    assert request(302, 503) in text
    assert f"{request(300, 502)} [×2" in text


@pytest.mark.parametrize(
    "row",
    [
        "2026-03-01 09:00:{s:02},order {n},paid in full,{n}.50",
        "{n} | 2026-03-01 09:00:{s:02} | paid in full | {n}.50",
        "17723556{s:02} paid in full {n}.50",
        "2026-03-01T09:00:{s:02}Z 21.{n} 1013.{n}",
        '    "2026-03-01 09:00:{s:02} ERROR expected line {n}",',
    ],
)
def test_data_and_code_with_times_in_them_are_not_logs(row):
    assert shrink("\n".join(row.format(n=n, s=n % 60) for n in range(300))) is None


def test_a_short_log_stays_whole():
    assert shrink(traffic("python", 60)) is None
