"""`offturn costs` prints a period's bill, and says what it could not price."""

import csv
import io

import pytest

from tests.support.messages import user

NEW_YEAR = 1_798_761_600
OWNERS = ["=HYPERLINK(1)", "-5", " @a", 'say "hi",\nthen go', "\x1b[31mred"]


@pytest.fixture
def wire(running, monkeypatch):
    wire = running().wire
    monkeypatch.setenv("OFFTURN_REDIS_URL", wire.url)
    monkeypatch.setenv("OFFTURN_PREFIX", wire.prefix)
    for day, owner in enumerate(OWNERS):
        call = {"model": "claude-haiku-4-5" if day else "mine", "at": NEW_YEAR + day * 86_400}
        usage = {"input_tokens": 1000 * (9 - day)}
        wire.ok(f"s{day}", "turn", messages=[user("Go")], owner=owner, usage=usage, **call)
    return wire


def test_a_period_is_summed_and_names_the_calls_that_had_no_price(wire, offturn):
    assert "cost 0.0260, not counting 1 call with no price" in offturn("costs").out
    assert "no price is known" in offturn("costs", "s0").out
    ran = offturn("costs", "--since", "2027-01-02", "--until", NEW_YEAR + 3 * 86_400, "--by", "DAY")
    assert [line.split()[0] for line in ran.out.splitlines()[2:4]] == ["2027-01-02", "2027-01-03"]
    assert "2 calls, 15,000 tokens in" in ran.out
    assert offturn("costs", "--since", "2027-01-04T01:00+02:00", "--json").json["calls"] == 2
    assert "--until: give a date" in offturn("costs", "--until", "soon").err


def test_an_owners_name_stays_text_in_a_spreadsheet_and_a_terminal(wire, offturn):
    rows = csv.DictReader(io.StringIO(offturn("costs", "--by", "owner", "--csv").out))
    assert [(row["owner"], row["cost"], row["unpriced_calls"]) for row in rows] == [
        ("'-5", "0.008000", "0"),
        ("' @a", "0.007000", "0"),
        ('say "hi",\nthen go', "0.006000", "0"),
        ("\\x1b[31mred", "0.005000", "0"),
        ("'=HYPERLINK(1)", "", "1"),
    ]
