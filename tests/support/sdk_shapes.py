"""Checks a context's fields against the request types in the providers' own SDKs.

It is stricter than the APIs, and than compatible servers, which take fields of their own. So it is
for what offturn writes, such as a conversion, and not for what a gateway sent.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Required, Union, get_args, get_origin, get_type_hints

from anthropic.types.beta import BetaMessageParam, BetaTextBlockParam
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam
from typing_extensions import is_typeddict

MESSAGES = {
    "openai": ChatCompletionMessageParam,
    "anthropic": BetaMessageParam,
    "responses": ResponseInputItemParam,
}
SYSTEMS = {
    "openai": NoneType,
    "anthropic": str | Iterable[BetaTextBlockParam] | None,
    "responses": str | None,
}


def check_shapes(context):
    assert matches(context["system"], SYSTEMS[context["format"]]), context["system"]
    for message in context["messages"]:
        assert matches(message, MESSAGES[context["format"]]), str(message)[:500]


def matches(value, kind):
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, Annotated):
        return matches(value, arguments[0])
    if origin in (Union, UnionType):
        return any(matches(value, each) for each in arguments)
    if origin is Literal:
        return value in arguments
    if origin is dict:
        return isinstance(value, dict)
    if origin in (Iterable, Sequence, list) or "Sequence" in getattr(origin, "__name__", ""):
        return isinstance(value, list) and all(matches(each, arguments[0]) for each in value)
    if is_typeddict(kind):
        return isinstance(value, dict) and _has_fields(value, _fields(kind))
    if kind is float:
        return isinstance(value, int | float)
    return kind is Any or (isinstance(kind, type) and isinstance(value, kind))


@cache
def _fields(kind):
    return get_type_hints(kind, include_extras=True)


def _has_fields(value, fields):
    required = {name for name, kind in fields.items() if get_origin(kind) is Required}
    return required <= value.keys() <= fields.keys() and all(
        matches(inner, fields[name]) for name, inner in value.items()
    )
