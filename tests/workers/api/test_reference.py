"""The OpenAPI document is complete enough to write a client from."""

import pytest

from offturn.wire.events import EVENTS
from offturn.wire.updates import UPDATES
from offturn.workers.api.examples import EXAMPLES
from offturn.workers.api.responses import STATUSES


@pytest.fixture(scope="module")
def document(shared):
    return shared.get("/v1/openapi.json").json()


def undescribed(node, path=""):
    if isinstance(node, list):
        node = dict(enumerate(node))
    if not isinstance(node, dict):
        return
    fields = {**node.get("properties", {}), **{p["name"]: p for p in node.get("parameters", ())}}
    yield from (f"{path}/{name}" for name, field in fields.items() if not field.get("description"))
    for key, inner in node.items():
        yield from undescribed(inner, f"{path}/{key}")


def test_every_field_and_parameter_has_a_description(document):
    assert list(undescribed(document)) == []


def test_every_error_code_and_update_type_is_explained(document):
    rows = [line.split("|") for line in document["info"]["description"].splitlines()]
    meanings = {row[1].strip(" `"): row[-2].strip() for row in rows if len(row) > 2}
    assert all(meanings[name].endswith(".") for name in [*STATUSES, *UPDATES])


def test_every_event_has_an_example_and_they_work_in_the_order_of_the_page(shared, document):
    assert EXAMPLES.keys() == EVENTS.keys()
    for path in (each for each in document["paths"] if each.startswith("/v1/events/")):
        body = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        response = shared.post(path, json=body["example"])
        assert response.status_code == 200, (path, response.text)
