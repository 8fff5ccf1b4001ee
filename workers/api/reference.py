"""The API's reference page: Swagger UI, and the parts of the OpenAPI document that no route has."""

from offturn.errors import OffturnError
from offturn.jsonio import Json
from offturn.wire.updates import UPDATES, Update
from offturn.workers.api.responses import STATUSES, Refusal
from offturn.workers.api.schemas import standalone

SWAGGER_UI = ("fastapi_swagger", "resources")
"""The package and the folder that hold Swagger UI's files."""

# Swagger UI writes markup and has icons in its style sheet, which the console's policy forbids.
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

TAGS = [
    {"name": "Events", "description": "The route names the event, and the body holds its fields."},
    {"name": "Updates", "description": "What the service publishes about sessions."},
    {"name": "Operating", "description": "These need no worker."},
    {"name": "Failures", "description": "These need no worker either, but need the database."},
    {"name": "Contract", "description": "JSON Schemas, for validators and code generators."},
]

_INTRODUCTION = """\
Send each new message with `turn`, and ask for `context` before each model call. Send your
token as `Authorization: Bearer TOKEN`. A tenant's token opens its own events and updates, and the
operator's opens everything. The examples work when they are run from top to bottom.

<details><summary>Error codes</summary>

Every error is `{{"ok": false, "error": {{"code": …, "message": …}}}}`.

| Code | Status | Meaning |
|---|---|---|
{errors}

</details>
<details><summary>Update types</summary>

`GET /v1/updates` streams these, and its response lists their fields.

| Type | Meaning |
|---|---|
{updates}

</details>
"""
# The docstrings of these two errors speak of their Python classes.
_MEANINGS = {
    "internal": "The service failed. Its log has the cause.",
    "gap": "The updates asked for are no longer kept. `error.first_seq` is the first that is.",
}


def complete(document: Json) -> None:
    """Adds the error codes, the update types and the token to the OpenAPI document."""
    errors = [f"| `{code}` | {status} | {_meaning(code)} |" for code, status in STATUSES.items()]
    updates = [f"| `{kind}` | {model.__doc__} |" for kind, model in UPDATES.items()]
    introduction = _INTRODUCTION.format(errors="\n".join(errors), updates="\n".join(updates))
    document["info"]["description"] = introduction
    document["paths"]["/v1/updates"]["get"]["responses"]["200"] = {
        "description": "A stream of server-sent events. The schema is that of each event's `data`.",
        "content": {
            "text/event-stream": {"schema": {"anyOf": [_update(*x) for x in UPDATES.items()]}}
        },
    }
    document["components"]["schemas"]["Refusal"] = standalone(Refusal)
    document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"token": []}]


def _meaning(code: str) -> str | None:
    error = OffturnError.from_wire({"code": code, "message": ""})
    return _MEANINGS.get(code, type(error).__doc__)


def _update(kind: str, model: type[Update]) -> Json:
    schema: Json = standalone(model)
    schema["properties"]["type"]["const"] = kind
    return schema | {"title": kind}
