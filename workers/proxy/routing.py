"""Chooses the provider for a request, so that no vendor is sent a key that is another's."""

import re
from collections.abc import Mapping

from offturn.workers.proxy.settings import ProxySettings

_OPENAI_MODEL_CALL = re.compile(r"/(chat/completions|responses)/?$")
_ANTHROPIC_ROUTE = re.compile(r"/v1/(messages|complete)(/|$)")
# These are the first segments of the routes in OpenAI's SDK.
_OPENAI_ROUTE = re.compile(
    r"(/v1)?/(agents|assistants|audio|batches|chat|chatkit|completions|containers|conversations"
    r"|embeddings|evals|files|fine_tuning|images|models|moderations|organization|projects|realtime"
    r"|responses|skills|threads|uploads|vector_stores|videos)(/|$)"
)
# Gemini, Vertex and Bedrock name the model in the path, and Azure its deployment.
_OTHER_VENDORS_ROUTE = re.compile(
    r"(:|%3A)\w*(Content|Contents|Predict|Tokens)$|^/v1(alpha|beta)|/publishers/"
    r"|/model/.+/(invoke|converse|count-tokens)|^/openai/deployments/",
    re.IGNORECASE,
)
_OTHER_VENDORS_QUERY = re.compile(r"(^|&)(key|X-Amz-\w+)=")


def upstream_for(
    path: str, query: str, headers: Mapping[str, str], settings: ProxySettings
) -> str | None:
    """Returns the URL for this path under a base URL from the settings, or None if neither fits.

    A vendor's own address gets only that vendor's routes and keys. A server that the user has put
    in its place may have further routes, such as `/rerank`.
    """
    authorization = headers.get("authorization", "").lower()
    has_anthropics_key = "sk-ant-" in authorization or "sk-ant-" in headers.get("x-api-key", "")
    has_others_key = (
        "x-goog-api-key" in headers
        or "api-key" in headers
        or authorization.startswith("aws4")
        or _OTHER_VENDORS_QUERY.search(query)
    )
    is_model_call = _OPENAI_MODEL_CALL.search(path) or _ANTHROPIC_ROUTE.match(path)
    if _is_for_anthropic(path, headers, has_anthropics_key):
        field, url, is_its_own = "proxy_anthropic_url", settings.proxy_anthropic_url + path, True
    else:  # OpenAI's base URL ends with the version, where Anthropic's does not.
        rest = path[3:] if path.startswith("/v1/") else path
        field, url = "proxy_openai_url", settings.proxy_openai_url + rest
        is_its_own = bool(_OPENAI_ROUTE.match(path) or is_model_call)
        is_its_own &= not (has_anthropics_key or "x-api-key" in headers)
    is_foreign = has_others_key or _OTHER_VENDORS_ROUTE.search(path)
    if getattr(settings, field) == ProxySettings.model_fields[field].default:
        return url if is_its_own and not is_foreign else None
    return url if is_model_call or not is_foreign else None


def _is_for_anthropic(path: str, headers: Mapping[str, str], has_its_key: bool) -> bool:
    """Routes that both providers have, such as `/v1/models`, go by the SDK's headers."""
    if _OPENAI_MODEL_CALL.search(path):
        return False
    if _ANTHROPIC_ROUTE.match(path) or "anthropic-version" in headers or has_its_key:
        return True
    if "x-api-key" in headers:
        return path.startswith(("/v1/models", "/v1/files"))
    # Claude Code checks that `/api/hello` answers, and sends no key with that.
    return path.startswith("/api/") and "authorization" not in headers
