"""The wire contract as JSON Schemas, and its part in the OpenAPI document."""

from collections.abc import Mapping
from functools import cache
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from offturn.jsonio import Json
from offturn.settings import SessionSettings
from offturn.wire.events import EVENTS, Event
from offturn.wire.replies import REPLIES
from offturn.wire.updates import UPDATES, Update
from offturn.workers.api.responses import Refusal

Name = Literal["event", "reply", "update"]


def routes() -> APIRouter:
    router = APIRouter(tags=["Contract"])

    @router.get("/v1/schemas/{name}.json", operation_id="schema", openapi_extra={"security": []})
    async def schema(name: Annotated[Name, Path(description="What it describes.")]) -> Json:
        """Gives a JSON Schema of the wire contract. `#/$defs/TYPE` is that of one type."""
        return {"$schema": "https://json-schema.org/draft/2020-12/schema", **_schema(name)}

    return router


def request_body(model: type[Event], example: Json) -> Json:
    """Describes an event as HTTP takes it: the route gives the type, and `id` is optional."""
    schema = standalone(model)
    del schema["properties"]["reply_to"]
    schema["required"].remove("id")
    _as_read(schema)
    schema["properties"]["id"]["description"] = "Give your own to make sending it again safe."
    content = {"application/json": {"schema": schema, "example": example}}
    return {"required": bool(schema["required"]), "content": content}


def _as_read(event: Json) -> None:
    """Adds what the service knows and the event's model does not."""
    event["properties"]["type"]["description"] = "The kind of event."
    _allow_null(event)
    if "settings" in event["properties"]:
        settings = standalone(SessionSettings)
        for setting in settings["properties"].values():
            setting.pop("default", None)  # Each deployment has its own.
        _allow_null(settings)
        description = event["properties"]["settings"]["description"]
        closed = {"additionalProperties": False, "description": description}
        event["properties"]["settings"] = settings | closed


def _allow_null(schema: Json) -> None:
    null = {"type": "null"}
    for name, field in schema["properties"].items():
        if name not in schema.get("required", ()) and null not in field.get("anyOf", ()):
            notes = {key: field.pop(key) for key in ("default", "description") if key in field}
            schema["properties"][name] = {"anyOf": [field, null], **notes}


def standalone(model: type[BaseModel]) -> Any:
    """Returns the model's schema with those that it refers to written out in place."""
    schema = model.model_json_schema()
    return _inlined(schema, schema.pop("$defs", {}))


def _inlined(node: Any, nested: Json) -> Any:
    if isinstance(node, list):
        return [_inlined(each, nested) for each in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return _inlined(nested[node["$ref"].removeprefix("#/$defs/")] | beside, nested)
    return {key: _inlined(value, nested) for key, value in node.items()}


@cache
def _schema(name: Name) -> Json:
    if name == "reply":
        replies: dict[str, type[BaseModel]] = {**REPLIES, "error": Refusal}
        return {
            "required": ["ok"],
            "anyOf": [_ref(kind) for kind in replies],
            "$defs": _definitions(replies),
        }
    if name == "event":
        schema = {"properties": {"type": {"enum": list(EVENTS)}}, **_by_type(EVENTS)}
        for model in EVENTS.values():
            _as_read(schema["$defs"][model.__name__])
        return schema
    # An update of an unknown type is valid, since a later version may add one.
    return {**_by_type(UPDATES), **Update.model_json_schema()}


def _by_type(models: Mapping[str, type[BaseModel]]) -> Json:
    definitions, cases = _definitions(models), []
    for kind in models:
        is_kind = {"properties": {"type": {"const": kind}}, "required": ["type"]}
        definitions[kind] |= is_kind
        cases.append({"if": is_kind, "then": _ref(kind)})
    return {"type": "object", "required": ["type"], "allOf": cases, "$defs": definitions}


def _definitions(models: Mapping[str, type[BaseModel]]) -> Json:
    refs, shared = models_json_schema([(model, "validation") for model in models.values()])
    named = {kind: dict(refs[model, "validation"]) for kind, model in models.items()}
    return {**named, **shared["$defs"]}


def _ref(kind: str) -> Json:
    return {"$ref": f"#/$defs/{kind}"}
