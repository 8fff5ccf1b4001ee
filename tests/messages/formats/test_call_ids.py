import pytest

from offturn.messages import parse
from offturn.messages.arrangement import Arrangement, CallIds
from tests.support.messages import FORMATS, calls, results


@pytest.mark.parametrize("format", FORMATS)
def test_long_and_repeated_ids_are_renamed_unless_they_are_to_stay_as_sent(format):
    id = "functions.lookup:" + "0" * 80
    said = [*calls(format, id), *results(format, **{id: "42"})] * 2

    def arranged(ids):
        return [each.message.raw for each in Arrangement(list(map(parse, said)), ids)]

    assert arranged(CallIds(as_sent=True).copy()) == said
    assert id not in str(arranged(CallIds()))
