"""Serves the retrieval tools over MCP, for one session."""

from collections.abc import Sequence
from importlib.metadata import version

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from offturn.client import AsyncClient
from offturn.client.tools import TOOLS, run_tool
from offturn.errors import Invalid, OffturnError
from offturn.messages import Media, Part
from offturn.tasks.search.documents import plain_text

# A coding client shares its MCP servers with its subagents and keeps them after `/clear`, while the
# proxy gives each of those a session. So a ref may be another session's, and only the proxy knows.
_PROXIED = "This conversation goes through offturn's proxy, and only the proxy can look into it."


def server(client: AsyncClient, session: str) -> Server:
    """Builds the server. Its session is fixed here, so no call can reach another."""

    async def list_tools(
        _: ServerRequestContext, __: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
        tools = [
            types.Tool(
                name=name, description=tool.description, input_schema=tool.schema, annotations=hints
            )
            for name, tool in TOOLS.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        _: ServerRequestContext, call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if call.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, f"The tools are {' and '.join(TOOLS)}.")
        try:
            if (await client.get(session, limit=1)).proxied:
                raise Invalid(_PROXIED)
            found = await run_tool(client.ask, session, call.name, call.arguments or {})
        except OffturnError as error:
            return types.CallToolResult(content=[_text(f"Error: {error.message}")], is_error=True)
        return types.CallToolResult(content=_content(found))

    return Server(
        "offturn", version=version("offturn"), on_list_tools=list_tools, on_call_tool=call_tool
    )


async def serve(session: str) -> None:
    """Serves on standard input and output until the MCP client closes them."""
    async with AsyncClient() as client, stdio_server() as (incoming, outgoing):
        tools = server(client, session)
        await tools.run(incoming, outgoing, tools.create_initialization_options())


def _content(found: str | Sequence[Part]) -> list[types.ContentBlock]:
    if isinstance(found, str):
        return [_text(found)]
    return [
        types.ImageContent(data=part.data, mime_type=part.media_type)
        if isinstance(part, Media) and part.kind == "image" and part.data
        else _text(plain_text([part]) or "[left out: not text]")
        for part in found
    ]


def _text(text: str) -> types.TextContent:
    # Stored text may hold lone surrogates, which UTF-8 cannot carry.
    return types.TextContent(text=text.encode(errors="replace").decode())
