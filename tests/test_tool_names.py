import pytest

from offturn.tool_names import FETCH_TOOL, SEARCH_TOOL, is_from_our_server, retrieval_tool_name


@pytest.mark.parametrize("prefix", ["", "mcp__offturn__", "offturn.", "offturn-", "a/b:", "x_"])
@pytest.mark.parametrize("tool", [FETCH_TOOL, SEARCH_TOOL])
def test_a_retrieval_tool_is_recognised_under_any_prefix(prefix, tool):
    assert retrieval_tool_name(prefix + tool) == tool


@pytest.mark.parametrize("name", [None, "", "prefetch_original", "fetch_originals", "search"])
def test_other_tools_are_not(name):
    assert retrieval_tool_name(name) is None


@pytest.mark.parametrize(
    ("name", "is_ours"),
    [
        ("mcp__offturn__search_history", True),
        ("offturn_fetch_original", True),
        ("mcp__offturn.fetch_original", True),
        ("mcp__memory__search_history", True),
        ("mcp__browser__search_history", False),
        ("mcp__offturn__status", False),
        ("fetch_original", False),
        ("tools.fetch_original", False),
    ],
)
def test_our_mcp_server_is_known_by_its_name_or_by_its_fetch_tool(name, is_ours):
    assert is_from_our_server(name, [name, "mcp__memory__fetch_original"]) is is_ours
