"""Promise: `offturn mcp` serves one session to the official SDK's client."""

import asyncio
import sys

import pytest
from mcp import Client, MCPError, StdioServerParameters

from tests.support.messages import assistant, user

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AA=="}}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_searches_and_fetches_over_standard_streams(running, mode):
    service = running()
    said = [user("Flight PX991 \ud800"), assistant("Booked."), user([IMAGE])]
    service.wire.ok("mine", "turn", owner="o", messages=said)
    service.wire.ok("other", "turn", owner="o", messages=[user("PX991 is private")])
    command = StdioServerParameters(
        command=sys.executable,
        args=["-m", "offturn", "mcp", "--session", "mine"],
        env=service.environment,
    )

    async def talk():
        async with Client(command, mode=mode) as client:
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == ["fetch_original", "search_history"]
            (found,) = (await client.call_tool("search_history", {"query": "px991"})).content
            assert "m1 user: Flight PX991" in found.text
            assert "private" not in found.text
            (image,) = (await client.call_tool("fetch_original", {"ref": "m3"})).content
            assert (image.mime_type, image.data) == ("image/png", "AA==")
            for arguments in ({"ref": "m9"}, {"ref": "m1", "session": "other"}, {}):
                assert (await client.call_tool("fetch_original", arguments)).is_error
            with pytest.raises(MCPError):
                await client.call_tool("delete", {})

    asyncio.run(talk())
