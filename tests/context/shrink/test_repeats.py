"""A pointer names only what the model can see and tell apart."""

import json

from offturn.context.shrink import shrink
from tests.context.shrink.logs import traffic


def report(**changed):
    lines = [f"Check number {n} of the stock: {changed.get(f'n{n}', 'fine')}" for n in range(60)]
    return "\n".join(lines)


def test_a_whole_repeat_points_to_the_first_and_quotes_it():
    shrunk = shrink(report(), earlier={"m1": "other", "m3": report(), "m5": report()})
    assert (shrunk.kind, shrunk.points_to) == ("repeat", ("m3",))
    assert shrunk.text.startswith("[Identical to the latest full output above that reads: Check")
    assert len(shrunk.text) < 250


def test_the_quotation_is_of_the_earlier_output_as_it_was_served():
    rows = json.dumps([{"id": n, "name": f"user_{n}"} for n in range(50)])
    assert "reads: [ {id=0 name=user_0}" in shrink(rows, earlier={"m1": rows}).text


def test_a_repeat_is_whole_again_once_the_earlier_output_is_gone():
    assert shrink(report(), earlier={"m1": "other"}) is None


def test_a_near_repeat_shows_what_changed():
    shrunk = shrink(report(n30="broken"), earlier={"m1": report()})
    assert shrunk.points_to == ("m1",)
    assert shrunk.text.splitlines() == [
        "Check number 0 of the stock: fine",
        "[… 28 lines, as between the same two lines above …]",
        "Check number 29 of the stock: fine",
        "Check number 30 of the stock: broken",
        "Check number 31 of the stock: fine",
        "[… 27 lines, as between the same two lines above …]",
        "Check number 59 of the stock: fine",
    ]


def test_a_pointer_never_leads_past_a_later_output_that_looks_the_same():
    shrunk = shrink(report(), earlier={"m1": report(), "m3": report(n30="broken")})
    assert shrunk.points_to == ("m3",)
    assert "Check number 30 of the stock: fine" in shrunk.text


def test_lines_that_were_left_out_of_an_earlier_output_are_not_pointed_to():
    log = traffic("python", 500)
    assert shrink("\n".join(log.splitlines()[300:340]), earlier={"m1": log}) is None


def test_code_that_changed_is_shown_in_one_piece():
    code = "def prices():\n" + "".join(f"    yield price_of_item_{n}()\n" for n in range(60))
    assert shrink(code.replace("item_30", "thing"), earlier={"m1": code}) is None
