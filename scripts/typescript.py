"""Writes the TypeScript client's types from the API's schemas.

python -m scripts.typescript
"""

import json
from collections.abc import Mapping
from pathlib import Path

from offturn.jsonio import Json
from offturn.wire.events import PUBLIC_EVENTS
from offturn.wire.replies import REPLIES
from offturn.wire.updates import UPDATES
from offturn.workers.api.schemas import request_body, standalone

PATH = Path(__file__).parent.parent / "clients/typescript/src/wire.ts"
_SCALARS = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean"}


def type_of(schema: Json, indent: str, *, is_sent: bool) -> str:
    def inner(each: Json) -> str:
        return type_of(each, indent, is_sent=is_sent)

    kind = schema.get("type")
    if "const" in schema or "enum" in schema:
        return " | ".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if "anyOf" in schema or isinstance(kind, list):
        options = schema.get("anyOf") or [{**schema, "type": each} for each in kind]
        return " | ".join(dict.fromkeys(map(inner, options)))
    if "prefixItems" in schema:
        return f"[{', '.join(map(inner, schema['prefixItems']))}]"
    if kind == "array":
        return f"Array<{inner(schema.get('items', {}))}>"
    if kind == "object" and "properties" in schema:
        return object_of(schema, indent, is_sent=is_sent)
    if kind == "object":
        # An SDK's interfaces fit `object`, but not a type with an index signature.
        return "object" if is_sent else "Record<string, unknown>"
    return "null" if kind == "null" else _SCALARS.get(kind, "unknown")


def object_of(schema: Json, indent: str, *, is_sent: bool) -> str:
    if is_sent and "role" in schema["properties"]:
        return "object"  # A message is in a provider's format, for which its SDK has the types.
    lines, inside = ["{"], f"{indent}  "
    for name, field in schema["properties"].items():
        if description := " ".join(field.get("description", "").split()):
            lines.append(f"{inside}/** {description} */")
        key = name if name.isidentifier() else json.dumps(name)
        optional = "" if name in schema.get("required", ()) else "?"
        lines.append(f"{inside}{key}{optional}: {type_of(field, inside, is_sent=is_sent)};")
    return "\n".join([*lines, f"{indent}}}"])


def interface(name: str, schemas: Mapping[str, Json], *, is_sent: bool) -> str:
    whole = {"properties": schemas, "required": list(schemas)}
    return f"export interface {name} {object_of(whole, '', is_sent=is_sent)}\n"


def source() -> str:
    bodies = {kind: request_body(model, {})["content"] for kind, model in PUBLIC_EVENTS.items()}
    events = {kind: body["application/json"]["schema"] for kind, body in bodies.items()}
    updates = {kind: standalone(model) for kind, model in UPDATES.items()}
    for schema in events.values():
        del schema["properties"]["type"], schema["properties"]["v"]
    for kind, schema in updates.items():
        schema["properties"]["type"] = {"const": kind}
    replies = {kind: standalone(REPLIES[kind]) for kind in PUBLIC_EVENTS}
    return "\n".join(
        [
            "// `make docs` writes this file from the API's schemas.\n",
            interface("Events", events, is_sent=True),
            interface("Replies", replies, is_sent=False),
            interface("Updates", updates, is_sent=False),
        ]
    )


if __name__ == "__main__":
    PATH.write_text(source(), "utf-8")
