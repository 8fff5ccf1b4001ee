"""The command that searches messages."""

from offturn.discovery import announce
from tests.support.messages import user


def test_hits_are_printed_under_their_refs(offturn, running):
    service = running()
    service.wire.ok("trip", "turn", owner="ann", messages=[user("Oslo \x1b[2J\nin May")])
    with announce(service.address):
        heading, *text = offturn("search", "oslo", "may", "--owner", "ann").out.splitlines()
        assert heading.startswith("trip m1 ")
        assert text == ["  Oslo \\x1b[2J", "  in May"]
        assert (
            offturn("search", "oslo", "--session", "trip", "--json").json["hits"][0]["ref"] == "m1"
        )
        assert offturn("search", "paris", "--session", "trip").out == "No matches.\n"
        assert offturn("search", "oslo").out.startswith("trip m1 ")
