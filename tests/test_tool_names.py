import pytest

from offturn.tool_names import FETCH_TOOL, SEARCH_TOOL, retrieval_tool_name


@pytest.mark.parametrize("prefix", ["", "mcp__offturn__", "offturn.", "offturn-", "a/b:", "x_"])
@pytest.mark.parametrize("tool", [FETCH_TOOL, SEARCH_TOOL])
def test_a_retrieval_tool_is_recognised_under_any_prefix(prefix, tool):
    assert retrieval_tool_name(prefix + tool) == tool


@pytest.mark.parametrize("name", [None, "", "prefetch_original", "fetch_originals", "search"])
def test_other_tools_are_not(name):
    assert retrieval_tool_name(name) is None
